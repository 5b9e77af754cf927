"""The keywords come from the library's declarations, each does something, and no message speaks of flags."""

import inspect
import os
import pickle
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surestep
from conftest import CASES, ROOT
from surestep._signatures import declared

COMMANDS = ["analyze", "verify", "evaluate", "solve", "gate", "improve", "diagnose", "learn", "train"]
TYPES = ROOT / "python/surestep/_keywords.py"
HEAD = '''"""Keywords for type checkers. `UPDATE_DOCS=1 ./test` writes this from their declarations."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from ._options import ByCost, Chance, Number, Path
'''
# Python lets these be more than the command line does.
WIDER = {"cost": "Any", ("train", "max_cost"): "ByCost"}


def typed_dict(name, command, headings=None):
    def field(keyword):
        annotation = WIDER.get((command, keyword["name"]), WIDER.get(keyword["name"], keyword["annotation"]))
        line = f"    {keyword['name']}: {annotation}{'' if annotation in ('Any', 'bool') else ' | None'}"
        return line + ("  # noqa: E501  # fmt: skip\n" if len(line) > 120 else "\n")

    return f"\n\nclass {name}(TypedDict, total=False):\n" + "".join(map(field, declared(command, headings)))


def test_the_types_of_the_keywords_are_those_declared():
    text = HEAD + "".join(typed_dict(command.title(), command) for command in COMMANDS)
    text += typed_dict("StreamingGate", "gate", ["Question", "Logger"]) + typed_dict("Question", "gate", ["Question"])
    if os.environ.get("UPDATE_DOCS"):
        TYPES.write_text(text)
    assert TYPES.read_text() == text


def test_a_signature_shows_the_defaults_and_refuses_other_names():
    parameters = inspect.signature(surestep.gate).parameters
    assert [parameters[name].default for name in ("confidence", "on_policy", "horizon")] == [0.95, False, None]
    assert "max_cost: The greatest cost" in surestep.gate.__doc__
    with pytest.raises(TypeError, match="max_costs"):
        surestep.gate("log.csv", max_costs=1)
    with pytest.raises(TypeError, match="column"):
        surestep.Gate(limit=1, max_cost=1, horizon=1, column={})


