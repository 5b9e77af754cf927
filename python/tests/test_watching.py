"""A run seen from outside: its callback, its TensorBoard events, and its latest iterate."""

import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import surestep
from environments import THROTTLE, Throttle
from surestep import InputError

BRIEF = THROTTLE | {"steps": 4_000, "threads": 1}
FINITE = {"check": "sampled", "steps": 30_000}


def scalars(run):
    events = EventAccumulator(run).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


def test_tensorboard_and_the_callback_see_each_row_once_across_a_stop_and_a_torn_write():
    rows, threads = [], set()

    def watch(row):
        rows.append(row)
        threads.add(threading.current_thread())
        return row["update"] != 4

    stopped = surestep.train(Throttle, **BRIEF, out="run", callback=watch)
    assert stopped.interrupted and stopped.updates == 5 and threads == {threading.current_thread()}
    with open(next(Path("run").glob("*tfevents*")), "ab") as file:
        file.write(b"\x50\0\0\0\0\0\0\0torn")
    surestep.train(Throttle, **BRIEF, out="run", callback=watch, resume=True)

    progress, seen = pd.read_csv("run/progress.csv"), scalars("run")
    pd.testing.assert_frame_equal(pd.DataFrame(rows)[progress.columns], progress, check_dtype=False)
    tags = {"policy/return": "return", "update/entropy": "entropy", "critic_loss/cost": "critic_loss_cost"}
    for tag, column in tags.items():
        assert [event.step for event in seen[tag]] == progress.steps.tolist()
        assert [event.value for event in seen[tag]] == pytest.approx(progress[column].tolist(), rel=1e-6)
    speeds = [event.value for event in seen["update/steps_per_second"]]
    assert speeds == pytest.approx([row["steps_per_second"] for row in rows], rel=1e-6)


def test_an_exception_in_the_callback_is_raised_and_loses_nothing():
    with pytest.raises(ZeroDivisionError):
        surestep.train("surrogate-gap", **FINITE, out="run", callback=lambda row: 1 / (row["update"] - 2))
    assert len(pd.read_csv("run/progress.csv")) == 3
    resumed = surestep.train("surrogate-gap", out="run", resume=True, callback=lambda row: 0)
    assert resumed.to_dict() == surestep.train("surrogate-gap", **FINITE, out="whole").to_dict()


@pytest.mark.parametrize(
    ("task", "keywords"), [(Throttle, BRIEF | {"steps": 200}), ("surrogate-gap", FINITE | {"steps": 999})]
)
def test_the_latest_iterate_is_kept_and_never_passes_for_a_release(task, keywords):
    assert not surestep.train(task, **keywords, out="run").released
    (last,) = Path("run").glob("last.*")
    with pytest.raises(InputError, match="no released policy"):
        surestep.load_policy("run")
    assert surestep.train(task, **keywords, out="next", initial_policy="run").updates > 0
    shutil.copy(last, last.with_stem("policy"))
    for path in (last, "run"):
        with pytest.raises(InputError, match="not certified"):
            surestep.load_policy(path)
    assert not getattr(surestep.load_policy(last, allow_uncertified=True), "certified", False)


def test_seeds_on_an_environment_go_on_together():
    keywords = BRIEF | {"seed": None, "steps": 200, "out": "run"}
    assert not surestep.train(Throttle, **keywords, seeds=[7, 8]).released
    seen = set()
    best = surestep.train(
        Throttle, **keywords | {"steps": 20_000}, resume=True, callback=lambda row: seen.add(row["seed"])
    )
    assert best.released and best.policy.certified and seen == {7, 8} and best.seed == best.chosen_seed
    assert best.return_ == max(run.return_ for run in best.seeds if run.released)
    assert (
        surestep.certify(Throttle, "run/seed-7/last.safetensors", limit=9, max_cost=1, horizon=10, threads=1).verdict
        == "accept"
    )
