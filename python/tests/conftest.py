import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

try:
    import psutil
except ModuleNotFoundError:
    # The environment of test_sb3.py, which starts no worker, needs none.
    psutil = None

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "crates/surestep/tests/cases"

# A job that a shell starts in the background ignores Ctrl-C, and the tests that press it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def program(*arguments):
    return subprocess.run([sys.executable, "-m", "surestep", *map(str, arguments)], capture_output=True, text=True)


def program_json(*arguments):
    return json.loads(program(*arguments, "--json").stdout)


@pytest.fixture(autouse=True)
def own_folder_and_no_worker_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Starting a worker is most of a small call. The tests of several ask for them.
    monkeypatch.setattr("surestep._simulator._cores", lambda: 1)
    yield
    assert psutil is None or not psutil.Process().children(recursive=True)