def log(steps=2):
    random = np.random.default_rng(0)
    columns = {"episode": np.arange(400) // steps, "cost": random.random(400) / 4, "reward": random.random(400)}
    return pd.DataFrame(columns | {"behavior_probability": 0.5, "target_probability": 0.5, "harm": 0.1})


def loop(**more):
    """Two states in a loop, with something to analyze and to learn."""
    rows = {"state": [0, 1], "action": [0, 0], "next_state": [1, 0], "reward": [1, 0], "cost": [1, 0], "gain": [5, 5]}
    prediction = {"behavior": "uniform", "target": "uniform", "features": [[1], [2]]}
    proposal = {"old": "uniform", "new": "uniform"}
    keys = {"transitions": rows, "limits": {"cost": 9}, "prediction": prediction, "proposal": proposal}
    return {"discount": 0.5, "start": 0, **keys, **more}


DRN = str(CASES.parent / "models/doubles.drn")
FEATURES = {"phi_0": [1, 1, 2] * 9, "next_phi_0": [0, 3, 1, 1, 0, 1, 1, 1, 1] * 3, "x": [0, 1, 0] * 9}
ONE_STEP = {"on": [log(1)], "horizon": 1, "limit": 0.5}
PUMPS = pd.read_csv(ROOT / "docs/examples/pumps.csv").assign(gain=0.5)
OF_PUMPS = {"on": [PUMPS], "limit": 5, "max_cost": 1, "discount": 0.9, "horizon": None}
RUNNING = dict.fromkeys(["good", "worn", "frail"], "run")
USUAL = {
    "improve": OF_PUMPS | {"max_reward": 1},
    "analyze": {"on": [loop()], "method": "tdc", "step_size": 0.01},
    "verify": {"on": [surestep.analyze(loop())], "problem": loop()},
    "evaluate": {"on": [loop(), "uniform"]},
    "solve": {"on": [loop()]},
    "gate": {"on": [log()], "limit": 1, "max_cost": 1, "horizon": 2},
    "diagnose": {"on": [FEATURES], "discount": 0.9},
    "learn": {"on": [loop()], "method": ["etd", "tdc"], "step_size": 0.01, "runs": 2, "steps": 50},
    "train": {"on": [loop()], "updates": 2},
}
# For each keyword: a value, a word of what it must change, and any other keywords that it needs.
OF_A_PROBLEM = {
    "discount": (0.25, None),
    "limit": (8, None),
    "start": (1, None),
    "column": ({"reward": "gain"}, None),
    "ignore": ("reward", None),
    "reward": ("gain", "error"),
    "cost": ("fuel", "error"),
}
OF_A_QUESTION = {
    "maximize": ("cost", None, {"start": 0, "column": {"reward": "gain"}}),
    "minimize": ("cost", None),
    "until": (1, None),
    "horizon": (1, None),
    "average": (True, "error"),
    "floor": ({"reward": 1}, None),
    "chance": ((1, 0.5), "error"),
    "must_end": (True, "error"),
}
OF_ICE = {"start": "shore", "discount": 1, "minimize": "cost", "until": "goal"}
ICE = {"on": [str(CASES / "planning/ice.csv")], **OF_ICE}
EFFECTS = {
    "analyze": {
        "method": ("td", "stability"),
        "lambda_": (0.5, "stability"),
        "eta": (2, "stability"),
        "epsilon": (0.5, "control", {"on": ["baird-control"], "method": "expected-sarsa"}),
        "ridge": (1, "control", {"on": ["baird-control"], "method": "q-learning"}),
        "sampling": ("independent", "stability"),
        "step_size": (5, "stability"),
        "steps": (3, "stability"),
        "trial_steps": (20, "stability", {"on": ["w-to-2w"], "method": "td", "trial_steps": 10}),
        "episodes": ([7], "proposal"),
        "full": (True, "stability", {"on": "wide"}),
        "seed": (1, "stability", {"on": ["collision"], "method": "td"}),
        "certificate": ("proof.json", "files"),
    },
    "verify": {
        **OF_A_QUESTION,
        "maximize": ("cost", "verdict"),
        "average": (True, "verdict"),
        "chance": ((1, 0.5), "verdict"),
        "may_not_end": (
            True,
            "verdict",
            ICE | {"on": [surestep.solve(*ICE["on"], exact=True, **OF_ICE)], "problem": ICE["on"][0]},
        ),
        "problem": ("baird", "verdict"),
        "seed": (1, "verdict", {"on": [surestep.analyze("collision")], "problem": "collision"}),
    },
    "evaluate": {
        **OF_A_QUESTION,
        "may_not_end": (True, "error", ICE | {"on": [*ICE["on"], "uniform"], "must_end": True}),
        "exact": (True, "evidence"),
        "values": ("values.csv", "files"),
        "certificate": ("proof.json", "files"),
        "episodes": (5, "episodes", {"on": "network", "episodes": 4}),
        "seed": (1, "return", {"on": "network", "episodes": 4}),
    },
    "solve": {
        **OF_A_QUESTION,
        "may_not_end": (True, "objective", ICE),
        "values": ("values.csv", "files"),
        "exact": (True, "evidence"),
        "policy_out": ("policy.csv", "files"),
        "certificate": ("proof.json", "files"),
        "timing": (True, "warnings"),
        "tolerance": (1e-30, "evidence"),
        "frontier": (True, "frontier"),
        "points": (3, "frontier", {"on": ["surrogate-gap"], "frontier": True}),
        "reward": ("fuel", "return", {"on": [DRN], "discount": 0.9, "reward": "gain"}),
        "cost": (["fuel"], "costs", {"on": [DRN], "discount": 0.9, "reward": "gain"}),
    },
    "gate": {
        "limit": (0.1, "verdict"),
        "max_cost": (2, "costs"),
        "min_cost": (-1, "costs"),
        "horizon": (3, "cut_off_episodes"),
        "discount": (0.5, "costs"),
        "confidence": (0.9, "costs"),
        "candidates": (5, "costs"),
        "chance": ((0.4, 0.5), "chances"),
        "min_return": (0.1, "return", {"max_reward": 1}),
        "min_reward": (-1, "return", {"min_return": 0.1, "max_reward": 1}),
        "max_reward": (2, "return", {"min_return": 0.1, "max_reward": 1}),
        "max_episode_cost": (1.5, "costs"),
        "improve": ({"cost": 0.1}, "improvements"),
        "max_episode_reward": (1.99, "return", {"min_return": 0.1, "max_reward": 2}),
        "max_total_cost": (0.5, "costs"),
        "max_total_reward": (2, "return", {"min_return": 0.1, "max_reward": 2}),
        "on_policy": (True, "assumptions"),
        "max_weight": (3, "costs", {**ONE_STEP, "max_weight": 2, "full_support": True}),
        "full_support": (False, "error", {**ONE_STEP, "max_weight": 2, "full_support": True}),
        "episode_ids": ("per-file", "episodes", {"on": [log()[:3], log()[3:]], "episode_ids": "shared"}),
        "distinct_logs": (False, "error", {"on": [log(), log()], "distinct_logs": True}),
        "open_episodes": (8, "error", {"on": [log().sort_values("cost")]}),
        "last": (50, "episodes"),
        "by": ("harm", "segments"),
        "state": ("gate.state", "files", {"on": [str(ROOT / "docs/examples/days")], "horizon": 1, "on_policy": True}),
        "column": ({"cost": "harm"}, "costs"),
        "ignore": ("cost", "error"),
        "policy": (RUNNING | {"frail": "service"}, "costs", OF_PUMPS | {"policy": RUNNING}),
        "start": ("frail", "costs", OF_PUMPS | {"policy": RUNNING}),
    },
    "improve": {
        "limit": (-1, "released"),
        "max_cost": (2, "costs"),
        "min_cost": (-1, "costs"),
        "max_reward": (2, "return"),
        "min_reward": (-1, "return"),
        "min_return": (9.9, "released"),
        "horizon": (5, "return"),
        "discount": (0.5, "return"),
        "confidence": (0.5, "return"),
        "candidates": (50, "return"),
        "max_total_cost": (1, "costs"),
        "max_total_reward": (3, "error"),
        "states": (3, "knows_all_states"),
        "start": ("frail", "return"),
        "episode_ids": ("per-file", "episodes", {"on": [PUMPS[:3], PUMPS[3:]], "episode_ids": "shared"}),
        "distinct_logs": (
            False,
            "error",
            {"on": [PUMPS, PUMPS.copy()], "distinct_logs": True, "episode_ids": "per-file"},
        ),
        "column": ({"reward": "gain"}, "return"),
        "ignore": ("cost", "error"),
        "policy_out": ("policy.csv", "files"),
    },
    "diagnose": {
        "step_size": (50, "stability"),
        "resamples": (7, "resamples"),
        "seed": (1, "stability"),
        "column": ({"reward": "x"}, "lstd"),
        "ignore": ("phi_0", "error"),
    },
    "learn": {
        "method": ("td", "method"),
        "step_size": (0.02, "mean_error"),
        "lambda_": (0.5, "mean_error"),
        "eta": (9, "mean_error"),
        "beta": (0.1, "mean_error"),
        "epsilon": (0.5, "mean_error", {"on": ["baird-control"], "method": "sarsa"}),
        "ridge": (0.5, "mean_error", {"on": ["baird-control"], "method": None}),
        "target_every": (5, "mean_error", {"on": ["baird-control"], "method": "fitted-q"}),
        "runs": (3, "runs"),
        "steps": (60, "mean_error"),
        "sampling": ("independent", "mean_error", {"method": "td"}),
        "every": (25, "files", {"curves": "curves.csv"}),
        "seed": (1, "mean_error", {"on": ["boyan"]}),
        "curves": ("curves.csv", "files"),
        # Neither bears on a prediction, but each is checked.
        "limit": ({"fuel": 1}, "error"),
        "start": (7, "error"),
    },
    "train": {
        "check": ("surrogate", "check"),
        "steps": (5_000, "settings"),
        "updates": (1, "settings"),
        "batch": (77, "settings"),
        "initial_policy": ("old", "released", {"on": ["surrogate-gap"], "updates": 0}),
        "confidence": (0.9, "settings"),
        "margin": (0.5, "settings"),
        "horizon": (5, "horizon", {"steps": 2_000}),
        "max_cost": (3, "settings"),
        "kl_radius": (0.5, "settings"),
        "hidden": ([3], "settings"),
        "critic_passes": (1, "settings"),
        "seed": (1, "settings"),
        "seeds": ([1, 2], "seeds", {"check": "sampled", "steps": 2_000}),
        "chance": ((5, 0.5), "settings", {"check": "sampled", "steps": 2_000}),
        "deterministic": (True, "deterministic"),
        "resume": (True, "error"),
    },
}


def outcome(command, keywords):
    """All that a call gives, run in a folder of its own."""
    sources = keywords.pop("on")
    if sources == "network":
        sources = ["point-circle", str(CASES.parent / "stored/run-1/policy.safetensors")]
    elif sources == "wide":
        sources = [wide_problem()]
    os.chdir(tempfile.mkdtemp(dir="."))
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = getattr(surestep, command)(*sources, **keywords, **({"out": "run"} if command == "train" else {}))
        found = result.to_dict() | {"warnings": len(caught), "words": repr(result)}
        found["files"] = {file.name: file.read_bytes() for file in Path().iterdir() if file.is_file()}
        return found | {"settings": [file.read_text() for file in Path().glob("run/settings.json")]}
    except surestep.InputError as error:
        return {"error": str(error), "words": str(error)}
    finally:
        os.chdir("..")


def wide_problem():
    """Too many features for side results by default."""
    size = 70
    rows = {"state": range(size), "action": [0] * size, "next_state": [0] * size}
    prediction = {"behavior": "uniform", "target": "uniform", "features": np.eye(size), "weighting": "uniform"}
    return {"discount": 0.5, "transitions": rows, "prediction": prediction}


@pytest.mark.parametrize(
    ("command", "name"), [(command, it["name"]) for command in COMMANDS for it in declared(command)], ids=str
)
def test_each_keyword_changes_what_it_should(command, name):
    everywhere = {"report": ("page.html", "files"), "threads": (0, "error")}
    value, changed, *needed = (everywhere | OF_A_PROBLEM | EFFECTS[command])[name]
    usual = USUAL[command] | (needed[0] if needed else {})
    before, after = outcome(command, dict(usual)), outcome(command, usual | {name: value})
    assert "error" not in before, before
    assert (before != after) if changed is None else (before.get(changed) != after.get(changed)), after
    assert changed in (None, "error") or "error" not in after
    assert not re.search(r"(?<!\w)--[a-z]", after["words"])


def test_an_error_is_data_and_speaks_of_keywords():
    frame = pd.DataFrame({"cost": [0, 2], "Is Done": [True, True]})
    question = {"limit": 1, "max_cost": 1, "horizon": 1, "on_policy": True}
    with pytest.raises(surestep.InputError) as caught:
        surestep.gate(frame, **question)
    (fault,) = pickle.loads(pickle.dumps(caught.value)).faults
    assert (fault.kind, fault.file, fault.column) == ("column", "<log>", "Is Done")
    assert 'column={"terminated": "Is Done"}' in fault.help and 'ignore="Is Done"' in str(caught.value)

    with pytest.raises(surestep.InputError) as caught:
        surestep.gate(frame, column={"terminated": "Is Done"}, **question)
    assert (caught.value.faults[0].kind, caught.value.faults[0].row) == ("content", 2)
    assert "with min_cost and max_cost" in str(caught.value)

    with pytest.raises(surestep.InputError) as caught:
        surestep.learn("baird", lambda_=2, runs=0)
    assert [(fault.kind, fault.option) for fault in caught.value.faults] == [("option", "lambda_"), ("option", "runs")]

    with pytest.raises(surestep.InputError, match='"--exact" is not a state') as caught:
        surestep.solve(loop(start="--exact"))
    assert caught.value.faults[0].file == "problem['start']"
