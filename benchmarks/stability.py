"""A proved stability verdict beside python-flint's polynomial and roots, and the step sizes of sampled runs."""

import math
import tempfile
from pathlib import Path
from typing import Any

import flint
import gymnasium
import numpy as np
from measure import print_table, surestep, timed
from numpy.typing import NDArray

SUCCESSORS = 4
KINDS = ["on-policy", "off-policy", "dependent features"]


def write_problem(folder: Path, count: int, kind: str) -> tuple[NDArray[np.int64], int]:
    """Writes a problem with `count` features and twice as many states. Returns A as integers over a denominator."""
    rng, states = np.random.default_rng(count), 2 * count
    features = rng.integers(-3, 4, (states, count))
    if kind == "dependent features":
        features[:, -8:] = features[:, :8] + features[:, 8:16]
    if kind == "off-policy":
        # The target heads for a few states with large features, which the weighting hardly sees.
        features[:8] *= 8
        successors = rng.integers(0, 8, (SUCCESSORS, states))
        weights = np.concatenate([np.zeros(8, int), rng.integers(1, 10, states - 8)])
    else:
        successors = np.array([rng.permutation(states) for _ in range(SUCCESSORS)])
        weights = np.ones(states, int)
    rows = [f"{state},go,{to},1/{SUCCESSORS},{state % 3}" for state in range(states) for to in successors[:, state]]
    (folder / "transitions.csv").write_text("\n".join(["state,action,next_state,probability,reward", *rows]))
    for name, table, columns in [("features", features, range(count)), ("weights", weights, ["weight"])]:
        header = ",".join(map(str, ["state", *columns]))
        np.savetxt(folder / f"{name}.csv", np.c_[np.arange(states), table], "%d", ",", header=header, comments="")
    (folder / "problem.toml").write_text(
        'discount = 0.99\ntransitions = "transitions.csv"\n[prediction]\nbehavior = "uniform"\ntarget = "uniform"\n'
        'features = "features.csv"\nweighting = "weights.csv"\n'
    )
    difference = 100 * SUCCESSORS * features - 99 * features[successors].sum(axis=0)
    return (features.T * weights) @ difference, 100 * SUCCESSORS * int(weights.sum())


def compare(count: int, kind: str) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        numerators, denominator = write_problem(folder, count, kind)
        ours = surestep("analyze", folder / "problem.toml", "--certificate", folder / "proof.json")
        checked = surestep("verify", folder / "proof.json")
    matrix = flint.fmpz_mat(numerators.tolist())
    roots, seconds = timed(lambda: matrix.charpoly().complex_roots())
    eigenvalues = [complex(root) / denominator for root, _ in roots if not root.is_zero()]
    found, growth = ours.result["stability"], max(-z.real for z in eigenvalues)
    assert (found["evidence"], checked.result["verdict"]) == ("proved", "valid")
    if growth > 0:
        assert math.isclose(found["growth_rate"], growth, rel_tol=1e-6)
    else:
        assert math.isclose(found["step_size_limit"], min(2 * (1 / z).real for z in eigenvalues), rel_tol=1e-6)
    speedup = f"{seconds / ours.seconds:.0f}×"
    return [count, kind, found["verdict"], ours.seconds, round(ours.megabytes), checked.seconds, seconds, speedup]


def write_mixing_problem(folder: Path, states: int, count: int) -> None:
    """Writes an off-policy problem whose behaviour mixes fast: two actions, each with two random successors."""
    rng = np.random.default_rng(states)
    successors = np.array([rng.permutation(states) for _ in range(SUCCESSORS)])
    rows = [
        f"{state},{'ab'[index // 2]},{to},1/2,{state % 3}"
        for state in range(states)
        for index, to in enumerate(successors[:, state])
    ]
    (folder / "transitions.csv").write_text("\n".join(["state,action,next_state,probability,reward", *rows]))
    table = np.c_[np.arange(states), rng.integers(0, 9, (states, count)) / 16]
    header = ",".join(map(str, ["state", *range(count)]))
    np.savetxt(folder / "features.csv", table, "%g", ",", header=header, comments="")
    (folder / "problem.toml").write_text(
        'discount = 0.9\nstart = 0\ntransitions = "transitions.csv"\n[policies]\n'
        'target = { "*" = { a = 0.75, b = 0.25 } }\n'
        '[prediction]\nbehavior = "uniform"\ntarget = "target"\nfeatures = "features.csv"\n'
    )


