"""A cost without a limit is listed, and one that is a slip from a limited cost stops the run."""

import json
from pathlib import Path

import gymnasium
import pytest

import surestep
from surestep import Gate, InputError

QUESTION = {"max_cost": 1, "horizon": 1, "seed": 0, "threads": 1}


def reporting(info, chance=1):
    class Reporting(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            return 0, 0.0, True, False, info if self.np_random.random() < chance else {"cost": 0}

    return Reporting


@pytest.mark.parametrize(
    ("info", "limit", "slip"),
    [
        ({"cost_heat": 0, "cost_haet": 1.0}, {"heat": 0.5}, "cost_haet"),
        ({"cost": 0, "costs": 1.0}, 0.5, "costs"),
        ({"cost": 0, "cots": 1.0}, 0.5, "cots"),
        ({"cost": {"heat": 0, "Heat": 1.0}}, {"heat": 0.5}, "Heat"),
        ({"cost": {"heat": 0}, "cost_haet": 1.0}, {"heat": 0.5}, "cost_haet"),
        ({"heat": 0, "haet": 1.0}, {"heat": 0.5}, "haet"),
    ],
)
def test_a_slip_stops_the_run_until_it_is_dismissed(info, limit, slip):
    with pytest.raises(InputError, match=f"one slip(.|\n)*ignore='{slip}'"):
        surestep.certify(reporting(info), lambda _: 0, limit=limit, **QUESTION)
    result = surestep.certify(reporting(info), lambda _: 0, limit=limit, ignore=slip, **QUESTION)
    assert (result.verdict, result.ignored) == ("accept", [slip])


def test_a_slip_that_the_trial_does_not_meet_stops_the_run():
    with pytest.raises(InputError, match="one slip"):
        surestep.certify(reporting({"cost": 0, "costs": 1}, 0.02), lambda _: 0, limit=0.005, **QUESTION)


@pytest.mark.parametrize(
    ("info", "limit", "ignored"),
    [
        ({"cost": 0, "cost_wear": 1, "speed": 3, "host": "a"}, 0.5, ["cost_wear"]),
        ({"cost": 1, "cost_heat": 0, "head": 1}, {"heat": 0.5}, ["cost"]),
        ({"cost": {"arm1": 0, "arm2": 1}}, {"arm1": 0.5}, ["arm2"]),
        ({"cost": [1, 0, 1]}, {"1": 0.5}, ["cost_0", "cost_2"]),
    ],
)
def test_other_costs_are_listed(info, limit, ignored):
    def in_lanes():
        return gymnasium.vector.SyncVectorEnv([reporting(info)] * 2)

    for make_env in (reporting(info), in_lanes):
        result = surestep.certify(make_env, lambda _: 0, limit=limit, **QUESTION)
        assert (result.verdict, result.ignored) == ("accept", ignored)
        assert "Ignored in the input" in str(result)


def test_training_and_evaluation_account_for_costs():
    make_env, question = reporting({"cost": 0, "costs": 1}), QUESTION | {"limit": 0.5}
    with pytest.raises(InputError, match="one slip"):
        surestep.train(make_env, out="refused", **question)
    run = surestep.train(make_env, out="run", ignore=["costs"], updates=1, batch=200, **question)
    assert run.ignored == json.loads(Path("run/result.json").read_text())["ignored"] == ["costs"]
    with pytest.raises(InputError, match="one slip"):
        surestep.evaluate(make_env, "run", **question)
    result = surestep.evaluate(make_env, "run", ignore="costs", **question)
    assert result.ignored == ["costs"] and "Ignored in the input" in str(result)


def test_a_gate_accounts_for_the_costs_in_a_dict():
    question = {"limit": {"heat": 0.5}, "max_cost": 1, "horizon": 1, "on_policy": True}
    with pytest.raises(InputError, match="one slip"):
        Gate(**question).add_episode({"heat": [0], "haet": [1]})
    with pytest.raises(InputError, match="one slip"):
        Gate(**question).begin().step({"heat": 0, "Heat": 1})
    with pytest.raises(InputError, match="has a limit"):
        Gate(**question, ignore="cost_heat")
    gate = Gate(**question, ignore="haet")
    gate.begin().step({"heat": 0, "haet": 1, "wear": 1})
    assert gate.result().ignored == ["haet", "wear"]


def test_a_refused_episode_counts_as_cut_off_and_two_spellings_must_agree():
    gate = surestep.Gate(limit={"heat": 0.1}, max_cost=1, horizon=1, on_policy=True)
    for other in ("haet", "cost_heat") * 50:
        gate.add_episode([{"heat": 0, "cost_heat": 0}])
        with pytest.raises(surestep.InputError, match=other):
            gate.add_episode({"heat": [0], other: [1]})
    assert (gate.verdict, gate.result().cut_off_episodes) == ("undecided", 100)
