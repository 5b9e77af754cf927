"""Lists over the actions in frames, and the datasets of other libraries."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import surestep
from surestep import InputError

ONE_STEP = {"limit": 0.5, "max_cost": 1, "horizon": 1}
LISTS = ("behavior_probabilities", "target_probabilities")


def summary(result):
    found = result.to_dict()
    counts = [found[key] for key in ("episodes", "steps", "cut_off_episodes", "mean_weight", "effective_episodes")]
    return [*counts, found["costs"]["cost"]["normalized_estimate"]]


def as_arrow(list_type):
    def convert(log):
        columns = log | {name: pa.array([row.tolist() for row in log[name]], list_type) for name in LISTS}
        table = pa.table(columns)
        return pa.concat_tables([table.slice(0, 7), table.slice(7)])

    return convert


FORMS = {
    "matrix": dict,
    "lists": lambda log: log | {name: log[name].tolist() for name in LISTS},
    "tuples": lambda log: log | {name: list(map(tuple, log[name])) for name in LISTS},
    "pandas": lambda log: pd.DataFrame(log | {name: list(log[name]) for name in LISTS}),
    "pandas on arrow": lambda log: as_arrow(pa.list_(pa.float64()))(log).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "list": as_arrow(pa.list_(pa.float64())),
    "large list": as_arrow(pa.large_list(pa.float64())),
    "view": as_arrow(pa.list_view(pa.float64())),
    "fixed": as_arrow(pa.list_(pa.float64(), 3)),
}


@pytest.mark.parametrize("form", FORMS)
def test_lists_give_the_ratio_of_the_action_taken(form):
    random, rows = np.random.default_rng(0), np.arange(20)
    behavior, target = random.dirichlet(np.ones(3), (2, 20))
    log = {"cost": random.random(20), "action": random.integers(3, size=20)}
    taken = {"behavior_probability": behavior[rows, log["action"]], "target_probability": target[rows, log["action"]]}
    with np.printoptions(precision=2, threshold=1):
        found = surestep.gate(FORMS[form](log | dict(zip(LISTS, (behavior, target), strict=True))), **ONE_STEP)
    assert summary(found) == pytest.approx(summary(surestep.gate(log | taken, **ONE_STEP)), rel=1e-12)


@pytest.mark.parametrize("frame", [dict, pa.table, pd.DataFrame])
@pytest.mark.parametrize("faulty", [None, [], [0.5, None]])
def test_a_missing_list_or_entry_is_refused(frame, faulty):
    log = {"cost": [0, 0], "action": [0, 0], LISTS[0]: [[1.0], [0.5, 0.5]], LISTS[1]: [[1.0], faulty]}
    with pytest.raises(InputError, match=":2: the target_probabilities"):
        surestep.gate(frame(log), **ONE_STEP)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("has_reset_info", [True, False])
def test_a_minari_dataset_gives_the_result_of_its_steps(has_reset_info, tmp_path, monkeypatch):
    import gymnasium as gym
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    random, buffers, rows = np.random.default_rng(0), [], []
    for episode in range(12):
        steps, ends = 1 + episode % 3, episode % 2 == 0
        costs, last = random.random(steps), np.arange(steps) == steps - 1
        infos = {"cost": np.r_[1.0, costs] if has_reset_info else costs, "pose": {"joints": np.zeros((steps + 1, 2))}}
        zeros = np.zeros(steps + 1, int)
        arrays = {"observations": zeros, "actions": zeros[1:], "rewards": list(costs), "infos": infos}
        buffers.append(EpisodeBuffer(**arrays, terminations=list(last & ends), truncations=list(last & (not ends))))
        rows += [
            {"episode": episode, "cost": c, "terminated": end and ends} for c, end in zip(costs, last, strict=True)
        ]
    space = gym.spaces.Discrete(2)
    minari.create_dataset_from_buffers("walk-v0", buffers, observation_space=space, action_space=space)
    dataset = minari.load_dataset("walk-v0")

    question = {"limit": 1, "max_cost": 1, "horizon": 4, "discount": 0.9}
    found = surestep.gate(dataset, on_policy=True, **question)
    assert summary(found) == pytest.approx(summary(surestep.gate(rows, on_policy=True, **question)), rel=1e-12)
    assert found.cut_off_episodes == 6 and "infos.pose.joints" in found.ignored

    added = {"behavior_probability": np.full(len(rows), 0.5), "target_probability": random.random(len(rows))}
    found = surestep.gate(surestep.minari_columns(dataset) | added, **question)
    assert summary(found) == pytest.approx(
        summary(surestep.gate(pd.DataFrame(rows).assign(**added), **question)), rel=1e-12
    )
