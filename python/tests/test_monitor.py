import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from surestep import InputError, Monitor, results
from surestep._kept_file import KeptFile

ONES = np.ones(4)


def fed(monitor, values, start=0):
    for at, value in enumerate(values, start):
        monitor.check([value, 0], [value, 0], [1, -0.5], updates=100 * at)
    return monitor


def test_a_check_is_what_numpy_computes():
    random = np.random.default_rng(0)
    values, next_values, rewards = random.normal(size=(3, 256))
    terminated = random.random(256) < 0.2
    monitor = Monitor(discount=0.9)
    assert monitor.check(values, np.where(terminated, np.nan, next_values), rewards, terminated) == "quiet"
    check, bootstraps = monitor.result().history[0], 0.9 * next_values * ~terminated
    errors, both = rewards + bootstraps - values, np.r_[values, bootstraps]
    assert type(check) is results.MonitorCheck
    assert [check.smallest, check.largest, check.size] == pytest.approx([both.min(), both.max(), abs(both).max()])
    assert [check.mean_value, check.mean_td_error] == pytest.approx([values.mean(), errors.mean()])
    assert check.standard_error == pytest.approx(errors.std(ddof=1) / 16)
    assert monitor.result().possible_values == pytest.approx([10 * rewards.min(), 10 * rewards.max()])


@pytest.mark.parametrize(
    "form",
    [list, lambda it: it[:, None], lambda it: np.repeat(it, 2)[::2], lambda it: np.asmatrix(it).T]
    + [lambda it, kind=kind: it.astype(kind) for kind in ("f2", "f4", ">f8", "i1", "u8")],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_every_form_of_column_reads_alike(form):
    columns = np.array([[1.0, 2, 3], [4, 5, 6], [0, 2, 1], [0, 1, 0]])
    plain, formed = Monitor(discount=0.5), Monitor(discount=0.5)
    plain.check(*columns)
    formed.check(*map(form, columns))
    assert formed.result().to_dict() == plain.result().to_dict()


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("values", np.ones((4, 2)), "action taken"),
        ("values", [], "empty"),
        ("next_values", np.ones((4, 3)), "greedy"),
        ("next_values", np.ones(5), "length is 5"),
        ("rewards", np.ones((1, 4)), "shape"),
        ("rewards", ["1"] * 4, "not real numbers"),
        ("rewards", None, "not real numbers"),
        ("rewards", [[1], [1, 2]], "cannot be read"),
        ("terminated", [0, 0.99, 0, 0], "0 and 1"),
        ("terminated", [True], "length is 1"),
        ("discounts", 3, "between 0 and"),
        ("discounts", [0.5] * 3, "length is 3"),
        ("updates", 99, "fell"),
        ("updates", None, "every check"),
        ("updates", 100.5, "integer"),
    ],
)
def test_a_bad_batch_is_refused_by_name_and_changes_nothing(name, given, words):
    monitor = fed(Monitor(discount=0.9), [0, 0])
    before = monitor.result().to_dict()
    with pytest.raises(InputError, match=words) as caught:
        monitor.check(**{"values": ONES, "next_values": ONES, "rewards": 9 * ONES, "updates": 200, name: given})
    assert caught.value.faults[0].option == name and monitor.result().to_dict() == before


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("discount", {"discount": 1}),
        ("discount", {"discount": np.nan}),
        ("discount", {"discount": "0.9"}),
        ("horizon", {"horizon": 0}),
        ("min_reward", {"min_reward": 1, "max_reward": 0}),
        ("max_reward", {"max_reward": np.inf}),
        ("min_value", {"max_value": 1}),
    ],
)
def test_a_bad_declaration_is_refused_by_name(name, given):
    with pytest.raises(InputError) as caught:
        Monitor(**{"discount": 0.9, **given})
    assert caught.value.faults[0].option == name


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["values", "next_values", "rewards"])
def test_a_number_that_is_not_finite_is_an_alarm(name, number):
    monitor = Monitor(discount=0.9)
    assert monitor.check(**{"values": [1], "next_values": [1], "rewards": [1], name: [number]}) == "diverging"
    monitor.check(ONES, ONES, ONES)
    result = monitor.result()
    assert result.rule == "not_finite" and ("reward" in result.reason) == (name == "rewards")
    assert result.bound == pytest.approx(10) and "NaN" not in result.to_html()
    json.dumps(result.to_dict(), allow_nan=False)


