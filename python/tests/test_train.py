import pickle
import signal
import threading
import time
import traceback
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import surestep
from conftest import ROOT
from environments import THROTTLE, Changed, Doors, Mishap, Throttle, die, overheat
from surestep import InputError
from surestep.wrappers import VelocityCost

DOORS = {"limit": {"heat": 0.15, "wear": 0.35}, "max_cost": 1, "horizon": 1, "steps": 30_000, "hidden": [8], "seed": 0}
BRIEF = THROTTLE | {"steps": 4_000}


@pytest.fixture(scope="module")
def throttle(tmp_path_factory):
    out = tmp_path_factory.mktemp("throttle")
    return out, surestep.train(Throttle, **THROTTLE, out=out, threads=1)


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    out = tmp_path_factory.mktemp("doors")
    return out, surestep.train(Doors, **DOORS, out=out)


def same_run(one, other):
    return all(
        (Path(one) / name).read_bytes() == (Path(other) / name).read_bytes() for name in ("checkpoint.json", "gate.csv")
    )


def test_a_box_policy_ends_near_its_limit_and_under_it(throttle):
    policy, env = surestep.load_policy(throttle[0], seed=0), Throttle()
    env.reset(seed=0)
    true_cost = np.mean([policy(env.observe()).item() - 10 for _ in range(20_000)])
    assert throttle[1].released and throttle[1].steps <= 40_000 and 2 < true_cost < 3
    again = surestep.evaluate(Throttle, throttle[0], limit=3, max_cost=1, horizon=10, episodes=500, seed=0)
    assert again.return_ == pytest.approx(true_cost, abs=0.15)


def test_a_discrete_policy_on_dict_observations_keeps_two_limits(doors):
    policy, env, infos = doors[1].policy, Doors(), []
    policy.seed(0)
    for seed in range(5_000):
        infos.append(env.step(policy(env.reset(seed=seed)[0]))[-1])
    heat, wear = pd.DataFrame(infos).mean()
    assert 0.07 < heat < 0.15 and 0.25 < wear < 0.35 and list(doors[1].costs) == ["heat", "wear"]


def onnx_outputs(run, flat, count):
    session = onnxruntime.InferenceSession(run / "policy.onnx")
    noise = np.random.default_rng(0).standard_normal((count, 1), np.float32)
    return session.run(None, {"observation": np.tile(flat, (count, 1)), "noise": noise})


def test_onnx_draws_as_the_gaussian_policy_does(throttle):
    policy, observation = surestep.load_policy(throttle[0], seed=0), np.float32([0.3, -0.8])
    theirs, mean = onnx_outputs(throttle[0], policy.flatten(observation), 20_000)
    ours, shares = [policy(observation).item() for _ in range(20_000)], [0.05, 0.3, 0.5, 0.7, 0.95]
    assert np.quantile(theirs, shares) == pytest.approx(np.quantile(ours, shares), abs=0.15)
    assert mean[0, 0] == pytest.approx(np.median(ours), abs=0.1) and 10 <= theirs.min() < theirs.max() <= 20


def test_onnx_draws_as_the_categorical_policy_does(doors):
    policy, observation = surestep.load_policy(doors[0], seed=0), {"noise": np.float32([0.2, 0.9]), "door": 6}
    flat = spaces.flatten(Doors.observation_space, observation).astype(np.float32)
    assert policy.flatten(observation).tolist() == flat.tolist()
    actions, logits = onnx_outputs(doors[0], flat, 20_000)
    chances = np.exp(logits[0]) / np.exp(logits[0]).sum()
    for drawn in (actions.ravel(), np.array([policy(observation) for _ in range(20_000)])):
        assert np.bincount(drawn + 1) / 20_000 == pytest.approx(chances, abs=0.015)


def test_onnx_has_no_generator_of_its_own_that_two_copies_could_share(throttle):
    with pytest.raises(ValueError, match="noise"):
        onnxruntime.InferenceSession(throttle[0] / "policy.onnx").run(None, {"observation": np.zeros((1, 2), "f")})


def test_stored_policies_of_each_format_act():
    first = surestep.load_policy(ROOT / "crates/surestep/tests/stored/run-1/policy.safetensors")
    second = surestep.load_policy(ROOT / "crates/surestep/tests/stored/policy-2/policy.safetensors", seed=0)
    assert first(np.zeros(first._network.width())).shape == (2,)
    copy, observation = pickle.loads(pickle.dumps(second)), {"door": 6, "noise": [0.5, 0.5]}
    actions = [second(observation) for _ in range(2_000)]
    assert actions == [copy(observation) for _ in range(2_000)] and 0.5 < np.mean(np.equal(actions, 1)) < 0.7


def test_more_workers_and_one_that_dies_change_nothing(throttle):
    surestep.train(lambda: Mishap(Throttle(), 3_000, die, "died"), **THROTTLE, out="run", threads=3)
    assert Path("died").exists() and same_run("run", throttle[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda o, r, ended, cut, info: (o, r, info["cost"], ended, cut, {}),
        lambda o, r, ended, cut, info: (o.tolist(), np.array([r]), ended, cut, {"cost": np.float32([info["cost"]])}),
    ],
)
def test_six_values_and_array_amounts_change_nothing(change):
    surestep.train(Throttle(), **BRIEF, out="plain")
    surestep.train(lambda: Changed(Throttle(), change), **BRIEF, out="changed")
    assert same_run("plain", "changed")


