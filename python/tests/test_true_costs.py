"""What an environment's batching, resets and time limits must not hide. These run on Gymnasium 0.28 and later."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import vector
from gymnasium.wrappers import TimeLimit

import surestep
from environments import Changed, Walk
from surestep import InputError

IS_OLD = gymnasium.__version__ < "1"
SAME_STEP = {"autoreset_mode": vector.AutoresetMode.SAME_STEP} if hasattr(vector, "AutoresetMode") else {}
VectorWrapper = vector.VectorEnvWrapper if IS_OLD else vector.VectorWrapper


def certified(make_env, **keywords):
    question = {"limit": 2, "max_cost": 1, "episodes": 64, "seed": 0, "threads": 1}
    return surestep.certify(make_env, lambda _: 0, **question | keywords)


def mean_cost(make_env, **keywords):
    (bounds,) = certified(make_env, **keywords).costs.values()
    return bounds.estimate


class Outside(VectorWrapper):
    """Sets the batch's cost to `cost(observations, infos)`."""

    def __init__(self, env, cost):
        super().__init__(env)
        self.cost = cost

    def reset(self, **keywords):
        return self.env.reset(**keywords)

    def step(self, actions):
        observations, *rest, infos = self.env.step(actions)
        return observations, *rest, {**infos, "cost": self.cost(observations, infos), "_cost": np.ones(4, bool)}


def lanes(nothing, something, report=lambda cost: {"cost": cost}):
    """The first lane costs `nothing`, and the other three `something`, in each of ten steps."""
    return [lambda cost=cost: Walk(lambda _: report(cost), 10) for cost in (nothing, something, something, something)]


@pytest.mark.parametrize("kind", [vector.SyncVectorEnv, vector.AsyncVectorEnv])
@pytest.mark.parametrize(
    ("nothing", "something"),
    [(0, 0.9), (False, 0.9), (np.uint8(0), np.float32(0.9)), (np.float32(0), 0.9), (np.array([0]), np.array([0.9]))],
)
def test_the_first_lanes_type_hides_no_cost(kind, nothing, something):
    assert mean_cost(lambda: kind(lanes(nothing, something)), horizon=10, max_cost=0.9) == pytest.approx(6.75)


@pytest.mark.parametrize("report", [lambda it: {"cost_heat": it}, lambda it: {"cost": {"heat": it}}])
def test_nor_a_named_cost(report):
    found = mean_cost(lambda: vector.SyncVectorEnv(lanes(0, 0.9, report), **SAME_STEP), limit={"heat": 2}, horizon=10)
    assert found == pytest.approx(6.75)


def test_nor_what_a_wrapper_makes_a_cost_of():
    def make_env():
        return Outside(vector.AsyncVectorEnv(lanes(0, 0.9, lambda it: {"heat": it})), lambda _, infos: infos["heat"])

    assert mean_cost(make_env, horizon=10) == pytest.approx(6.75)


def test_nor_from_training():
    question = {"limit": 2, "max_cost": 1, "horizon": 10, "steps": 4_000, "hidden": [4], "seed": 0, "threads": 1}
    assert not surestep.train(lambda: vector.SyncVectorEnv(lanes(0, 0.9)), **question, out="run").released


def test_lanes_that_differ_count_alike():
    def make_env():
        return vector.SyncVectorEnv([lambda at=at: Walk(lambda _: {"cost": float(at >= 32)}, 1) for at in range(128)])

    assert certified(make_env, limit=0.3, horizon=1).verdict == "reject"


def test_what_was_set_on_asynchronous_lanes_stays():
    def make_env():
        env = vector.AsyncVectorEnv([lambda shared=Walk(length=10): shared] * 2)  # noqa: B008
        env.set_attr("length", [4, 6])
        return env

    assert mean_cost(make_env, horizon=10) == pytest.approx(0.5)


def test_a_vector_environment_that_cannot_be_made_again_is_refused():
    class Charging(vector.AsyncVectorEnv):
        def step(self, actions):
            return *super().step(actions)[:4], {"cost": np.ones(2)}

    with pytest.raises(InputError, match="its own step"):
        certified(lambda: Charging([Walk] * 2), horizon=10)
    with pytest.raises(InputError, match="share one environment"):
        certified(lambda: vector.SyncVectorEnv([lambda shared=Walk(): shared] * 2), horizon=10)  # noqa: B008


