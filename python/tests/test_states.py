"""`gate` with a policy, and `improve`, on frames."""

import pickle

import pandas as pd
import polars as pl
import pytest

import surestep
from conftest import ROOT

PATH = ROOT / "docs/examples/pumps.csv"
CAREFUL = {"good": "run", "worn": "run", "frail": "service"}
QUESTION = {"limit": 0.3, "max_cost": 1, "max_total_cost": 1, "discount": 0.9}


def numbered():
    """The next states are floats, because some are missing."""
    log, wear = pd.read_csv(PATH), {"good": 0, "worn": 1, "frail": 2}
    return log.assign(state=log.state.map(wear), next_state=log.next_state.map(wear), action=log.action == "run")


def test_every_form_of_a_policy_and_a_start_gives_the_same_bounds():
    expected = surestep.gate(PATH, policy=CAREFUL, start="worn", **QUESTION)
    assert expected.verdict == "accept" and expected.methods.cost == ["stitching", "flow"]
    frame = pd.DataFrame({"state": list(CAREFUL), "action": list(CAREFUL.values())})
    forms = [
        (pd.read_csv(PATH), frame, {"worn": 1}),
        (pl.read_csv(PATH), {state: {action: 1.0} for state, action in CAREFUL.items()}, "worn"),
    ]
    for log, policy, start in forms:
        assert surestep.gate(log, policy=policy, start=start, **QUESTION).costs == expected.costs
    found = surestep.gate(numbered(), policy={0: True, 1: True, 2: False}, start=1.0, **QUESTION)
    assert found.costs.cost.estimate == pytest.approx(expected.costs.cost.estimate)


@pytest.mark.parametrize("make", [numbered, lambda: numbered().astype({"state": str}), lambda: pd.read_csv(PATH)])
def test_a_released_policy_has_the_types_of_its_log(make):
    log = make()
    result = pickle.loads(pickle.dumps(surestep.improve(log, max_reward=1, states=3, **QUESTION)))
    table = pd.DataFrame(result.policy.to_dict())
    assert result.released and table.dtypes[["state", "action"]].equals(log.dtypes[["state", "action"]])
    assert set(table.state) == set(log.state) and result.policy(log.state[0]) in set(log.action)
    for policy in (table, result.policy):
        assert surestep.gate(log, policy=policy, **QUESTION).verdict == "accept"


def test_polars_and_parquet_keep_the_types_too(tmp_path):
    log = pl.DataFrame(numbered().to_dict("list")).fill_nan(None)
    result = surestep.improve(log, max_reward=1, states=3, policy_out=tmp_path / "policy.parquet", **QUESTION)
    assert pl.DataFrame(result.policy.to_dict()).schema["action"] == pl.Boolean
    assert pl.read_parquet(result.policy_file).schema["state"] == pl.Int64


def test_there_is_no_policy_without_a_release():
    result = surestep.improve(PATH, max_reward=1, **QUESTION | {"limit": 0.001})
    assert (result.released, result.policy) == (False, None) and "with states" in result.advice


@pytest.mark.parametrize("keywords", [{"policy": CAREFUL, "ray": True}, {"policy": CAREFUL, "last": 5}, {"start": 0}])
def test_what_does_not_apply_is_refused(keywords):
    with pytest.raises(surestep.InputError, match=list(keywords)[-1]):
        surestep.gate(PATH, **keywords, **QUESTION)
