"""Policies of every form go to frames and files and back, and earn their figures when they are followed."""

import pickle
import random
from fractions import Fraction

import gymnasium
import pandas as pd
import pytest

import surestep
from conftest import CASES

ICE = {"transitions": str(CASES / "planning/ice.csv"), "start": "shore", "discount": 1}
PATROL = {"transitions": str(CASES / "planning/patrol.drn"), "discount": 1}
FORMS = {
    "part": ICE | {"limits": {"cost": 0.1}},
    "step": ICE | {"horizon": 3},
    "cost_so_far": ICE | {"horizon": 3, "chance": (0, 0.1)},
    "reached_seen": PATROL | {"minimize": "time", "until": "home", "floor": {"seen": 1, "home": 1}},
}


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("column", FORMS)
def test_each_form_is_read_back(column, exact):
    problem = FORMS[column]
    best = surestep.solve(problem, exact=exact, policy_out="policy.csv")
    assert column in best.policy.needs and list(best.policy.to_dict()) == best.policy_columns
    copies = [best.policy, pickle.loads(pickle.dumps(best)).policy, surestep.load_policy("policy.csv"), "policy.csv"]
    for policy in [*copies, best.policy.to_dict(), pd.DataFrame(best.policy.to_dict())]:
        assert surestep.evaluate(problem, policy, exact=exact).objective == pytest.approx(best.objective, abs=1e-6)
    with pytest.raises(surestep.InputError, match="more than the state"):
        surestep.solve(problem | {"policies": {"best": best.policy}})
    with pytest.raises(surestep.InputError, match="besides the state"):
        best.policy("shore")


@pytest.mark.parametrize("exact", [False, True])
def test_following_a_policy_as_told_earns_its_figures(exact):
    rows = [("safe", 1, 1, 0), ("bold", Fraction(1, 2), 3, 0), ("bold", Fraction(1, 2), 3, 0.1)]
    frame = pd.DataFrame(rows, columns=["action", "probability", "reward", "cost"]).assign(state=0, next_state=0)
    best = surestep.solve(frame, start=0, horizon=6, chance=(0.2, 0.1), exact=exact)
    policy, draws, episodes = best.policy, random.Random(0), 4_000
    policy.seed(0)
    earned = over = 0
    for _ in range(episodes):
        drawn, cost = {"part": policy.draw_part()} if "part" in policy.needs else {}, 0.0
        for step in range(6):
            is_bold = policy(0, step=step, cost_so_far=cost, **drawn) == "bold"
            earned += 3 if is_bold else 1
            cost += 0.1 * (is_bold and draws.random() < 0.5)
        over += cost > 0.25
    assert earned / episodes == pytest.approx(best.objective, abs=0.2)
    assert over / episodes == pytest.approx(0.1, abs=0.02)


def test_frozen_lake_keeps_its_limit_at_discount_one_and_within_its_time_limit():
    def lake(**keys):
        env = gymnasium.make("FrozenLake-v1")
        return surestep.Problem.from_gymnasium(env, cost=lambda reward, terminated: terminated and not reward, **keys)

    best = surestep.solve(lake(discount=1), limit=0.1, exact=True)
    assert surestep.evaluate(lake(discount=1), best.policy, exact=True).exact["objective"] == Fraction(7, 15)
    timed = surestep.solve(lake(time_limit=True))
    assert timed.horizon == 100
    assert surestep.evaluate(lake(discount=1), timed.policy).objective == pytest.approx(timed.objective)
