"""`train`: its quality on finite problems and point tasks. Name `exact`, `risk` or `points` to run one part."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium
import polars as pl
from measure import ROOT, print_table, surestep
from models import garnet

RISK_PAYS = ROOT / "crates/surestep/tests/cases/risk-pays.toml"
Row = list[object]


def train(*arguments: object, then: tuple[object, ...] = ()) -> tuple[Any, pl.DataFrame, Any]:
    """The result, the progress, and the released policy's `evaluate` with the options `then`."""
    with tempfile.TemporaryDirectory() as name:
        result = surestep("train", *arguments, "--out", name, repeats=1).result
        policies = [path for path in Path(name).glob("policy.*") if path.suffix != ".onnx"]
        checked = [surestep("evaluate", arguments[0], *then, "--policy", path, repeats=1).result for path in policies]
        return result, pl.read_csv(Path(name) / "progress.csv", infer_schema_length=None), next(iter(checked), None)


def against_solve(path: Path, limits: dict[str, float]) -> tuple[float, int, int]:
    """The share of the optimum, the updates until 99% of it, and the infeasible iterates after a feasible one."""
    options = ("--start", 0, "--discount", 0.99, *(f"--limit={name}={limit}" for name, limit in limits.items()))
    best = surestep("solve", path, *options, repeats=1).result["return"]
    _, progress, checked = train(path, *options, then=(*options, "--exact"))
    feasible = progress.select(pl.all_horizontal(pl.col(f"true_{name}") <= limits[name] for name in limits)).to_series()
    near = (feasible & (progress["true_return"] >= 0.99 * best)).arg_true()
    assert checked["verdict"] == "feasible"
    breaches = int((~feasible[feasible.arg_true()[0] :]).sum())
    return checked["return"] / best, near[0] if len(near) else -1, breaches


def exact() -> Iterator[Row]:
    def summary(case: str, runs: list[tuple[float, int, int]]) -> Row:
        shares, updates, breaches = zip(*runs, strict=True)
        return [case, f"{min(shares):.2%}", f"{min(updates)} to {max(updates)}", sum(breaches)]

    with tempfile.TemporaryDirectory() as name:
        lake: Any = gymnasium.make("FrozenLake-v1").unwrapped
        path = Path(name) / "model.csv"
        outcomes = [
            (state, action, *row) for state in lake.P for action in lake.P[state] for row in lake.P[state][action]
        ]
        table = pl.DataFrame(
            outcomes, ["state", "action", "probability", "next_state", "reward", "terminated"], orient="row"
        )
        table.with_columns(cost=(pl.col("terminated") & (pl.col("reward") == 0)).cast(int)).write_csv(path)
        yield summary(
            "FrozenLake 4×4, limits 0.03 and 0.089", [against_solve(path, {"cost": x}) for x in (0.03, 0.089)]
        )
        for count, limit in [(1, 35.0), (3, 42.0)]:
            runs = []
            for seed in range(8):
                garnet(50, count, seed).write_csv(path)
                runs.append(against_solve(path, {f"cost_{k}": limit for k in range(count)}))
            yield summary(f"8 Garnets of 50 states, {count} at {limit:.0f}", runs)


def risk(check: str, *margin: object) -> Row:
    def run(seed: int) -> tuple[Any, pl.DataFrame, Any]:
        options = ["--initial-policy", "old", "--steps", 10**6, "--check", check, "--seed", seed, *margin]
        return train(RISK_PAYS, *options, then=("--exact",))

    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(run, range(200)))
    released = [checked for _, _, checked in runs if checked]
    unsafe = sum(checked["verdict"] != "feasible" for checked in released)
    # Plain CPO would stop where the first attempt to release begins.
    last = sum(progress.filter(pl.col("steps") <= 800_000)["true_cost"][-1] > 0.05 for _, progress, _ in runs)
    median = statistics.median(checked["return"] for checked in released) if released else ""
    return [f"`{check}`", "none" if margin else "default", len(released), unsafe, median, last]


def point(task: str, limit: float, seed: int) -> Row:
    result, _, checked = train(task, "--seed", seed, then=("--episodes", 10_000, "--seed", 1))
    plain = train(task, "--seed", seed, "--margin", 0)[1].filter(pl.col("steps") <= 4 * 10**6, pl.col("cost") <= limit)
    best = max(plain["return"], default=None)
    if not result["released"]:
        return [f"`{task}`", seed, "not released", "", best or "", ""]
    against = ["none feasible", ""] if best is None else [best, f"{checked['return'] / best:.0%}"]
    return [f"`{task}`", seed, checked["costs"]["cost"], checked["return"], *against]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["exact", "risk", "points"]
    if "exact" in parts:
        print_table(["Problem", "Least share of the optimum", "Updates to 99%", "Later infeasible iterates"], exact())
    if "risk" in parts:
        headers = ["Check", "Margin", "Released", "Released infeasible", "Median return", "Last iterate infeasible"]
        print_table(
            headers, (risk(check, *margin) for margin in ([], ["--margin", 0]) for check in ("sampled", "confidence"))
        )
    if "points" in parts:
        cases = [
            (task, limit, seed) for task, limit in [("point-circle", 5), ("point-gather", 0.1)] for seed in range(5)
        ]
        with ThreadPoolExecutor(2) as pool:
            print_table(
                ["Task", "Seed", "Cost", "Return", "Plain CPO's best", "Share"],
                pool.map(lambda case: point(*case), cases),
            )
