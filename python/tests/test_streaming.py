import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import surestep
from conftest import ROOT
from surestep import Gate, InputError, Learner


def test_the_gate_agrees_with_the_command():
    names = {"trip": "episode", "damage": "cost", "done": "terminated"}
    names |= {"p_logger": "behavior_probability", "p_candidate": "target_probability"}
    log = pd.read_csv(ROOT / "docs/examples/trips.csv").rename(columns=names).assign(reward=1)
    question = {"limit": 0.5, "chance": (1, 0.3), "min_return": 1, "max_reward": 1, "max_cost": 1, "horizon": 3}
    stepwise, whole = Gate(**question), Gate(**question)
    for _, rows in log.groupby("episode"):
        episode = stepwise.begin()
        for row in rows.drop(columns="episode").to_dict("records"):
            episode.step(**row)
        episode.end()
        probabilities = {f"{who}_probabilities": rows[f"{who}_probability"] for who in ("behavior", "target")}
        whole.add_episode(rows.cost, terminated=rows.terminated.any(), rewards=rows.reward, **probabilities)
    assert stepwise.result().to_dict() == whole.result().to_dict() == surestep.gate(log, **question).to_dict()


def test_episodes_count_in_start_order():
    # In finishing order, the 300 cheap episodes would pass a limit of 1. The mean is 7.
    for seed in range(20):
        gate, lengths = Gate(limit=1, max_cost=1, horizon=10, on_policy=True), np.random.default_rng(seed).random(1_000)
        running = [(gate.begin(), is_slow) for is_slow in lengths < 0.7]
        for _ in range(10):
            running = [(it, slow) for it, slow in running if not it.step(float(slow), terminated=not slow)]
            assert gate.verdict != "accept"
        assert (gate.verdict, gate.episodes) == ("reject", 1_000)


def test_false_accepts_stay_under_the_risk_however_often_one_looks():
    random, accepts = np.random.default_rng(0), 0
    for _ in range(100):
        gate = Gate(limit=0.3, max_cost=1, horizon=1, on_policy=True, confidence=0.8)
        accepts += any(gate.add_episode(cost) or gate.verdict == "accept" for cost in random.random(100) < 0.301)
    assert 0 < accepts <= 20


def test_a_dropped_or_refused_episode_is_cut_off():
    gate = Gate(limit=1, max_cost=1, horizon=3, on_policy=True)
    gate.begin().step(0)
    refused = gate.begin()
    for cost, message in [(None, "not one number"), (0, "takes no more steps")]:
        with pytest.raises(InputError, match=message):
            refused.step(cost, terminated=True)
    gate.add_episode([0, 0], terminated=[False, False])
    gate.add_episode([0, 0], terminated=[False, True])
    assert (gate.episodes, gate.result().cut_off_episodes) == (4, 3)


def test_a_broken_range_voids_the_gate():
    gate = Gate(limit=0.05, max_cost=0.1, horizon=1, on_policy=True)
    for cost in np.float32([0.1] + [0] * 50):
        gate.add_episode(cost)
    assert gate.verdict == "accept"
    for attempt in (lambda: gate.add_episode(5), lambda: gate.verdict, gate.result):
        with pytest.raises(InputError, match="outside the declared range"):
            attempt()


def test_the_gate_assumes_nothing_that_is_missing():
    with pytest.raises(InputError, match="on_policy"):
        Gate(limit=1, max_cost=1, horizon=3).add_episode([0])
    with pytest.raises(InputError, match="wear"):
        Gate(limit={"heat": 1, "wear": 1}, max_cost=1, horizon=3, on_policy=True).add_episode({"heat": [0]})


@pytest.mark.parametrize("kind", [np.asarray, lambda x: sparse.csr_array([x]), lambda x: dict(enumerate(x))])
def test_the_learner_follows_the_equations_of_tdc(kind):
    random, learner = np.random.default_rng(0), Learner("tdc", 3, discount=0.9, step_size=0.05, lambda_=0.5, eta=2)
    w, h, z = np.zeros((3, 3))
    for _ in range(200):
        (x, following), (terminated, truncated) = random.normal(size=(2, 3)), random.random(2) < 0.1
        reward, target = random.random(2)
        flags = {"terminated": terminated, "truncated": truncated}
        learner.update(kind(x), reward, kind(following), **flags, behavior_probability=0.5, target_probability=target)
        following = following * (not terminated)
        z, error = target / 0.5 * (0.45 * z + x), reward + 0.9 * w @ following - w @ x
        w, h = w + 0.05 * (error * z - 0.45 * (z @ h) * following), h + 0.1 * (error * z - (x @ h) * x)
        z = z * (not terminated and not truncated)
    assert learner.weights == pytest.approx(w)
    assert learner.predict(kind([1.0, 2.0, 0.0])) == pytest.approx(w[0] + 2 * w[1])


@pytest.mark.parametrize("features", [[1, 2], [1, 2, np.nan], {3: 1}, {-1: 1}, sparse.csr_array((1, 2))])
def test_features_that_do_not_fit_change_nothing(features):
    learner = Learner("td", [1, 2, 3], discount=1, step_size=0.1)
    with pytest.raises(InputError, match="fit"):
        learner.update([1, 0, 0], 1, features)
    assert learner.weights.tolist() == [1, 2, 3]


@pytest.mark.parametrize("cap", [0.5, 1.5, 4])
def test_the_learner_follows_the_equations_of_abtd(cap):
    random, learner = np.random.default_rng(0), Learner("abtd", 3, discount=0.9, step_size=0.05, lambda_=cap)
    w, z = np.zeros((2, 3))
    decay = 0
    for _ in range(100):
        (x, following), (reward, target) = random.normal(size=(2, 3)), random.random(2)
        learner.update(x, reward, following, behavior_probability=0.3, target_probability=target)
        z = x + 0.9 * decay * z
        w = w + 0.05 * target / 0.3 * (reward + 0.9 * w @ following - w @ x) * z
        decay = min(cap, 1 / max(target, 0.3)) * target
    assert learner.weights == pytest.approx(w)


@pytest.mark.parametrize(("method", "lambda_"), [("abtd", -1), ("abtd", np.nan), ("abtd", [1, 2]), ("td", 1.5)])
def test_a_trace_out_of_range_is_refused(method, lambda_):
    with pytest.raises(InputError):
        Learner(method, 3, discount=0.9, step_size=0.05, lambda_=lambda_)


def test_one_cost_may_have_several_chance_limits():
    gate = Gate(chance=[(0.5, 0.9), (1.5, 0.1)], max_cost=1, horizon=2, on_policy=True)
    for cost in [0, 1] * 100:
        gate.add_episode([cost, 0])
    assert gate.verdict == "accept"


@pytest.mark.parametrize("question", [{}, {"improve": {"reward": 0, "cost": -0.2}, "min_return": 0.1, "limit": 0.9}])
def test_bounds_alone_and_improvements_agree_with_the_command(question):
    question = {"max_cost": 1, "max_reward": 1, "horizon": 1, **question}
    took = np.random.default_rng(0).random(2_000) < 0.5
    log = pd.DataFrame({"cost": ~took * 0.5, "reward": took * 1.0, "behavior_probability": 0.5})
    log["target_probability"] = np.where(took, 0.8, 0.2)
    gate = Gate(**question)
    for row in log.to_dict("records"):
        gate.begin().step(**row)
    result = surestep.gate(log, **question)
    assert gate.result().to_dict() == result.to_dict()
    assert result.verdict == ("accept" if "improve" in question else None)
    assert result.return_.lower < 0.8 < result.return_.upper