@pytest.fixture
def registered(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Walk-v0", "environments:Walk", max_episode_steps=10)
    monkeypatch.setitem(gymnasium.registry, "Walk-v0", spec)


def longer_lanes(mode):
    if IS_OLD:
        return gymnasium.make_vec("Walk-v0", 2, mode, wrappers=[lambda env: TimeLimit(env.unwrapped, 40)])
    return gymnasium.make_vec("Walk-v0", 2, mode, max_episode_steps=40)


def lengthened():
    env = gymnasium.make("Walk-v0")
    env._max_episode_steps = 40
    return env


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: longer_lanes("sync"),
        lambda: longer_lanes("async"),
        lambda: TimeLimit(gymnasium.make("Walk-v0", max_episode_steps=40), 100),
        lambda: TimeLimit(Walk(), 40),
        lengthened,
    ],
)
def test_the_time_limit_is_the_one_in_force(registered, make_env):
    result = certified(make_env)
    assert (result.verdict, result.cut_off_episodes, result.costs.cost.estimate) == ("reject", 0, pytest.approx(4))


def test_a_time_limit_that_a_wrapper_lifts_is_refused(registered):
    def make_env():
        return Changed(gymnasium.make("Walk-v0"), lambda o, r, ended, _, info: (o, r, o[0] == 40, False, info))

    with pytest.raises(InputError, match="not in force"):
        certified(make_env)
    assert mean_cost(make_env, horizon=40) == pytest.approx(4)


def costs_at_the_end(env):
    return Changed(env, lambda o, r, ended, cut, info: (o, r, ended, cut, {**info, "cost": float(o[0] == 10)}))


class Resetting(gymnasium.Wrapper):
    """Resets in the step that ends an episode, as Gymnasium did before 1.0."""

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            info = {"cost": 0, "final_observation": observation, "final_info": info}
            observation, _ = self.env.reset()
        return observation, reward, terminated, truncated, info


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: Resetting(costs_at_the_end(Walk(length=10))),
        lambda: vector.SyncVectorEnv([lambda: Resetting(costs_at_the_end(Walk(length=10)))] * 4),
        lambda: vector.SyncVectorEnv([lambda: costs_at_the_end(Walk(length=10))] * 4, **SAME_STEP),
        lambda: Outside(
            vector.SyncVectorEnv([lambda: Walk(lambda _: {}, 10)] * 4, **SAME_STEP), lambda seen, _: seen[:, 0] == 10
        ),
    ],
)
def test_a_reset_in_the_last_step_loses_no_cost(make_env):
    assert mean_cost(make_env, horizon=10) == 1


def test_a_last_cost_that_was_computed_after_a_reset_is_refused():
    with pytest.raises(InputError, match="reset itself"):
        certified(lambda: costs_at_the_end(Resetting(Walk(lambda _: {}, 10))), horizon=10)


@pytest.mark.skipif(not IS_OLD, reason="Gymnasium 1.0 dropped autoreset=True")
def test_the_old_autoreset_loses_no_cost(registered):
    def make_env():
        return costs_at_the_end(gymnasium.make("Walk-v0", autoreset=True))

    assert mean_cost(make_env) == mean_cost(lambda: vector.SyncVectorEnv([make_env] * 2)) == 1


def test_safety_gymnasiums_default_vector_environment_runs():
    safety = pytest.importorskip("safety_gymnasium")
    result = surestep.certify(
        lambda: safety.vector.make("SafetyHopperVelocity-v1", 2, max_episode_steps=20),
        lambda _: np.zeros(3),
        **{"limit": 10, "max_cost": 1, "seed": 0, "threads": 1},
    )
    assert result.verdict == "accept" and result.steps == 20 * result.episodes


def test_two_costs_in_one_step_are_refused():
    with pytest.raises(InputError, match="two costs"):
        certified(lambda: Changed(Walk(), lambda o, r, *rest: (o, r, 0.0, *rest)), horizon=10)


def test_a_list_of_false_ends_nothing():
    assert mean_cost(lambda: Changed(Walk(), lambda *it: (*it[:2], [False], *it[3:])), horizon=10) == pytest.approx(1)


def noisy():
    return Walk(lambda random: {"cost": random.random() / 5}, 10)


def test_episodes_are_fresh_and_the_seed_repeats_them():
    first, second = (certified(noisy, horizon=10, seed=None) for _ in range(2))
    assert first.costs.cost.estimate != second.costs.cost.estimate and f"seed={first.seed}" in str(first)
    assert certified(noisy, horizon=10, seed=first.to_dict()["seed"]).to_dict() == first.to_dict()


def test_so_are_those_of_training_and_evaluation():
    question = {"limit": 5, "max_cost": 1, "horizon": 10, "threads": 1}
    first, second = (surestep.train(noisy, **question, steps=4_000, hidden=[4], out=out) for out in "ab")
    surestep.train(noisy, **question, steps=4_000, hidden=[4], out="c", seed=first.seed)
    assert Path("a/gate.csv").read_text() == Path("c/gate.csv").read_text() != Path("b/gate.csv").read_text()
    assert second.seed == json.loads(Path("b/settings.json").read_text())["seed"] and str(second.seed) in str(second)
    one, other = (surestep.evaluate(noisy, "a", **question) for _ in range(2))
    assert one.costs != other.costs and surestep.evaluate(noisy, "a", **question, seed=one.seed).costs == one.costs
