"""What pages say to someone who must choose or decide, and that following it works."""

import html
import itertools
import re
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import surestep
from conftest import ROOT, program


def parts(result, pattern):
    return [html.unescape(found) for found in re.findall(pattern, result.to_html(), re.DOTALL)]


def tones(result):
    return parts(result, r'<div class="verdict (\w+)"')


def advice(result):
    return " ".join(parts(result, r'<p class="advice">(.*?)</p>'))


def titles(result):
    return parts(result, r"<h3>(.*?)</h3>")


def sweep(**keywords):
    return surestep.learn("collision", runs=4, steps=2_000, **keywords)


def test_a_sweep_is_healthy_if_each_method_has_a_setting_that_learns():
    wide = sweep(step_size="2^-12..2^2", lambda_=[0, 0.9])
    assert any(setting.diverged_runs for setting in wide) and tones(wide) == ["good"]
    assert tones(surestep.learn("baird", step_size=0.1, runs=2, steps=3_000)) == ["bad"]
    assert tones(surestep.learn("baird", method=["td", "tdrc"], step_size=0.01, runs=2, steps=200_000)) == ["open"]


@pytest.mark.parametrize(("narrow", "end"), [("2^-16..2^-12", "greatest"), ("2^-5..2^0", "least")])
def test_widening_the_step_sizes_at_their_edge_does_better(narrow, end):
    results = [sweep(step_size=sizes, lambda_=0.9) for sizes in (narrow, "2^-16..2^0")]
    assert f"is the {end} that was tried" in advice(results[0]) and "that was tried" not in advice(results[1])
    before, after = (next(it.mean_error for it in result if it.best) for result in results)
    assert after < before


def test_a_sweep_shows_every_lambda_and_rings_the_best():
    lambdas = np.arange(10) / 10
    result = sweep(step_size="2^-10..2^-4", lambda_=lambdas)
    assert parts(result, r"</svg>λ = ([\d.]+)</li>") == [f"{it:g}" for it in lambdas]
    best = next(it for it in result if it.best)
    assert parts(result, r"</svg>Best: (.*?)</li>") == [f"α = {best.step_size:.4g}, λ = {best.lambda_:g}"]


def test_curves_that_coincide_get_a_picture_each():
    """At λ = 0, V-trace and tree backup are TD."""
    alike = titles(sweep(method=["td", "vtrace", "tree-backup"], step_size=0.01))
    assert sum(title.startswith("The error over time") for title in alike) == 3
    apart = titles(sweep(method=["td", "etd"], step_size=0.002))
    assert sum(title.startswith("The error over time") for title in apart) == 1


def test_on_policy_data_or_a_greater_lambda_mend_an_answer_far_from_the_best_fit():
    far = surestep.analyze("kolter")
    assert tones(far) == ["good", "open"] and "greater lambda" in advice(far)
    near = surestep.analyze("kolter", lambda_=1)
    point = near.stability.fixed_point
    assert point.value_error == pytest.approx(point.best_value_error) and "best fit" not in advice(near)
    Path("own.toml").write_text(surestep.examples("kolter").replace("0.711,", "0.5,").replace("0.289", "0.5"))
    point = surestep.analyze("own.toml").stability.fixed_point
    assert point.value_error <= point.best_value_error / (1 - 0.99**2) ** 0.5
    assert all(tones(surestep.analyze(name)) == ["good"] for name in ["boyan", "random-walk-dependent"])


@pytest.mark.parametrize(
    ("step_size", "words"), [(3, "unstable in mean square at the step size 3"), (12, "past the limit")]
)
def test_a_step_size_that_is_too_long_is_denied(step_size, words):
    result = surestep.analyze("boyan", step_size=step_size)
    assert tones(result) == ["good", "bad"] and words in repr(result)
    safe = re.search(r"at most ([\d.]+\d)", advice(result))[1]
    exits = [program("analyze", "boyan", "--deny", "--step-size", it).returncode for it in (str(step_size), safe)]
    assert exits == [1, 0]


def test_the_shift_of_normalized_features_is_that_of_two_fits():
    random = np.random.default_rng(0)
    phi, rho, reward = random.uniform(0.1, 1, (500, 3)), random.uniform(0.5, 2, 500), random.uniform(0, 1, 500)
    next_phi = 2 * np.roll(phi, 1, axis=0)

    def values(phi, next_phi):
        return phi @ np.linalg.solve((rho * phi.T) @ (phi - 0.9 * next_phi), (rho * phi.T) @ reward)

    unit = [it / np.linalg.norm(it, axis=1, keepdims=True) for it in (phi, next_phi)]
    plain = values(phi, next_phi)
    shift, size = (np.sqrt(np.mean(rho * it**2)) for it in (values(*unit) - plain, plain))
    result = surestep.diagnose({"phi": phi, "next_phi": next_phi, "rho": rho, "reward": reward}, discount=0.9)
    fix = next(fix for fix in result.fixes if fix.fix == "normalize")
    assert (fix.verdict, fix.value_shift, fix.value_size) == ("converges", pytest.approx(shift), pytest.approx(size))
    assert f"Features of length 1: {100 * shift / size:.4g}%" in result.to_html()


@pytest.mark.parametrize("question", [{"discount": 0.9}, {"horizon": 3}])
def test_the_frontier_is_that_of_the_limit_that_binds(question):
    rows = {"state": 0, "action": ["slow", "fast"], "next_state": 0, "reward": [1, 2]}
    rows = pd.DataFrame(rows | {"cost_fuel": [1, 2], "cost_wear": [0, 1]})
    result = surestep.solve(rows, start=0, limit={"cost_fuel": 100, "cost_wear": 1}, **question)
    assert [title for title in titles(result) if "frontier" in title] == ["The frontier of cost_wear"]


