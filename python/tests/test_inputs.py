from fractions import Fraction

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import linprog

import surestep
from conftest import CASES, ROOT
from surestep import InputError, Problem

TRIPS = ROOT / "docs/examples/trips.csv"
ROLES = {"episode": "trip", "cost": "damage", "terminated": "done"}
ROLES |= {"behavior_probability": "p_logger", "target_probability": "p_candidate"}
QUESTION = {"limit": 0.5, "max_cost": 1, "horizon": 3, "column": ROLES}


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("trip"),
        lambda frame: frame.set_axis(frame.index[::-1] / 2),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"trip": "category", "p_logger": "float32", "p_candidate": "float32"}),
        lambda frame: frame.astype(str),
        lambda frame: frame.assign(trip=frame.trip.astype("uint64") + 2**63, extra=[[1, 2]] * len(frame)),
        lambda frame: frame.assign(trip=pd.to_datetime(frame.trip)),
        lambda frame: frame.rename(columns=str.upper),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(index=False),
        lambda frame: dict(frame),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: pl.DataFrame(frame.to_dict("list")).with_columns(pl.col("trip").cast(pl.String)).lazy(),
    ],
)
def test_a_frame_of_any_kind_gives_the_result_of_its_file(change):
    found = surestep.gate(change(pd.read_csv(TRIPS)), **QUESTION).to_dict()
    assert found["ignored"] in ([], ["extra"]) and len(found["notes"]) == len(found["ignored"])
    assert found | {"ignored": [], "notes": []} == surestep.gate(TRIPS, **QUESTION).to_dict()


def test_a_long_frame_loses_no_row_between_batches():
    result = surestep.gate({"cost": np.arange(300_001) % 2}, limit=0.6, max_cost=1, horizon=1, on_policy=True)
    assert (result.episodes, result.costs.cost.estimate) == (300_001, 150_000 / 300_001)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (pd.DataFrame({"cost": [0, np.nan]}), "<log>:2: the cost is missing"),
        (pd.DataFrame({"cost": pd.array([0, None], "Int64")}), "<log>:2: the cost is missing"),
        (pl.DataFrame({"cost": [True, None]}), "<log>:1: the cost .True|<log>:2: the cost is missing"),
        ({"cost": np.ma.array([0, 0], mask=[0, 1])}, "<log>:2: the cost is missing"),
        ({"cost": [0, 2]}, "<log>:2: .*outside the declared range"),
        ({"cost": [0], "reward": [1, 2]}, "differ in length"),
        (pd.DataFrame({"cost": []}), "the log is empty"),
        (np.zeros((3, 2)), "no named columns"),
    ],
)
def test_a_bad_frame_is_named(log, message):
    with pytest.raises(InputError, match=message):
        surestep.gate(log, limit=0.5, max_cost=1, horizon=1, on_policy=True)


def test_a_frame_counts_once():
    frame = pd.read_csv(TRIPS)
    with pytest.raises(InputError, match="twice"):
        surestep.gate([frame, frame], **QUESTION)


@pytest.mark.parametrize(
    "kind", [np.asarray, np.asfortranarray, sparse.coo_array, sparse.csc_matrix, np.ndarray.tolist]
)
def test_feature_arrays_give_the_result_of_their_file(kind):
    file = ROOT / "docs/examples/critic.csv"
    frame = pd.read_csv(file)
    arrays = {name: kind(frame.filter(regex=f"^{name}_").to_numpy()) for name in ("phi", "next_phi")}
    rest = {name: frame[name] for name in frame if "phi" not in name}
    found, expected = surestep.diagnose(arrays | rest, discount=0.99), surestep.diagnose(file, discount=0.99)
    assert (found.stability, found.fixes, found.lstd) == (expected.stability, expected.fixes, expected.lstd)
    assert surestep.diagnose(frame, discount=0.99).stability == expected.stability