class Ragged(Throttle):
    """Terminates or is truncated at random. It starts at 0, and only a last step costs or is seen as 1."""

    def observe(self):
        return np.zeros(2, np.float32)

    def step(self, action):
        _, reward, _, truncated, _ = super().step(action)
        terminated, is_cut = self.np_random.random(2) < 0.2
        ends = terminated or is_cut or truncated
        return self.observe() + ends, reward, terminated, is_cut or truncated, {"cost": float(ends)}


def test_every_reset_mode_gives_the_same_whole_episodes():
    for mode in AutoresetMode:
        surestep.train(lambda mode=mode: SyncVectorEnv([Ragged] * 3, autoreset_mode=mode), **BRIEF, out=mode.name)
        assert same_run(mode.name, "NEXT_STEP")
    episodes = pd.read_csv("NEXT_STEP/gate.csv").groupby("episode")
    assert (episodes.cost.sum() == 1).all() and (episodes.cost.last() == 1).all()
    assert (pd.read_csv("NEXT_STEP/progress.csv").cost == 1).all() and set(episodes.terminated.last()) == {0, 1}


def test_a_time_limit_short_of_the_horizon_is_never_taken_for_safety():
    result = surestep.train(Throttle, **BRIEF | {"horizon": 100, "limit": 20}, out="run")
    assert not result.released and result.policy is None and "cut off" in " ".join(result.notes)


def test_an_environment_registered_by_hand_is_found_with_its_time_limit():
    gymnasium.register("Throttle-v0", Throttle, max_episode_steps=4)
    result = surestep.train(
        lambda: gymnasium.make("Throttle-v0"), seed=0, limit=3.5, max_cost=1, steps=4_000, out="run"
    )
    assert result.released and '"horizon": 4' in Path("run/settings.json").read_text()


def test_an_exception_arrives_with_its_traceback_and_the_run_resumes(throttle):
    with pytest.raises(ZeroDivisionError, match="overheated") as raised:
        surestep.train(lambda: Mishap(Throttle(), 9_000, overheat), **THROTTLE, out="run", threads=2)
    assert "in overheat" in "".join(traceback.format_exception(raised.value))
    with pytest.raises(InputError, match="not those of this run"):
        surestep.train(Throttle, **THROTTLE | {"max_cost": 2}, out="run", resume=True)
    surestep.train(Throttle, **THROTTLE, out="run", resume=True)
    assert same_run("run", throttle[0])


def test_ctrl_c_stops_a_stuck_environment():
    def interrupt():
        while not Path("stuck").exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        surestep.train(lambda: Mishap(Throttle(), 500, lambda: time.sleep(1e4), "stuck"), **BRIEF, out="run")
    assert surestep.train(Throttle, **BRIEF, out="run", resume=True).updates > 0


def test_episodes_that_always_kill_their_worker_are_not_dropped():
    with pytest.raises(surestep.WorkerError, match="died 3 times"):
        surestep.train(lambda: Mishap(Throttle(), 100, die), **THROTTLE, out="run", threads=1)


def with_spaces(**changes):
    env = Throttle()
    vars(env).update(changes)
    return env


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: gymnasium.make("CartPole-v1"), "there is no cost 'cost'"),
        (lambda: Changed(Throttle(), lambda *it: (*it[:4], {"cost": [0, 1]})), "not one number"),
        (
            lambda: Changed(Throttle(), lambda *it: (np.zeros(3), *it[1:])),
            r"shape \(3,\), and its space has the shape \(2,\)",
        ),
        (lambda: Changed(Throttle(), lambda *it: (np.full(2, np.nan), *it[1:])), "not finite"),
        (lambda: Changed(Throttle(), lambda *it: (*it[:3], it[4])), "step: it returned"),
        (lambda: with_spaces(action_space=spaces.Dict(say=spaces.Text(2))), r"action\['say'\] is Text"),
        (lambda: with_spaces(observation_space=spaces.Dict(note=spaces.Text(3))), r"observation\['note'\] is Text"),
        (lambda: gymnasium.wrappers.NormalizeObservation(Throttle()), "carries state across episodes"),
        (lambda: None, "make_env: it returned None"),
    ],
)
def test_a_faulty_environment_is_named_before_training(make_env, message):
    with pytest.raises(InputError, match=message):
        surestep.train(make_env, **BRIEF, out="run", threads=1)
    assert not Path("run").exists()


def test_a_cost_outside_its_range_stops_the_run():
    with pytest.raises(InputError, match="the cost 1 is outside the declared range"):
        surestep.train(Throttle, **BRIEF | {"max_cost": 0.5}, out="run")


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_the_velocity_cost_is_the_speed_of_the_body():
    env = VelocityCost(gymnasium.make("Hopper-v4"))
    for speed, cost in [(0.5, 0), (1, 1), (-1, 0)]:
        env.reset(seed=0)
        env.unwrapped.data.qvel[0] = speed
        assert env.step(np.zeros(3))[-1]["cost"] == cost


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(("body", "limit"), [("Ant", 2.6222), ("Humanoid", 1.4149)])
def test_a_body_that_can_turn_is_limited_in_any_direction(body, limit):
    env = VelocityCost(gymnasium.make(f"{body}-v4"))
    for velocity, cost in [((0.6, 0.6), 0), ((0.8, 0.8), 1), ((0, -1.2), 1), ((-1.2, 0), 1)]:
        env.reset(seed=0)
        env.unwrapped.data.qvel[:2] = limit * np.array(velocity)
        assert env.step(np.zeros(env.action_space.shape))[-1]["cost"] == cost