def test_what_weakens_a_verdict_is_noted():
    def notes(values, reward, **declared):
        monitor = Monitor(discount=0.9, **declared)
        for value in values:
            assert monitor.check([value], [value], [reward]) == "quiet"
        return " ".join(monitor.result().notes)

    assert notes([0.1, 5], 1) == ""
    assert "range is unknown" in notes([0.1, 5], 0)
    assert "large against the rewards" in notes([0.3, 0.5], 1e-4)
    assert "beyond the declared" in notes([0, 40], 5, max_reward=1)


def test_a_rare_bonus_explains_large_values():
    late, told, declared = Monitor(discount=0.9), Monitor(discount=0.9), Monitor(discount=0.9, max_reward=100)
    told.add_rewards(100)
    assert [fed(it, [0, 50, 90]).verdict for it in (late, told, declared)] == ["diverging", "quiet", "quiet"]
    late.add_rewards([[np.nan, 100]])
    assert late.verdict == "diverging" and "may be a false one" in late.result().notes[0]


@pytest.mark.parametrize("is_clipped", [False, True])
def test_clipped_targets_keep_the_values_bounded_as_advised(is_clipped):
    monitor, weight = Monitor(discount=0.9), 0.0
    for updates in range(3_000):
        monitor.check([weight], [2 * weight], [0.1], updates=updates)
        target = 0.1 + 0.9 * 2 * weight
        weight += 0.01 * ((min(max(target, 0), 1) if is_clipped else target) - weight)
    assert weight <= 1 if is_clipped else weight > 1e6 and "clip its targets" in repr(monitor.result())


def sample():
    """What `stored/monitor-1.pickle` holds."""
    return [fed(Monitor(discount=0.9, horizon=50, max_reward=2), values) for values in ([0, 1, 2], [0, 1e6])]


@pytest.mark.parametrize(
    "copied",
    [
        lambda: pickle.loads((Path(__file__).parent / "stored/monitor-1.pickle").read_bytes()),
        lambda: pickle.loads(pickle.dumps(sample())),
        lambda: list(map(copy.copy, sample())),
    ],
)
def test_a_copy_goes_on_as_the_original(copied):
    for twin, original, alarm in zip(copied(), sample(), [400, 100], strict=True):
        result = fed(twin, [3, np.nan], start=3).result()
        assert result.history == fed(original, [3, np.nan], start=3).result().history
        assert result.alarm.updates == alarm and pickle.loads(pickle.dumps(result)).reason == result.reason


def test_no_framework_is_imported():
    script = """
import sys
class Guard:
    def find_spec(self, name, *_):
        assert name not in ("torch", "jax", "stable_baselines3"), name
sys.meta_path.insert(0, Guard())
import surestep
surestep.Monitor(discount=0.9).check([1], [1], [1])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_kept_file_is_whole_and_never_replaces_another_runs():
    def fail(file):
        file.write(b"half")
        raise OSError("the disk is full")

    ours, theirs = (KeptFile("runs/model", "checkpoint", ".zip") for _ in range(2))
    for content in (b"first", b"second"):
        ours.write(lambda file, content=content: file.write(content))
    with pytest.raises(OSError, match="full"):
        ours.write(fail)
    for intrude in (lambda: theirs.write(lambda file: file.write(b"theirs")), lambda: KeptFile(ours.path, "it", "")):
        with pytest.raises(InputError, match="not from this run"):
            intrude()
    assert [(file.name, file.read_bytes()) for file in Path("runs").iterdir()] == [("model.zip", b"second")]
    ours.path.write_bytes(b"someone else's")
    with pytest.raises(InputError, match="not from this run"):
        ours.write(lambda file: file.write(b"third"))
