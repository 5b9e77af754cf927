"""`diagnose` on a million rows of 256 features, beside NumPy forming the same matrices and their eigenvalues."""

import math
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


if __name__ == "__main__":
    print_table(["TD", "`diagnose`, s", "MB", "NumPy, s", "Speed-up"], map(compare, [1.0, 1.1]))
