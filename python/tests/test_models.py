"""Models as other tools and people write them: other headers, layouts of arrays, tuples, rounding and time limits."""

import re
from fractions import Fraction
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import surestep
from conftest import program, program_json
from surestep import InputError, Problem


def test_the_suggested_headers_can_be_followed():
    Path("t.csv").write_text("idstatefrom,idaction,idstateto,probability,reward\n0,0,1,1,0\n1,0,1,1,4\n")
    question = ["t.csv", "--discount", 0.5, "--start", 0]
    advice = " ".join(re.findall(r"--column \w+=id\w+", program("solve", *question).stderr)).split()
    assert program_json("solve", *question, *advice)["return"] == pytest.approx(4)
    assert program_json("evaluate", *question, *advice, "--policy", "uniform")["return"] == pytest.approx(4)


def model(states, actions):
    """Rewards, probabilities by state, and the best value of state 0 at discount 0.9, by value iteration."""
    random = np.random.default_rng([states, actions])
    chances, rewards = random.dirichlet(np.ones(states), (states, actions)), random.random((states, actions))
    rewards[0, 0] = rewards[-1, -1] = -np.inf
    values = np.zeros(states)
    for _ in range(400):
        values = (rewards + 0.9 * chances @ values).max(1)
    chances[0, 0], chances[-1, -1] = np.nan, 0
    return rewards, chances, pytest.approx(values[0], abs=1e-6)


def best(problem, **keywords):
    return surestep.solve(problem, start=0, **keywords).return_


@pytest.mark.parametrize("shape", [(4, 2), (3, 3), (2, 5)])
@pytest.mark.parametrize("order", [np.ascontiguousarray, np.asfortranarray])
def test_each_layout_gives_the_value_of_value_iteration(shape, order):
    rewards, chances, value = model(*shape)
    states, actions = np.argwhere(np.isfinite(rewards))[::-1].T
    by_pair = {"R": rewards[states, actions], "Q": order(chances[states, actions])}
    for arrays in ({"R": order(rewards), "Q": order(chances)}, by_pair | {"s_indices": states, "a_indices": actions}):
        np.savez("m.npz", **arrays, beta=0.9)
        assert best("m.npz") == value and best(Problem.from_quantecon(**arrays, beta=0.9)) == value
        assert best("m.npz", discount=0) == pytest.approx(rewards[0].max())
    assert best(Problem.from_quantecon(by_pair["R"], sparse.csr_array(by_pair["Q"]), 0.9, states, actions)) == value

    for layout, cube in (("by_state", order(chances)), ("by_action", order(chances.swapaxes(0, 1)))):
        np.savez("m.npz", P=cube, R=rewards)
        if shape[0] == shape[1]:
            with pytest.raises(InputError, match=f"as many actions as states.*\n.*{layout}"):
                best("m.npz", discount=0.9)
            with pytest.raises(InputError, match=f'layout="{layout}"'):
                Problem.from_arrays(cube, rewards, discount=0.9)
        else:
            assert best("m.npz", discount=0.9) == value
            assert best(Problem.from_arrays(cube, rewards, discount=0.9)) == value
        assert best("m.npz", discount=0.9, column={layout: "P"}) == value
        assert best(Problem.from_arrays(cube, rewards, discount=0.9, layout=layout)) == value


def test_a_square_array_is_in_doubt_only_if_the_readings_differ():
    even, by_outcome = np.full((2, 2, 2), 0.5), np.arange(8).reshape(2, 2, 2)
    np.savez("m.npz", P=even, R=[[1, 2], [3, 4]], Q=np.zeros((2, 2)))
    assert best("m.npz", discount=0) == pytest.approx(2)
    assert best(Problem.from_arrays(even, [[1, 2], [3, 4]], discount=0)) == pytest.approx(2)
    np.savez("m.npz", P=even, R=by_outcome)
    for ask in (lambda: best("m.npz", discount=0), lambda: Problem.from_arrays(even, by_outcome, discount=0)):
        with pytest.raises(InputError, match="as many actions"):
            ask()
    for layout, value in (("by_state", 2.5), ("by_action", 4.5)):
        assert best("m.npz", discount=0, column={layout: "P"}) == pytest.approx(value)
        assert best(Problem.from_arrays(even, by_outcome, discount=0, layout=layout)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"R": [1, -np.inf]}, "state 1 has no available action"),
        ({"R": [1, np.inf]}, "inf"),
        ({"R": [1, 2, 3]}, "shape"),
        ({"s_indices": [0, 0]}, "listed twice"),
        ({"s_indices": [0, 2]}, "from 0 to 1"),
        ({"a_indices": [0, -1]}, "whole numbers"),
        ({"Q": np.zeros((2, 0))}, "shape"),
        ({"Q": np.zeros((2, 2))}, "add up to 0"),
        ({"beta": 2}, "discount"),
    ],
)
def test_bad_pairs_are_refused(change, message):
    arrays = {"R": [1, 2], "Q": np.eye(2), "beta": 0.5, "s_indices": [0, 1], "a_indices": [0, 0]} | change
    np.savez("m.npz", **arrays)
    for ask in (lambda: best("m.npz"), lambda: best(Problem.from_quantecon(**arrays))):
        with pytest.raises(InputError, match=message):
            ask()