def sampled_runs(states: int, count: int) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_mixing_problem(folder, states, count)
        usual = surestep("analyze", folder / "problem.toml", repeats=1)
        full = surestep("analyze", folder / "problem.toml", "--full", "--certificate", folder / "proof.json", repeats=1)
        checked = surestep("verify", folder / "proof.json", repeats=1)
        megabytes = (folder / "proof.json").stat().st_size / 1e6
    limit = usual.result["stability"]["sampled"]["step_size_limit"]
    proved = full.result["stability"]["sampled"]["proved_step_size"]
    assert checked.result["verdict"] == "valid"
    return [states, count, usual.seconds, full.seconds, f"{proved / limit:.0%}", megabytes, checked.seconds]


def write_taxi(folder: Path, count: int) -> None:
    """Gymnasium's rainy Taxi with random features, and two softmax policies that are saved as floats."""
    rng = np.random.default_rng(0)
    name = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
    taxi: Any = gymnasium.make(name, is_rainy=True).unwrapped
    rows = [
        f"{state},{action},{following},{chance},{reward},{ends}"
        for state, actions in taxi.P.items()
        for action, outcomes in actions.items()
        for chance, following, reward, ends in outcomes
    ]
    (folder / "taxi.csv").write_text("\n".join(["state,action,next_state,probability,reward,terminated", *rows]))
    table = np.c_[np.arange(len(taxi.P)), rng.standard_normal((len(taxi.P), count))]
    header = ",".join(map(str, ["state", *range(count)]))
    np.savetxt(folder / "features.csv", table, "%.17g", ",", header=header, comments="")
    for name in ["behavior", "target"]:
        odds = np.exp(rng.standard_normal((len(taxi.P), 6)))
        chances = np.ndenumerate(odds / odds.sum(axis=1, keepdims=True))
        lines = [f"{state},{action},{chance}" for (state, action), chance in chances]
        (folder / f"{name}.csv").write_text("\n".join(["state,action,probability", *lines]))
    start = ", ".join(f"{state} = {chance}" for state, chance in enumerate(taxi.initial_state_distrib) if chance)
    (folder / "problem.toml").write_text(
        f'discount = 0.99\nstart = {{ {start} }}\ntransitions = "taxi.csv"\n'
        '[policies]\nbehavior = "behavior.csv"\ntarget = "target.csv"\n'
        '[prediction]\nbehavior = "behavior"\ntarget = "target"\nfeatures = "features.csv"\n'
    )


def taxi(method: str) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_taxi(folder, 32)
        options = ["--method", method, "--lambda", 0.9, "--certificate", folder / "proof.json"]
        ours = surestep("analyze", folder / "problem.toml", *options)
        checked = surestep("verify", folder / "proof.json")
    found = ours.result["stability"]
    assert checked.result["verdict"] == "valid"
    return [f"`{method}`", found["verdict"], found["evidence"], ours.seconds, checked.seconds]


if __name__ == "__main__":
    flint.ctx.threads = 1
    print_table(
        ["Features", "Problem", "Verdict", "`analyze`, s", "MB", "`verify`, s", "FLINT, s", "Speed-up"],
        (compare(count, kind) for count in (128, 256) for kind in KINDS),
    )
    print()
    print_table(["Method", "Verdict", "Evidence", "`analyze`, s", "`verify`, s"], map(taxi, ["td", "etd", "tdc"]))
    print()
    print_table(
        ["States", "Features", "Limit, s", "With `--full`, s", "Share proved", "Certificate, MB", "`verify`, s"],
        [sampled_runs(1000, 32)],
    )