def two_states(discount):
    return {
        "discount": discount,
        "transitions": [
            {"state": 0, "action": 'say "go"\n!', "next_state": 1},
            {"state": 1, "action": 'say "go"\n!', "next_state": 1, "probability": Fraction(9, 10)},
            {
                "state": 1,
                "action": 'say "go"\n!',
                "next_state": 1,
                "probability": np.float32(0.1),
                "terminated": np.True_,
            },
        ],
        "prediction": {"behavior": "uniform", "target": "uniform", "weighting": "uniform", "features": np.c_[[1, 2]]},
    }


def test_a_dict_is_exact():
    # Tsitsiklis and Van Roy's example diverges above 5/(6 - 4e).
    edge, hair = 5 / (6 - 4 * Fraction(1, 10)), Fraction(1, 10**30)
    results = [surestep.analyze(two_states(discount)).stability for discount in (edge - hair, edge + hair)]
    assert [(it.verdict, it.evidence) for it in results] == [("converges", "proved"), ("diverges", "proved")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"discont": 1}, r"problem\['discont'\]: unknown key.*\n.*discount"),
        ({"transitions": [{"state": 0, "action": 0, "next_state": 0, "reward": np.nan}]}, r"\[0\]\['reward'\]"),
        ({"transitions": [{"state": (0, 1), "action": 0, "next_state": 0}]}, "has no rows"),
        ({"name": object()}, "is not a number"),
        ({"start": np.array([0.5, 0.4])}, "add up"),
    ],
)
def test_a_bad_dict_is_named_by_its_keys(change, message):
    with pytest.raises(InputError, match=message):
        surestep.analyze(two_states(0.9) | change)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [np.asarray, lambda stack: [sparse.csr_array(matrix) for matrix in stack]])
def test_arrays_are_solved_as_their_linear_program(seed, kind):
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.ones(12), (3, 12)) * (random.random((3, 12, 12)) < 0.4) + np.eye(12) / 10
    chances /= chances.sum(2, keepdims=True)
    rewards, costs, start = random.random((3, 12, 12)), random.random((12, 3)), random.dirichlet(np.ones(12))
    flow = np.hstack([np.eye(12) - 0.9 * matrix.T for matrix in chances])
    peer = linprog(-(chances * rewards).sum(2).ravel(), costs.T.reshape(1, -1), [4.5], flow, start)

    problem = Problem.from_arrays(kind(chances), kind(rewards), discount=0.9, cost={"fuel": costs}, start=start)
    best = surestep.solve(problem, limit={"fuel": 4.5})
    assert best.return_ == pytest.approx(-peer.fun, abs=1e-5)
    as_array = np.array([[best.policy[state].get(action, 0) for action in range(3)] for state in range(12)])
    for policy in (best.policy, as_array):
        assert surestep.evaluate(problem, policy).return_ == pytest.approx(best.return_, abs=1e-6)


def test_arrays_end_at_idle_states_and_refuse_empty_rows():
    chances = np.array([[[0.5, 0.5], [0, 1]]])
    problem = Problem.from_arrays(chances, [1, 0], discount=1)
    assert surestep.evaluate(problem, [0, 0], start={0: 1}, exact=True).exact.return_ == 2
    with pytest.raises(InputError, match="add up to 0"):
        surestep.solve(Problem.from_arrays(chances * [[0], [1]], [1, 0], discount=0.5, start=0))
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        Problem.from_arrays(chances, [1, 0, 0], discount=1)


def test_frozen_lake_agrees_with_its_simulator():
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=10_000)
    holes = env.unwrapped.desc.ravel() == b"H"
    by_name = Problem.from_gymnasium(env, discount=0.9, cost=lambda next_state: holes[next_state])
    in_order = Problem.from_gymnasium(env, discount=0.9, cost=lambda s, a, following: holes[following])
    exact = surestep.evaluate(by_name, "uniform", exact=True)
    assert exact.exact == surestep.evaluate(in_order, "uniform", exact=True).exact
    assert len(exact.notes) == 1 and "time limit was left out" in exact.notes[0]

    env.reset(seed=0)
    env.action_space.seed(1)
    falls = []
    for _ in range(3_000):
        env.reset()
        weight = 1.0
        while not (step := env.step(env.action_space.sample()))[2]:
            weight *= 0.9
        falls.append(weight * holes[step[0]])
    assert exact.costs.cost == pytest.approx(np.mean(falls), abs=4 * np.std(falls) / len(falls) ** 0.5)


