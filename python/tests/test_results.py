import json
import pickle
import re
from fractions import Fraction
from typing import get_type_hints

import pytest

import surestep
from conftest import ROOT, program_json
from surestep import results
from surestep._values import Named, Record

CRITIC = ROOT / "docs/examples/critic.csv"
LOG = {"episode": list(range(50)), "cost": [0] * 50, "reward": [1] * 50}
QUESTION = {"limit": 0.5, "max_cost": 1, "horizon": 1, "on_policy": True}


def records_in(value):
    if isinstance(value, Record):
        yield value
    if isinstance(value, Named | list | results.Sweep):
        for item in value.values() if isinstance(value, Named) else value:
            yield from records_in(item)


@pytest.mark.parametrize(
    "call",
    [
        lambda: surestep.analyze("baird", step_size=0.01, steps=2),
        lambda: surestep.analyze("baird", method="tdc"),
        lambda: surestep.analyze("surrogate-gap", episodes=[3]),
        lambda: surestep.verify(surestep.analyze("w-to-2w")),
        lambda: surestep.evaluate("rare-risk", "old", exact=True),
        lambda: surestep.solve("surrogate-gap", frontier=True),
        lambda: surestep.solve("surrogate-gap", limit=-1, exact=True),
        lambda: surestep.gate(LOG, **QUESTION, chance=(0.5, 0.3), min_return=0.1, max_reward=1),
        lambda: surestep.diagnose(CRITIC, discount=0.99),
        lambda: surestep.learn("collision", method=["lstd", "etd"], runs=1, steps=9),
        lambda: surestep.train("surrogate-gap", out="run", updates=9),
    ],
)
def test_every_key_is_declared_and_is_none_only_where_its_type_says_so(call):
    records = list(records_in(call()))
    assert records
    for record in records:
        hints = {name: hint for name, hint in get_type_hints(type(record)).items() if not name.startswith("_")}
        assert set(record) <= {name.rstrip("_") for name in hints} and set(hints) <= set(dir(record))
        for name, hint in hints.items():
            assert getattr(record, name) is not None or re.search("None|Optional", str(hint)), name


def test_a_documented_key_that_does_not_apply_is_none():
    best = surestep.solve("surrogate-gap")
    assert (best.conflict_weights, best.least_weighted_cost, best.frontier_cost, best.seed) == (None,) * 4
    bounds = surestep.gate(LOG, **QUESTION).costs.cost
    assert (bounds.limit, bounds.floor, bounds.threshold) == (0.5, None, None)


def test_commands_share_their_classes():
    diagnosis = surestep.diagnose(CRITIC, discount=0.99)
    assert type(diagnosis.stability) is results.Stability and diagnosis.stability.fixes is None
    assert type(diagnosis.fixes[0]) is results.Fix and diagnosis.fixes[0].lambda_ is None
    cost = surestep.train("surrogate-gap", out="run", updates=9).costs.cost
    assert type(cost) is results.Bounds and (cost.lower, cost.verdict) == (None, None)


def test_exact_values_are_fractions_at_every_depth():
    point = surestep.analyze("random-walk").stability.fixed_point
    assert [float(weight) for weight in point.exact.weights] == point.weights
    assert all(type(weight) is Fraction for weight in point.exact.weights)


def test_notes_name_keywords_in_python_and_flags_on_the_command_line():
    result = surestep.train("point-circle", out="one", steps=1)
    printed = program_json("train", "point-circle", "--out", "two", "--steps", "1")
    assert "Add --resume with more --steps" in printed["notes"][-1]
    assert "Add resume=True with more steps" in result.notes[-1]
    assert "--" not in json.dumps([result.to_dict(), pickle.loads(pickle.dumps(result)).notes])
