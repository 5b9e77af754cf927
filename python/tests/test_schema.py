import json
import sys

import jsonschema
import pytest

import surestep
from conftest import CASES, program

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

GOOD = [surestep.examples(name) for name in surestep.examples()] + [file.read_text() for file in CASES.glob("*.toml")]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(program("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_every_good_problem_fits_the_schema(validator):
    assert (
        len(GOOD) > 15
        and [error.message for text in GOOD for error in validator.iter_errors(tomllib.loads(text))] == []
    )


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("baird", "discount", "discont"),
        ("baird", "0.99", "1.5"),
        ("baird", "next_state", "next"),
        ("baird", "initial_weights", "weights"),
        ("baird", '"uniform"', '"even"'),
        ("baird", '"1/6"', "-0.5"),
        ("baird", 'target = "target"', ""),
        ("rare-risk", "cost = 1", "costs = 1"),
        ("rare-risk", "kl_radius = 4", "kl_radius = -4"),
        ("collision", "active", "on"),
    ],
)
def test_the_schema_and_the_reader_refuse_the_same_mistakes(validator, name, right, wrong):
    problem = tomllib.loads(surestep.examples(name).replace(right, wrong))
    assert not validator.is_valid(problem)
    with pytest.raises(surestep.InputError):
        surestep.analyze(problem)


def test_the_keys_of_a_question_fit_the_schema(validator):
    problem = {"transitions": str(CASES / "planning/ice.csv"), "start": "shore"}
    question = {"horizon": 3, "minimize": "cost", "until": ["goal"], "floor": {"reward": 0.5}, "must_end": False}
    for chance in ({"cost": [0, 0.3]}, "0:0.3"):
        assert validator.is_valid(problem | question | {"chance": chance})
        assert surestep.solve(problem | question | {"chance": chance}).verdict == "optimal"
    for wrong in ({"horizon": 0}, {"chance": [0, 2]}, {"chance": 0.3}, {"floor": 1}, {"must_end": "perhaps"}):
        assert not validator.is_valid(problem | question | wrong)
        with pytest.raises(surestep.InputError):
            surestep.solve(problem | question | wrong)