def test_an_environment_without_a_true_table_is_refused():
    with pytest.raises(InputError, match="no transition table"):
        surestep.solve(gymnasium.make("CartPole-v1"), discount=0.9)
    with pytest.raises(InputError, match="wrapper Wrapper"):
        Problem.from_gymnasium(gymnasium.Wrapper(gymnasium.make("FrozenLake-v1")), discount=0.9)


def test_a_table_policy_is_saved_loaded_and_sampled():
    best = surestep.solve(CASES / "risk-pays.toml", exact=True, policy_out="policy.csv")
    policy = surestep.load_policy("policy.csv", seed=0)
    (state,) = policy
    assert policy[state] == pytest.approx({action: float(chance) for action, chance in best.policy[state].items()})
    rare = min(policy[state], key=policy[state].get)
    assert np.mean([policy(state) == rare for _ in range(10_000)]) == pytest.approx(0.05, abs=0.01)
    assert surestep.train(CASES / "risk-pays.toml", out="run", initial_policy=best.policy, updates=1).released


def test_a_series_is_read_by_its_index():
    problem = Problem.from_arrays([np.eye(2), np.eye(2)], [[1, 2], [3, 5]], discount=0)
    policy, start = pd.Series({1: 1, 0: 0}), pd.Series({1: 1.0, 0: 0.0})
    assert surestep.evaluate(problem, policy, start=start).return_ == pytest.approx(5)
    assert surestep.evaluate(problem | {"start": start, "policies": {"p": policy}}, "p").return_ == pytest.approx(5)


def test_a_cost_that_could_never_count_is_refused():
    with pytest.raises(InputError, match="next_state"):
        Problem.from_gymnasium(gymnasium.make("FrozenLake-v1"), discount=0.9, cost=lambda state: state in (5, 7))


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_matrix_is_an_ordinary_array():
    def answers(kind):
        problem = Problem.from_arrays(
            [kind([[0.5, 0.5], [1, 0]]), kind([[0, 1], [0.25, 0.75]])],
            kind([[1, 2], [3, 4]]),
            cost=kind([[0, 1], [1, 0]]),
            discount=0.9,
            start=0,
            policies={"p": kind([[0.5, 0.5], [1, 0]])},
        )
        prediction = {"behavior": "uniform", "target": "p", "features": kind([[1, 0], [2, 1]])}
        learner = surestep.Learner("td", 2, discount=0.9, step_size=0.1)
        learner.update(kind([[1, 2]]), 1, kind([[0, 1]]))
        log = {"cost": kind([[0], [1], [0.5]])}
        results = [
            surestep.solve(problem, limit=2),
            surestep.evaluate(problem, kind([[0.25, 0.75], [0, 1]])),
            surestep.analyze(problem | {"prediction": prediction | {"weighting": "uniform"}}),
            surestep.gate(log, limit=0.5, max_cost=1, horizon=1, on_policy=True),
            surestep.diagnose({"phi": kind([[1.0], [2]]), "next_phi": kind([[2.0], [2]])}, discount=0.9),
        ]
        return [result.to_dict() for result in results], learner.weights.tolist()

    assert answers(np.matrix) == answers(np.array)


def test_an_idle_state_is_no_ending_for_a_learner():
    prediction = {"behavior": "uniform", "target": "uniform", "features": np.c_[[1, 2]], "weighting": {0: 1}}
    w_to_2w = Problem.from_arrays([[[0, 1], [0, 1]]], [0, 0], discount=0.9)
    assert surestep.analyze(w_to_2w | {"prediction": prediction}).stability.verdict == "diverges"


