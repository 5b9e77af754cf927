"""`learn` on Collision: its speed beside numba and JAX, and the whole published grid. Name `speed` or `grid`."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
from measure import print_table, surestep, timed
from numpy.typing import NDArray

Array = NDArray[np.float64]
STEPS, GAMMA = 20_000, 0.9
MU = np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35
VALUES = GAMMA ** np.arange(7, -1, -1.0)
LAMBDAS = [0, 0.1, 0.2, 0.3, 0.5, 0.9, 1, *(1 - 2.0**-k for k in range(2, 7))]
GRID = ["--step-size", "2^-18..2^0", "--lambda", ",".join(map(str, LAMBDAS)), "--steps", STEPS]
PUBLISHED = {"vtrace": 0.16, "tree-backup": 0.16, "abtd": 0.16}


def trajectory(rng: np.random.Generator) -> tuple[Array, ...]:
    """The features, and each step's x, γx′, reward, ratio, and whether its episode goes on from the last step."""
    features = np.array([rng.permutation([1.0, 1, 1, 0, 0, 0]) for _ in range(8)] + [np.zeros(6)])
    rows, state = [], 8
    for _ in range(STEPS):
        goes_on, state = state < 8, state if state < 8 else int(rng.integers(4))
        forward = state < 4 or rng.random() < 0.5
        rows.append((state, state + 1 if forward else 8, forward and state == 7, forward * (1 + (state >= 4)), goes_on))
        state = rows[-1][1]
    at, to, reward, rho, carried = np.array(rows, float).T.copy()
    return features[:8], features[at.astype(int)], GAMMA * features[to.astype(int)], reward, rho, carried


@numba.njit(fastmath={"contract", "reassoc", "nsz", "arcp"}, error_model="numpy")  # type: ignore[untyped-decorator]
def numba_tdc(data: tuple[Array, ...], alpha: Array, second: Array, lam: Array) -> Array:
    """The settings run side by side in the innermost loop, whose loops over six features are unrolled."""
    features, xs, nexts, rewards, rhos, carried = data
    count = len(alpha)
    state, total = np.zeros((18, 256)), np.zeros(256)
    for t in range(STEPS):
        x, following, reward, rho, fade = xs[t], nexts[t], rewards[t], rhos[t], GAMMA * carried[t]
        for k in range(256):
            delta, xh, zh = reward, 0.0, 0.0
            for i in range(6):
                delta += (following[i] - x[i]) * state[i, k]
                state[12 + i, k] = rho * (fade * lam[k] * state[12 + i, k] + x[i])
                xh += x[i] * state[6 + i, k]
                zh += state[12 + i, k] * state[6 + i, k]
            for i in range(6):
                state[i, k] += alpha[k] * (delta * state[12 + i, k] - (1 - lam[k]) * zh * following[i])
                state[6 + i, k] += second[k] * (delta * state[12 + i, k] - xh * x[i])
        for k in range(256):
            squares = 0.0
            for s in range(8):
                miss = -VALUES[s]
                for i in range(6):
                    miss += features[s, i] * state[i, k]
                squares += MU[s] * miss * miss
            total[k] += np.sqrt(squares)
    return total[:count] / STEPS


@numba.njit(fastmath={"contract", "reassoc", "nsz", "arcp"}, error_model="numpy")  # type: ignore[untyped-decorator]
def numba_td(data: tuple[Array, ...], alpha: Array, lam: Array) -> Array:
    """The same for TD(λ), with its settings padded to whole vectors."""
    features, xs, nexts, rewards, rhos, carried = data
    count = len(alpha)
    state, total = np.zeros((14, 80)), np.zeros(80)
    state[12, :count], state[13, :count] = alpha, lam
    for t in range(STEPS):
        x, following, reward, rho, fade = xs[t], nexts[t], rewards[t], rhos[t], GAMMA * carried[t]
        for k in range(80):
            delta = reward
            for i in range(6):
                delta += (following[i] - x[i]) * state[i, k]
                state[6 + i, k] = rho * (fade * state[13, k] * state[6 + i, k] + x[i])
            for i in range(6):
                state[i, k] += state[12, k] * delta * state[6 + i, k]
        for k in range(80):
            squares = 0.0
            for s in range(8):
                miss = -VALUES[s]
                for i in range(6):
                    miss += features[s, i] * state[i, k]
                squares += MU[s] * miss * miss
            total[k] += np.sqrt(squares)
    return total[:count] / STEPS