@pytest.mark.parametrize(
    ("name", "cells", "endings"), [("FrozenLake-v1", 16, 5), ("FrozenLake8x8-v1", 64, 11), ("CliffWalking-v1", 48, 1)]
)
def test_gymnasiums_grids_are_found(name, cells, endings):
    result = surestep.solve(surestep.Problem.from_gymnasium(gymnasium.make(name), discount=0.9))
    assert len(parts(result, '<g class="cell')) == cells and len(parts(result, ": ends or absorbs")) == endings


def arrows(result):
    """The angle of each action's arrow in the legend, clockwise from the right."""
    return {name: int(angle) for angle, name in parts(result, r"rotate\((\d+)\)[^>]*></path></g></svg>(\w+)</li>")}


def test_wind_and_slips_do_not_turn_an_arrow():
    wind, moves = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0], {"a": (0, 1), "b": (1, 0), "c": (0, -1), "d": (-1, 0)}
    rows = []
    for row, column, (action, (down, right)) in itertools.product(range(7), range(10), moves.items()):
        there = (min(max(row + down - wind[column], 0), 6), min(max(column + right, 0), 9))
        rows.append({"state": (row, column), "action": action, "next_state": there, "reward": -1})
    windy = surestep.evaluate({"transitions": rows, "discount": 0.9, "start": (3, 0)}, "uniform")
    assert arrows(windy) == {"a": 0, "b": 90, "c": 180, "d": 270}
    lake = surestep.Problem.from_gymnasium(gymnasium.make("FrozenLake-v1", desc=["SFFFFF", "FHFHFG"]), discount=0.9)
    assert arrows(surestep.evaluate(lake, "uniform")) == {"0": 180, "1": 90, "2": 0, "3": 270}
    to_goal = surestep.solve({"transitions": rows, "discount": 0.9, "start": (3, 0)}, until="(3, 7)")
    assert parts(to_goal, r"<title>([^<]*): ends or absorbs") == ["(3, 7)"]


def test_a_fix_whose_error_grew_is_not_prescribed():
    rows = {"state": [0, 0, 1, 1], "action": ["fill", "wait"] * 2, "next_state": [1, 0, 1, 0], "reward": [1, 0, 0, 0]}
    prediction = {"behavior": "seldom", "target": "always", "features": np.c_[[1, 2]]}
    policies = {"seldom": {"*": {"fill": 0.1, "wait": 0.9}}, "always": {"*": "fill"}}
    result = surestep.analyze(
        {"discount": 0.95, "start": 0, "transitions": rows, "policies": policies, "prediction": prediction}
    )
    assert result.stability.fixes and not any(fix.recommended for fix in result.stability.fixes)
    assert "none is recommended" in advice(result) and "instead" not in advice(result)


def test_a_rounded_policy_is_told_of_fractions():
    rows = {"state": 0, "action": ["a", "b", "c"], "next_state": 0, "reward": 1}
    with pytest.raises(surestep.InputError, match="look rounded\n.*fractions"):
        surestep.evaluate(pd.DataFrame(rows), {0: dict.fromkeys("abc", 0.333)}, discount=0.9, start=0)


def test_a_stock_that_moves_by_ones_and_tens_is_no_grid():
    changes = [(state, by) for state in range(100) for by in (-10, -1, 1, 10) if 0 <= state + by < 100]
    rows = [{"state": state, "action": by, "next_state": state + by, "reward": state} for state, by in changes]
    assert not parts(surestep.solve(rows, discount=0.9, start=0), '<g class="cell')


def test_states_that_differ_in_the_middle_keep_their_own_labels():
    names = [f"{'warehouse/' * 5}{at}{'/shelf' * 9}" for at in range(3)]
    rows = [{"state": name, "action": "go", "next_state": names[at - 1], "reward": 1} for at, name in enumerate(names)]
    assert sorted(parts(surestep.solve(rows, discount=0.9, start=names[0]), r"<tr><th>(\S*?)</th><td>")) == names


def test_the_gates_page_speaks_of_the_users_columns_and_its_first_remedy_works():
    log = pd.read_csv(ROOT / "docs/examples/trips.csv").assign(cost_noise=0)
    log["done"] = log.trip != log.trip.shift(-1)
    roles = {"episode": "trip", "cost": "damage"}
    roles |= {"behavior_probability": "p_logger", "target_probability": "p_candidate"}
    question = {"limit": {"cost": 1.5}, "max_cost": 1, "horizon": 10}
    open_ended = surestep.gate(log.drop(columns="done"), column=roles, **question)
    assert open_ended.verdict == "undecided"
    assert advice(open_ended).startswith("Do not deploy the candidate yet. The log has no terminated column")

    ended = surestep.gate(log, column=roles | {"terminated": "done"}, **question)
    assert ended.verdict == "accept" and 'says nothing of "cost_noise"' in advice(ended)
    both = question | {"limit": {"damage": 1.5, "cost_noise": 1.5}}
    checked = surestep.gate(log, column=roles | {"terminated": "done"}, **both)
    assert set(checked.costs) == {"cost", "cost_noise"} and "says nothing" not in advice(checked)
    by_header = surestep.gate(log, column=roles | {"terminated": "done"}, **question | {"limit": {"damage": 1.5}})
    assert by_header.to_dict() == ended.to_dict()
    assert "The bounds on damage" in titles(ended) and "damage ≤ 1.5" in ended.to_html()
    assert parts(ended, "<p>(Sums .*?)</p>") == [
        'Sums are over an episode of up to 10 steps, without discounting. Declared: "damage" from 0 to 1 in a step.'
    ]
