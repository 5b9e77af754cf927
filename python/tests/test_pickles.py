"""A copy of a gate or a learner goes on exactly as the original does."""

import copy
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest

from surestep import Gate, InputError, Learner

METHODS = ["td", "tdc", "gtd2", "proximal-gtd2", "tdrc", "htd", "etd", "vtrace", "tree-backup", "abtd", "lstd"]
COPIES = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
QUESTION = {"limit": 1, "max_cost": 1, "horizon": 3, "on_policy": True}


def teach(learner, seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        features, following = random.normal(size=(2, 3))
        learner.update(features, 1, following, behavior_probability=0.5, target_probability=random.random())
    return learner


def sample():
    """What `stored/version-1.pickle` holds: a gate with a running episode, and two learners in mid-episode."""
    gate = Gate(limit={"heat": 1}, chance={"heat": (1, 0.5)}, max_cost=1, horizon=3, on_policy=True)
    for count in range(40):
        gate.add_episode({"heat": [count % 2, 0, 0.25], "noise": [0, 0, 0]})
    running = gate.begin()
    running.step({"heat": 1})
    gate.add_episode({"heat": [0]}, terminated=True)
    learners = [Learner(method, 2, discount=0.5, step_size=0.25, lambda_=0.5) for method in ("htd", "lstd")]
    for learner in learners:
        learner.update([1, 0], 1, [0, 1], behavior_probability=0.5, target_probability=1)
    return gate, running, learners


def test_a_stored_pickle_goes_on():
    def outcome(gate, running, learners):
        running.step({"heat": 0.5}, terminated=True)
        for learner in learners:
            learner.update([0, 1], 2, [1, 0])
        return gate.result().to_dict(), [learner.weights.tolist() for learner in learners]

    stored = outcome(*pickle.loads((Path(__file__).parent / "stored/version-1.pickle").read_bytes()))
    assert stored == outcome(*sample())
    assert (stored[0]["episodes"], stored[0]["ignored"]) == (42, ["noise"])


@pytest.mark.parametrize("copied", [*COPIES, copy.copy])
@pytest.mark.parametrize("method", METHODS)
def test_a_learner_goes_on_with_its_traces(method, copied):
    learner = teach(Learner(method, 3, discount=0.9, step_size=0.02, lambda_=0.7), 0)
    twin, before = copied(learner), learner.weights
    after = teach(learner, 1).weights
    assert twin.weights.tolist() == before.tolist() != after.tolist()
    assert teach(twin, 1).weights.tolist() == after.tolist()


def test_a_learner_that_diverged_is_copied_as_it_is():
    learner = Learner("td", [1], discount=1, step_size=1e200)
    for _ in range(5):
        learner.update([1], 0, [2])
    assert not np.isfinite(learner.weights).any()
    np.testing.assert_array_equal(copy.deepcopy(learner).weights, learner.weights)


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize("logger", [{}, {"max_weight": 2, "full_support": True}])
def test_a_gate_goes_on_and_still_sees_its_latest_episodes(copied, logger):
    def feed(gate, costs):
        for at, cost in enumerate(costs):
            gate.add_episode([cost], behavior_probabilities=[0.5], target_probabilities=[0.25 + at % 2 / 2])

    gate = Gate(limit=0.3, max_cost=1, horizon=1, **logger)
    feed(gate, [*np.random.default_rng(0).random(8_500) / 4, *[1] * 100])
    twin = copied(gate)
    for each in (gate, twin):
        feed(each, [1, 0])
    assert twin.result().to_dict() == gate.result().to_dict()
    assert twin.verdict == "undecided" and twin.result().costs.cost.upper < 0.3


@pytest.mark.parametrize("copied", COPIES)
def test_a_running_episode_goes_on_if_it_is_copied_and_is_cut_off_if_not(copied):
    gate = Gate(**QUESTION)
    left, taken = gate.begin(), gate.begin()
    left.step(1)
    taken.step(1)
    gate.add_episode([0, 0, 0])
    alone = copied(gate)
    assert (alone.episodes, alone.result().cut_off_episodes, gate.episodes) == (3, 2, 0)

    gate.held = taken
    twin = copied(copied(gate))
    assert twin.episodes == 1
    left.end()
    for each in (gate, twin):
        each.held.step(0.5, terminated=True)
    assert twin.result().to_dict() == gate.result().to_dict()
    assert (twin.episodes, twin.result().cut_off_episodes) == (3, 1)


def test_a_void_gate_stays_void():
    gate = Gate(**QUESTION)
    with pytest.raises(InputError):
        gate.add_episode([5])
    with pytest.raises(InputError, match="outside the declared range"):
        copy.deepcopy(gate).result()


def test_a_later_or_damaged_state_is_refused():
    for native in (Gate(**QUESTION)._native, Learner("td", 1, discount=1, step_size=1)._native):
        version, content = native.__reduce__()[2]
        for state, message in [((version + 1, content), "upgrade"), ((version, content[:-3]), "damaged")]:
            with pytest.raises(InputError, match=message):
                native.__setstate__(state)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("parameter", ["eta", "beta"])
def test_a_parameter_changes_the_weights_or_is_warned_of(method, parameter):
    given = {"discount": 0.9, "step_size": 0.02, "lambda_": 0.5}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plain, changed = Learner(method, 3, **given, eta=1.0), Learner(method, 3, **given, **{parameter: 0.5})
    is_unused = teach(plain, 0).weights.tolist() == teach(changed, 0).weights.tolist()
    assert [str(it.message).split()[0] for it in caught] == [parameter] * is_unused
