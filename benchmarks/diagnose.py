"""`diagnose` on dense features beside NumPy, or with the argument `tiles` on tile codings of mountain car."""

import itertools
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import print_table, surestep, timed

ROWS, FEATURES, CHUNK, DISCOUNT = 1_000_000, 256, 4_000, 0.99


def with_numpy(path: Path) -> tuple[float, float]:
    """The least real part of A's eigenvalues, and fitted evaluation's radius. Chunks keep the doubles in cache."""
    log = np.load(path)
    features, following, roots = log["phi"], log["next_phi"], np.sqrt(log["rho"])[:, None]
    a, c = np.zeros((2, FEATURES, FEATURES))
    for rows in (slice(first, first + CHUNK) for first in range(0, ROWS, CHUNK)):
        left = roots[rows] * features[rows]
        a += left.T @ (left - DISCOUNT * roots[rows] * following[rows])
        c += left.T @ left
    return np.linalg.eigvals(a).real.min() / ROWS, np.abs(np.linalg.eigvals(np.linalg.solve(c, c - a))).max()


def compare(stretch: float) -> list[object]:
    rng = np.random.default_rng(0)
    features = np.maximum(rng.standard_normal((ROWS + 1, FEATURES), np.float32), 0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.npz"
        np.savez(path, phi=features[:-1], next_phi=stretch * features[1:], rho=rng.uniform(0.5, 1.5, ROWS))
        ours = surestep("diagnose", path, "--discount", DISCOUNT, repeats=2)
        (least, radius), seconds = timed(lambda: with_numpy(path), repeats=2)
    stability = ours.result["stability"]
    assert math.isclose(radius, ours.result["fitted"]["spectral_radius"], rel_tol=1e-8)
    assert math.isclose(max(-least, 0), stability.get("growth_rate", 0), rel_tol=1e-8)
    return [stability["verdict"], ours.seconds, round(ours.megabytes), seconds, f"{seconds / ours.seconds:.1f}×"]


def drive(rows: int, seed: int, time_limit: float) -> dict[str, np.ndarray]:
    """Episodes of mountain car from random states. The driver pushes along its velocity, or 30% at random."""
    rng = np.random.default_rng(seed)
    cars = rows // 60
    state = rng.uniform([-1.2, -0.07], [0.5, 0.07], (cars, 2))

    def choose(state: np.ndarray) -> np.ndarray:
        return np.where(rng.random(len(state)) < 0.3, rng.integers(3, size=len(state)), 2 * (state[:, 1] > 0))

    action = choose(state)
    steps: list[tuple[np.ndarray, ...]] = []
    while len(state) and len(steps) < time_limit:
        velocity = np.clip(state[:, 1] + 0.001 * (action - 1) - 0.0025 * np.cos(3 * state[:, 0]), -0.07, 0.07)
        position = np.clip(state[:, 0] + velocity, -1.2, 0.5)
        following = np.c_[position, np.where(position == -1.2, 0, velocity)]
        next_action, ends = choose(following), position == 0.5
        steps.append((state, action, following, next_action, ends))
        state, action = following[~ends], next_action[~ends]
    names = ["state", "action", "next_state", "next_action", "terminated"]
    return {name: np.concatenate(parts) for name, parts in zip(names, zip(*steps, strict=True), strict=True)}


def tiles(states: np.ndarray, tilings: int, shape: tuple[int, int]) -> np.ndarray:
    """The active tile of each tiling, with the usual offsets of 1 and 3 in the two dimensions."""
    unit = (states - [-1.2, -0.07]) / [1.7, 0.14]
    layer = np.arange(tilings)
    across, up = (
        (unit[:, [at]] * (shape[at] - 1) + layer * odd % tilings / tilings).astype(np.int16)
        for at, odd in enumerate([1, 3])
    )
    return np.asarray((layer * shape[0] + across) * shape[1] + up, np.int16)


def tile_coded(coding: tuple[int, tuple[int, int]], rows: int, target: str, seed: int = 0) -> list[object]:
    log = drive(rows, seed, 100 if target == "time limit" else math.inf)
    state, following = log.pop("state"), log.pop("next_state")
    if target == "off-policy":
        log["next_action"] = 2 * (following[:, 1] > 0)
    next_tiles = tiles(following, *coding)
    if target == "one tile twice":
        next_tiles = np.c_[next_tiles, next_tiles[:, 0]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.npz"
        np.savez(
            path, active_features=tiles(state, *coding), next_active_features=next_tiles, allow_pickle=False, **log
        )
        ours = surestep("diagnose", path, "--discount", DISCOUNT, repeats=1)
    verdicts = [ours.result[key]["verdict"] for key in ("stability", "fitted")]
    features = 3 * coding[0] * math.prod(coding[1])
    return [f"{features:,}", f"{len(state):,}", target, *verdicts, ours.seconds, round(ours.megabytes)]


if __name__ == "__main__" and sys.argv[1:] == ["tiles"]:
    CODINGS = [(8, (9, 9)), (8, (22, 31))]
    CASES = itertools.product(
        CODINGS, [100_000, 1_000_000], ["on-policy", "time limit", "off-policy", "one tile twice"]
    )
    print_table(["Features", "Rows", "Target", "TD", "Fitted", "s", "MB"], itertools.starmap(tile_coded, CASES))
elif __name__ == "__main__":
    print_table(["TD", "`diagnose`, s", "MB", "NumPy, s", "Speed-up"], map(compare, [1.0, 1.1]))