def test_an_index_is_no_feature():
    problem = two_states(0.99)
    problem["prediction"]["features"] = pd.DataFrame({"state": [0, 1], "x": [1, 2]}).rename_axis("row")
    assert surestep.analyze(problem).stability.verdict == "diverges"
    problem["prediction"]["features"] = problem["prediction"]["features"].set_index("state")
    assert surestep.analyze(problem).stability.verdict == "diverges"


def test_frames_of_a_model_are_read_by_their_labels():
    chances, rewards = pd.DataFrame([[0.5, 0.5], [0.1, 0.9]]), pd.DataFrame([[1, 2], [3, 9]])

    def best(order):
        problem = Problem.from_arrays([order(chances)] * 2, order(rewards), discount=0.9, start=0)
        return surestep.evaluate(problem, [0, 1], exact=True).exact.return_

    assert best(lambda it: it.iloc[::-1]) == best(lambda it: it.iloc[:, ::-1]) == best(np.asarray)


@pytest.mark.parametrize(
    ("in_table", "in_policy"),
    [((np.int64(0), np.uint8(1)), (0, 1)), (1, 1.0), (True, 1), (b"a", "a"), (-1, np.int8(-1))],
)
def test_equal_keys_name_one_state(in_table, in_policy):
    transitions = {"state": [in_table] * 2, "action": ["rest", "work"], "next_state": [in_table] * 2, "reward": [0, 1]}
    problem = {"discount": 0.5, "transitions": transitions, "start": {in_policy: 1}}
    assert surestep.evaluate(problem, {in_policy: "work"}, exact=True).exact.return_ == 2
    assert surestep.solve(problem).policy(in_policy) == "work"


def test_a_state_of_another_type_does_not_get_the_default_action():
    policy = surestep.TablePolicy([("3", "stop", 1.0), ("(0, 1)", "stop", 1.0), ("*", "go", 1.0)])
    assert {policy(state) for state in (3.0, np.array(3), np.array([3]), np.array([0, 1]), (np.int64(0), 1))} == {
        "stop"
    }


TWO = Problem.from_arrays([np.eye(2), np.eye(2)], [[1, 2], [3, 5]], cost=[1, 1], discount=0.5, start=0)
ONE_STEP = {"limit": 0.5, "max_cost": 1, "horizon": 1, "on_policy": True}
COSTS, MASKED = pd.Series([0, 1]), np.ma.array([0.0, 1.0], mask=[0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: surestep.evaluate(TWO, pd.Series([0, 1, 1], index=[0, 0, 1])), "0.* more than once"),
        (lambda: surestep.evaluate(TWO, np.array([[1], [1]])), "actions or probabilities"),
        (lambda: surestep.evaluate(TWO, {0: [0.5, 0.5], 1: [1, 0]}), "dict of action to probability"),
        (lambda: surestep.solve(TWO, start=(0, 1)), "one state or probabilities"),
        (lambda: surestep.solve(TWO, start=MASKED), "masked"),
        (lambda: surestep.solve(TWO, cost={"fuel": [1, 1]}), "problem itself"),
        (lambda: surestep.solve(TWO | {"limits": {"cost": None}}), "None is not a number"),
        (lambda: surestep.verify(surestep.solve(TWO, exact=True), limit=0), "limit.*does not apply"),
        (lambda: surestep.gate({"cost": COSTS, "episode": COSTS[::-1]}, **ONE_STEP), "different orders"),
        (lambda: surestep.gate({"cost": [0, 0], "episode": [1, pd.NA]}, **ONE_STEP), "episode is missing"),
        (lambda: surestep.Gate(**ONE_STEP | {"horizon": 2}).add_episode(MASKED), "masked"),
        (lambda: surestep.diagnose({"phi": MASKED[:, None], "next_phi": np.ones((2, 1))}, discount=0.9), "masked"),
        (lambda: Problem.from_arrays([np.eye(2)], pd.Series({"low": 0, "high": 1}), discount=0.5), "labels"),
        (lambda: Problem.from_arrays([np.eye(1)], [0], cost={"a": [0], "cost_a": [1]}, discount=0.5), "one cost"),
    ],
)
def test_what_could_be_misread_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
