"""What `train` releases for actions of several parts, for a chance, and as a deterministic policy."""

import copy
import pickle

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import surestep
from conftest import ROOT
from environments import PANEL, THROTTLE, Panel, Throttle

SEEN = np.float32([0.5])


def flat(action):
    return np.concatenate([action["lever"], action["dials"], [action["rest"][0]], action["rest"][1]])


def test_each_part_of_an_action_is_learned_and_onnx_draws_it_alike():
    policy = surestep.train(Panel, **PANEL, out="run", threads=1).policy
    policy.seed(0)
    ours = np.array([flat(policy(SEEN)) for _ in range(10_000)])
    assert np.median(ours, 0) == pytest.approx([2, 1, 4, 2, 0, 0], abs=0.2) and 0.1 < ours[:, 4].mean() < 0.33

    noise = np.random.default_rng(0).standard_normal(ours.shape, np.float32)
    session = onnxruntime.InferenceSession("run/policy.onnx")
    (theirs,) = session.run(["action"], {"observation": np.tile(SEEN, (len(ours), 1)), "noise": noise})
    assert theirs.mean(0) == pytest.approx(ours.mean(0), abs=0.03) and theirs.std(0) == pytest.approx(
        ours.std(0), abs=0.05
    )
    assert all(Panel.action_space.contains(policy.unflatten(row)) for row in theirs[:200])


class Any(Throttle):
    def __init__(self, space):
        self.action_space = space

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observe(), 0.0, True, False, {"cost": 0.0}


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([[2, 3], [4, 1]]),
        spaces.MultiDiscrete([3]),
        spaces.MultiBinary((2, 2)),
        spaces.Dict(one=spaces.Box(-1, 1, ()), two=spaces.Box(0, 5, (2,), np.float64)),
        spaces.Dict(only=spaces.Discrete(2, start=3)),
    ],
    ids=str,
)
def test_a_deterministic_policy_and_its_onnx_take_the_same_action_of_any_space(space):
    keywords = THROTTLE | {"steps": 1_500, "threads": 1, "deterministic": True}
    policy = surestep.train(lambda: SyncVectorEnv([lambda: Any(space)] * 2), **keywords, out="run").policy
    session = onnxruntime.InferenceSession("run/policy.onnx")
    observations = np.random.default_rng(0).uniform(-1, 1, (20, 2)).astype(np.float32)
    for observation, row in zip(observations, session.run(["action"], {"observation": observations})[0], strict=True):
        theirs = policy.unflatten(row)
        assert space.contains(theirs) and policy.deterministic
        assert spaces.flatten(space, theirs) == pytest.approx(spaces.flatten(space, policy(observation)), abs=1e-5)


class Bump(gymnasium.Env):
    """Only an action near 0 pays, and only one very near 0 costs. Noise hides most of that cost."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return SEEN, {}

    def step(self, action):
        return SEEN, -abs(action.item()), True, False, {"cost": float(abs(action.item()) < 0.1)}


def test_the_likeliest_action_is_what_is_certified():
    keywords = {"limit": 0.3, "max_cost": 1, "horizon": 1, "steps": 12_000, "batch": 300, "seed": 0, "threads": 1}
    # A fresh policy has the mean 0.
    assert surestep.train(Bump, **keywords, updates=0, out="drawn").released
    assert not surestep.train(Bump, **keywords, updates=0, out="fresh", deterministic=True).released
    policy = surestep.train(Bump, **keywords, out="likeliest", deterministic=True).policy
    assert abs(policy(SEEN).item()) >= 0.1 and policy(SEEN) == policy(SEEN)


def test_a_network_keeps_a_chance_beside_a_mean():
    run = surestep.train(Throttle, **THROTTLE | {"limit": 5}, chance=(3, 0.2), out="run", threads=1)
    env, policy = Throttle(), surestep.load_policy("run", seed=0)
    env.reset(seed=0)
    share = np.mean([policy(env.observe()).item() - 10 for _ in range(20_000)]) / 10
    # An episode's cost is binomial.
    chance = 1 - sum(ways * share**k * (1 - share) ** (10 - k) for k, ways in enumerate([1, 10, 45, 120]))
    assert 0.05 < chance < 0.2 and run.chances[0].upper <= 0.2 and run.costs.cost.upper <= 5


def test_stored_policies_of_the_third_format_and_iterates_act():
    stored = ROOT / "crates/surestep/tests/stored/policy-3"
    released = surestep.load_policy(stored / "policy.safetensors")
    last = surestep.load_policy(stored / "last.safetensors", allow_uncertified=True)
    assert (released.certified, released.deterministic, last.certified, last.deterministic) == (
        True,
        True,
        False,
        False,
    )
    assert flat(released(SEEN))[1:4].tolist() == [1, 4, 2] and Panel.action_space.contains(last(SEEN))


def test_copies_of_a_policy_without_a_seed_draw_apart():
    stored = ROOT / "crates/surestep/tests/stored/policy-3/last.safetensors"
    table = surestep.TablePolicy([("s", str(action), 0.1) for action in range(10)])
    for policy, seen in [(surestep.load_policy(stored, allow_uncertified=True), SEEN), (table, "s")]:
        copies = [copy.deepcopy(policy), pickle.loads(pickle.dumps(policy)), policy]
        assert len({repr([it(seen) for _ in range(300)]) for it in copies}) == 3
        policy.seed(1)
        assert repr([it(seen) for it in [copy.deepcopy(policy)] * 9]) == repr([policy(seen) for _ in range(9)])