WALK = [
    {"state": (1, 11), "action": (0, 1), "next_state": (11, 1), "reward": 1},
    {"state": (1, 11), "action": (0, 0), "next_state": (1, 11), "reward": 0},
    {"state": (11, 1), "action": (0, 0), "next_state": (11, 1), "reward": 2},
]


@pytest.mark.parametrize(
    "problem", [{"transitions": WALK}, {"transitions": WALK, "states": ((1, 11), (11, 1))}, pd.DataFrame(WALK)]
)
def test_tuples_go_in_and_come_back(problem):
    question = {"discount": 0.5, "start": (1, 11)}
    policy = surestep.solve(problem, **question).policy
    assert policy.to_dict() == {"state": [(1, 11), (11, 1)], "action": [(0, 1), (0, 0)], "probability": [1, 1]}
    assert dict(policy) == {(1, 11): {(0, 1): 1}, (11, 1): {(0, 0): 1}}
    for form in (policy, policy.to_dict(), {(1, 11): (0, 1), (11, 1): (0, 0)}):
        assert surestep.evaluate(problem, form, **question, values="v.csv").return_ == pytest.approx(3)
    values = surestep.load_values("v.csv", problem)
    assert dict(zip(values["state"], values["value"], strict=True)) == pytest.approx({(1, 11): 3, (11, 1): 4})


def test_tuples_in_the_keys_of_a_problem():
    rows = [*WALK, {"state": [(1, 11), (11, 1)], "action": ("go", 1), "next_state": (11, 1), "reward": 5}]
    problem = {"transitions": rows, "discount": 0.5, "start": (1, 11), "policies": {"p": {"*": ("go", 1)}}}
    assert surestep.evaluate(problem, "p").return_ == pytest.approx(10)


@pytest.mark.parametrize("form", [lambda rows: {"transitions": rows}, pd.DataFrame])
def test_two_states_cannot_share_a_name(form):
    with pytest.raises(InputError, match="one name"):
        surestep.solve(form([*WALK, WALK[0] | {"action": "x", "next_state": "(1, 11)"}]), discount=0.5, start=(11, 1))


def spread(chances):
    rows = [{"state": 0, "action": 0, "next_state": 0, "probability": it, "reward": 1} for it in chances]
    return {"transitions": rows, "discount": 0.5}


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("chances", [[0.33] * 3, [0.333, 0.333, 0.1667, 0.1667], [0.17] * 6, [0.33333] * 3])
def test_rounded_probabilities_are_named_and_the_advice_works(chances, exact):
    with pytest.raises(InputError, match="look rounded\n.*fractions.*divide each by their sum"):
        best(spread(chances), exact=exact)
    fractions = [str(Fraction(it).limit_denominator(6)) for it in chances]
    for followed in (fractions, [it / sum(chances) for it in chances]):
        assert best(spread(followed), exact=exact) == pytest.approx(2)


@pytest.mark.parametrize("chances", [[0.9], [0.99], [0.3] * 3, [0.45, 0.45], [0.5, 0.49], [0.33, 0.33], [0.333, 0.66]])
def test_wrong_probabilities_do_not_look_rounded(chances):
    with pytest.raises(InputError, match="not 1\n.*one row"):
        best(spread(chances))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {}),
        ("CliffWalking", {}),
        ("CliffWalking", {"is_slippery": True}),
        ("Taxi", {}),
        ("Taxi", {"is_rainy": True}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*latest versioned")
def test_every_table_of_gymnasium_loads_at_discount_one(name, settings):
    env = gymnasium.make(name, **settings)
    result = surestep.evaluate(Problem.from_gymnasium(env, discount=1), "uniform")
    assert np.isfinite(result.return_)
    assert any("time limit was left out" in note for note in result.notes) == (name != "CliffWalking")


def test_the_time_limit_becomes_the_horizon():
    lake = gymnasium.make("FrozenLake-v1", max_episode_steps=7)
    assert Problem.from_gymnasium(lake, time_limit=True)["horizon"] == 7
    with pytest.raises(InputError, match="horizon is given too"):
        Problem.from_gymnasium(lake, time_limit=True, horizon=3)
    with pytest.raises(InputError, match="has none"):
        Problem.from_gymnasium(lake.unwrapped, time_limit=True)


def test_the_time_limit_counts():
    # The goal is six steps from the start.
    for steps, value in ((5, 0), (6, 1)):
        lake = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=steps)
        result = surestep.solve(Problem.from_gymnasium(lake, time_limit=True))
        assert result.return_ == pytest.approx(value, abs=1e-9) and "left out" not in str(result)
