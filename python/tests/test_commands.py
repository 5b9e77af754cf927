import inspect
import json
import pickle
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from fractions import Fraction

import pytest

import surestep
from conftest import CASES, ROOT, program, program_json

CRITIC, TRIPS = ROOT / "docs/examples/critic.csv", ROOT / "docs/examples/trips.csv"


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        (lambda: surestep.analyze("baird", method="tdc", eta=Fraction(1, 10)), "analyze baird --method tdc --eta 0.1"),
        (lambda: surestep.analyze("rare-risk", episodes=[3, 5]), "analyze rare-risk --episodes 3,5"),
        (lambda: surestep.evaluate("rare-risk", "old", exact=True), "evaluate rare-risk --policy old --exact"),
        (lambda: surestep.solve("surrogate-gap", limit={"cost": 0.2}), "solve surrogate-gap --limit 0.2"),
        (lambda: surestep.solve("rare-risk", frontier=True), "solve rare-risk --frontier"),
        (lambda: surestep.diagnose(CRITIC, discount=0.99), f"diagnose '{CRITIC}' --discount 0.99"),
        (lambda: surestep.train("surrogate-gap", out="one", updates=9), "train surrogate-gap --out two --updates 9"),
    ],
)
def test_a_function_gives_what_its_command_prints(call, arguments):
    assert call().to_dict() == program_json(*shlex.split(arguments))


def test_a_sweep_has_a_setting_for_each_line():
    sweep = surestep.learn("collision", method=["td", "etd"], step_size=[0.01, "1/8"], runs=2, steps=1e2)
    lines = program(
        "learn", "collision", "--json", *["--method=td,etd", "--step-size=0.01,0.125", "--runs=2", "--steps=100"]
    )
    assert [setting.to_dict() for setting in sweep] == [json.loads(line) for line in lines.stdout.splitlines()]
    assert (sweep[0].lambda_, sweep[0].eta, sweep.to_dict()["beta"]) == (0, None, [None, None, 0.9, 0.9])


@pytest.mark.parametrize(
    "command", ["analyze", "verify", "evaluate", "solve", "gate", "improve", "diagnose", "learn", "train"]
)
def test_every_option_is_a_keyword(command):
    options = set(re.findall(r"^\s+--([a-z-]+)", program(command, "--help").stdout, re.MULTILINE))
    keywords = {name.rstrip("_").replace("_", "-") for name in inspect.signature(getattr(surestep, command)).parameters}
    assert len(options) > 3 and options - keywords <= {"json", "deny", "timing"}


def test_results_read_well():
    result = surestep.analyze("baird")
    assert repr(result) == program("analyze", "baird").stdout.rstrip()
    assert (result.stability.verdict, result.proposal, result.stability.step_size_limit) == ("diverges", None, None)
    assert result.stability.fixes[-1].exact.threshold == Fraction(15, 17)
    assert surestep.evaluate("rare-risk", "old", exact=True).exact.costs["cost"] == Fraction(1, 100)
    with pytest.raises(AttributeError, match="verdikt"):
        _ = result.stability.verdikt
    with pytest.raises(TypeError, match="verdict"):
        bool(result)


def test_results_survive_pickling():
    for result in (surestep.solve("surrogate-gap", exact=True), surestep.learn("collision", runs=1, steps=9)):
        copy = pickle.loads(pickle.dumps(result))
        assert (repr(copy), copy.to_dict()) == (repr(result), result.to_dict())


def test_a_float_is_its_shortest_decimal():
    assert surestep.analyze("baird", discount=0.99).stability.exact.discount == Fraction(99, 100)


@pytest.mark.parametrize("file", sorted((CASES / "bad").glob("*.toml")), ids=lambda file: file.name)
def test_errors_have_the_programs_message(file):
    with pytest.raises(surestep.InputError) as raised:
        surestep.analyze(file)
    assert str(raised.value) == program("analyze", file).stderr.rstrip()


def test_a_bad_option_is_a_value_error():
    with pytest.raises(ValueError, match="discount.*from 0 to 1"):
        surestep.analyze("baird", discount=2)
    with pytest.raises(ValueError, match="no such file"):
        surestep.analyze("--help")


def test_certificates_are_checked_from_results_dicts_and_files():
    result = surestep.analyze("baird", certificate="proof.json")
    assert {surestep.verify(it, problem="baird").verdict for it in (result, result.certificate, "proof.json")} == {
        "valid"
    }
    assert surestep.verify(result, problem="baird", discount=0.5).verdict == "invalid"
    forged = json.loads(json.dumps(result.certificate).replace('"diverges"', '"converges"'))
    assert surestep.verify(forged).verdict == "invalid"


def test_examples():
    assert "collision" in surestep.examples()
    assert surestep.examples("baird") == program("examples", "baird").stdout


def test_the_command_keeps_its_exit_codes():
    assert [program(*words).returncode for words in (["analyze", "baird"], ["analyze", "baird", "--deny"], ["x"])] == [
        0,
        1,
        2,
    ]


def test_a_long_call_lets_other_threads_run_and_hears_ctrl_c():
    def interrupt_once_it_runs():
        while not any(thread.name == "surestep learn" for thread in threading.enumerate()):
            time.sleep(0.01)
        time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_runs).start()
    with pytest.raises(KeyboardInterrupt):
        surestep.learn("collision", runs=10**6, steps=10**7)
    for thread in threading.enumerate():
        if thread.name == "surestep learn":
            thread.join()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal():
    import os
    import pty

    ours, theirs = pty.openpty()
    script = "import surestep; surestep.learn('collision', runs=10**6, steps=10**4)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=theirs) as child:
        os.close(theirs)
        shown = os.read(ours, 100)
        child.kill()
    assert shown.startswith(b"\rlearn ")
