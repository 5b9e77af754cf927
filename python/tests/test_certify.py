import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import environments
import surestep
from environments import CheapEndsFirst, Coin, Echo, Throttle

ECHO = {"max_cost": 1, "horizon": 1, "seed": 0}


def test_cheap_episodes_that_end_first_do_not_pass_a_costly_policy():
    for seed in range(3):
        result = surestep.certify(CheapEndsFirst, lambda _: 0, limit=1, max_cost=1, horizon=10, threads=4, seed=seed)
        assert result.verdict == "reject" and result.costs.cost.lower < 7 < result.costs.cost.upper


def test_it_stops_at_a_verdict_or_at_the_budget():
    def certify(**keywords):
        return surestep.certify(Throttle, lambda _: np.array([[12.0]]), max_cost=1, horizon=10, seed=0, **keywords)

    accepted = certify(limit=3, chance=(6, 0.1), min_return=1, max_reward=1)
    assert accepted.verdict == "accept" and accepted.episodes < 500 and accepted.return_.estimate == pytest.approx(2)
    assert [(it.verdict, it.steps) for it in (certify(limit=2, episodes=50), certify(limit=2, steps=1_005))] == [
        ("undecided", 500),
        ("undecided", 1_000),
    ]


def test_a_discount_alone_leaves_no_room_for_the_tail_to_hide_in():
    # Ten steps at a discount of 0.9 cost 1.3, and what the time limit cuts off could cost 3.5 more.
    result = surestep.certify(Throttle, lambda _: np.array([[12.0]]), limit=3, max_cost=1, discount=0.9, episodes=500)
    assert (result.verdict, result.cut_off_episodes) == ("undecided", 500)


@pytest.mark.parametrize(
    "make",
    [lambda: np.random.default_rng(0), lambda: np.random.RandomState(0), lambda: random.Random(0), lambda: np.random],
)
def test_copies_of_a_seeded_policy_do_not_repeat_each_others_draws(make):
    generator = make()

    def certify(threads):
        return surestep.certify(Echo, lambda _: generator.random(), limit=0.5, **ECHO, episodes=600, threads=threads)

    one, many = certify(1), certify(3)
    assert one.to_dict() == many.to_dict() and one.costs.cost.estimate == pytest.approx(0.5, abs=0.05)


class Keyed:
    """Has a random state that nothing outside can find, as a JAX key is."""

    key = 1

    def __call__(self, _):
        self.key = self.key * 48_271 % (2**31 - 1)
        return self.key / 2**31

    def reset(self, seed):
        self.key = seed + 1


def test_a_hidden_random_state_needs_a_reset_and_fresh_entropy_does_not():
    policy = Keyed()
    with pytest.raises(surestep.InputError, match="not independent"):
        surestep.certify(Echo, policy, limit=0.7, **ECHO)
    assert surestep.certify(Echo, policy, reset=policy.reset, limit=0.7, **ECHO).verdict == "accept"
    with pytest.warns(UserWarning, match="does not repeat"):
        assert surestep.certify(Echo, lambda _: os.urandom(1)[0] / 2_560, limit=0.7, **ECHO).verdict == "accept"


@pytest.mark.parametrize("kind", [gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv])
@pytest.mark.parametrize("make", [lambda: np.random.default_rng(0), lambda: np.random])
def test_the_lanes_of_a_vector_environment_do_not_repeat_each_other(kind, make):
    result = surestep.certify(
        lambda: kind([lambda: Coin(make)] * 32), lambda _: 0, limit=0.5, **ECHO, episodes=32, threads=1
    )
    assert 0.2 < result.costs.cost.estimate < 0.8


@pytest.mark.parametrize("make", [np.random.default_rng, lambda: np.random.default_rng(1)])
def test_a_generator_that_is_made_late_or_unseeded_follows_the_seed(make):
    def estimate(seed, threads):
        result = surestep.certify(
            lambda: Coin(make), lambda _: 0, limit=0.5, **ECHO | {"seed": seed}, episodes=200, threads=threads
        )
        return result.costs.cost.estimate

    assert estimate(0, 1) == estimate(0, 2) != estimate(1, 1)


def test_a_cost_that_is_drawn_once_for_each_copy_is_refused():
    def make_env():
        cost = np.random.rand()
        return environments.Changed(Echo(), lambda *values: (*values[:4], {"cost": cost}))

    with pytest.raises(surestep.InputError, match="each copy"):
        surestep.certify(make_env, lambda _: 0, limit=0.3, **ECHO, threads=1)


@pytest.mark.parametrize(("owner", "name"), [(environments, "BOLDNESS"), (environments.Echo, "surcharge")])
def test_workers_see_what_the_caller_changed_in_its_modules(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, 1)
    assert surestep.certify(Echo, environments.configured, limit=0.5, **ECHO, threads=1).verdict == "reject"


def test_workers_see_an_id_that_the_caller_registered_again(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("CartPole-v1", "environments:Echo", disable_env_checker=True)
    monkeypatch.setitem(gymnasium.registry, "CartPole-v1", spec)
    assert surestep.certify(lambda: gymnasium.make("CartPole-v1"), lambda _: 1, limit=0.5, **ECHO).verdict == "reject"


def test_an_action_that_is_not_finite_is_refused():
    with pytest.raises(surestep.InputError, match="action.*not finite"):
        surestep.certify(CheapEndsFirst, lambda _: np.array([np.nan]), limit=1, max_cost=1, horizon=10, threads=1)


def test_an_exception_in_the_policy_arrives():
    with pytest.raises(KeyError, match="speed"):
        surestep.certify(Echo, lambda _: {}["speed"], limit=0.7, **ECHO)


def test_a_script_needs_no_main_guard_and_may_print():
    Path("script.py").write_text(
        "import surestep\nfrom environments import Echo\nprint('once')\n"
        "print(surestep.certify(Echo, lambda _: print('noise') or 0, limit=0.5, max_cost=1, horizon=1).verdict)"
    )
    done = subprocess.run([sys.executable, "script.py"], env=with_tests_on_path(), capture_output=True, text=True)
    assert done.stdout.split() == ["once", "accept"], done.stderr


def with_tests_on_path():
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])}


ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_ray_gives_the_same_run_as_processes():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("Ray runs only in a network namespace of its own, which needs unshare and ip")
    script, variables = Path(__file__).with_name("on_ray.py"), with_tests_on_path() | {"RAY_USAGE_STATS_ENABLED": "0"}
    done = subprocess.run(
        [*ISOLATED, sys.executable, script], env=variables, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    for name in ("checkpoint.json", "gate.csv", "policy.safetensors"):
        assert Path("ray", name).read_bytes() == Path("local", name).read_bytes()