def jax_tdc(data: tuple[Array, ...], alpha: Any, second: Any, lam: Any) -> Any:
    def step(state: Any, row: Any) -> Any:
        (w, h, z), (x, following, reward, rho, carried) = state, row
        delta, z = reward + (following - x) @ w, rho * (GAMMA * carried * lam * z + x)
        w, h = w + alpha * (delta * z - (1 - lam) * (z @ h) * following), h + second * (delta * z - (x @ h) * x)
        return (w, h, z), jnp.sqrt(MU @ (data[0] @ w - VALUES) ** 2)

    return jax.lax.scan(step, (jnp.zeros(6),) * 3, data[1:])[1].mean()


def speed() -> Iterator[list[object]]:
    jax.config.update("jax_enable_x64", True)
    lams, etas, alphas = (
        axis.ravel()
        for axis in np.meshgrid(LAMBDAS[:4], 2.0 ** np.arange(-2, 2), 2.0 ** np.arange(-18, -2), indexing="ij")
    )
    data, settings = trajectory(np.random.default_rng(0)), (alphas, etas * alphas, lams)
    mapped = jax.jit(jax.vmap(jax_tdc, (None, 0, 0, 0)))
    by_numba, numba_seconds = timed(lambda: numba_tdc(data, *settings), repeats=20)
    by_jax, jax_seconds = timed(lambda: np.array(mapped(data, *settings)), repeats=4)
    assert np.allclose(by_numba[alphas < 0.01], by_jax[alphas < 0.01])
    with tempfile.TemporaryDirectory() as folder:
        grid = ["--step-size", "2^-18..2^-3", "--eta", "2^-2..2^1", "--lambda", "0,0.1,0.2,0.3", "--steps", STEPS]
        ours = surestep(
            "learn", "collision", "--method", "tdc", *grid, "--runs", 100, "--curves", Path(folder) / "c.csv"
        )
    assert abs(ours.result["mean_error"] - by_numba[0]) < 0.01
    rates = [256 * STEPS / seconds / 1e6 for seconds in (ours.seconds / 100, numba_seconds, jax_seconds)]
    for name, rate in zip(["surestep", "numba", "JAX"], rates, strict=True):
        yield [name, round(rate), f"{rates[0] / rate:.1f}×"]


def td_speed() -> Iterator[list[object]]:
    lams, alphas = (axis.ravel() for axis in np.meshgrid([0, 0.5, 0.9, 1], 2.0 ** np.arange(-18, 1), indexing="ij"))
    data = trajectory(np.random.default_rng(0))
    by_numba, seconds = timed(lambda: numba_td(data, alphas, lams), repeats=50)
    grid = ["--step-size", "2^-18..2^0", "--lambda", "0,0.5,0.9,1", "--steps", STEPS]
    ours = surestep("learn", "collision", "--method", "td", *grid, "--runs", 500)
    assert len(ours.results) == len(alphas) and abs(ours.result["mean_error"] - by_numba[0]) < 0.01
    rates = [len(alphas) * STEPS / time / 1e6 for time in (ours.seconds / 500, seconds)]
    for name, rate in zip(["surestep", "numba"], rates, strict=True):
        yield [name, round(rate), f"{rates[0] / rate:.1f}×"]


def whole_grid() -> Iterator[list[object]]:
    sweeps = [
        ["--method", "td,tdrc,etd,vtrace,tree-backup,abtd"],
        ["--method", "tdc,gtd2,htd,proximal-gtd2", "--eta", "2^-6..2^8"],
        ["--method", "etd", "--beta", "0,0.2,0.4,0.6,0.8,1"],
    ]
    runs = [surestep("learn", "collision", *sweep, *GRID, "--runs", 50, threads=2, repeats=1) for sweep in sweeps]
    for run in runs:
        for method in dict.fromkeys(result["method"] for result in run.results):
            results = [result for result in run.results if result["method"] == method]
            best = min(float(result["mean_error"]) for result in results)
            at_zero = min(float(result["mean_error"]) for result in results if result["lambda"] == 0)
            yield [f"`{method}`" + (" over β" if run is runs[2] else ""), best, PUBLISHED.get(method, 0.1), at_zero]
    settings = sum(len(run.results) for run in runs)
    print(f"\n{settings} settings, {settings * 50 * STEPS:.3g} updates, {sum(run.seconds for run in runs):.0f} s")


if __name__ == "__main__":
    if sys.argv[1:] != ["grid"]:
        print_table(["TD(λ) with its error", "Million updates a second", "Our speed-up"], td_speed())
        print_table(["TDC(λ) with its error", "Million updates a second", "Our speed-up"], speed())
    if sys.argv[1:] != ["speed"]:
        print_table(["Method", "Best mean error", "Published", "Best at λ = 0"], whole_grid())
