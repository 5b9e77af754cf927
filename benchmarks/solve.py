"""`solve` beside Storm, QuantEcon and mdpsolver. Name `limits`, `free`, `exact`, `scale` or `ring` for one part."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import mdpsolver
import numpy as np
import quantecon
import scipy.sparse
import stormpy
from measure import Run, polars_reading, print_table, surestep, timed
from models import ACTIONS, DISCOUNT, Model, garnet, grid, ring

TOLERANCE = 1e-6
Row = list[object]


def ours(path: Path, *options: object, threads: int = 1, repeats: int = 3) -> Run:
    arguments = ["solve", path, "--start", 0, "--discount", DISCOUNT, "--timing", *options]
    return surestep(*arguments, threads=threads, repeats=repeats)


def solve_time(run: Run) -> float:
    return float(run.remarks.split()[2])


def halfway_limit(path: Path) -> float:
    """Between the costs of the best-reward and the least-cost policy."""
    free = ours(path, repeats=1).result["costs"]["cost_0"]
    return round(float(free + ours(path, "--limit=-1", repeats=1).result["least_costs"]["cost_0"]) / 2, 6)


def storm(model: Any, formula: str, environment: Any = None) -> tuple[Any, float]:
    question = stormpy.parse_properties(formula)[0]
    result, seconds = timed(
        lambda: stormpy.model_checking(model, question, only_initial_states=True, environment=environment)
    )
    return result.get_value(0), seconds


def row(case: str, run: Run, truth: float, peer: str, value: float, seconds: float) -> Row:
    assert run.result["verdict"] == "optimal" and abs(value - truth) < 1e-3
    errors = [f"{abs(found - truth):.0e}" for found in (run.result["return"], value)]
    speedups = [f"{seconds / time:.1f}×" for time in (solve_time(run), run.seconds)]
    return [case, solve_time(run), errors[0], peer, seconds, errors[1], *speedups]


def with_a_limit(folder: Path) -> Iterator[Row]:
    for case, model in [("Garnet 10⁴", garnet(10**4, 1)), ("Grid 100²", grid(100, 1)), ("Grid 300²", grid(300, 1))]:
        model.write_csv(path := folder / "model.csv")
        model.write_drn(folder / "model.drn")
        limit, loaded = halfway_limit(path), stormpy.build_model_from_drn(folder / "model.drn")
        truth = ours(path, "--limit", limit, "--tolerance", 1e-8, repeats=1).result["return"]
        environment = stormpy.Environment()
        environment.modelchecker().multi().precision = stormpy.Rational(TOLERANCE)
        value, seconds = storm(loaded, f'multi(R{{"reward"}}max=? [C], R{{"cost_0"}}<={limit} [C])', environment)
        # Storm's own export, with its ten digits, must give the same optimum.
        stormpy.io.export_to_drn(loaded, folder / "exported.drn")
        again = surestep(
            "solve", folder / "exported.drn", "--discount", 1, "--cost", "cost_0", "--limit", limit, repeats=1
        )
        assert abs(again.result["return"] - truth) < 1e-5
        yield row(f"{case}, one limit", ours(path, "--limit", limit), truth, "Storm", value, seconds)


def free_peers(model: Model, folder: Path) -> Iterator[tuple[str, float, float]]:
    choices, width = model.successors.shape
    layout = (model.probabilities.ravel(), model.successors.ravel(), np.arange(choices + 1) * width)
    states, actions = np.divmod(np.arange(choices), ACTIONS)
    moves = scipy.sparse.csr_matrix(layout, shape=(choices, model.states))
    program = quantecon.markov.DiscreteDP(model.rewards, moves, DISCOUNT, states, actions)
    result, seconds = timed(lambda: program.solve("mpi", epsilon=TOLERANCE, max_iter=10**5), repeats=2)
    yield "QuantEcon", result.v[0], seconds

    solver, shape = mdpsolver.model(), (model.states, ACTIONS, -1)
    probabilities, successors = (table.reshape(shape).tolist() for table in (model.probabilities, model.successors))
    rewards = model.rewards.reshape(shape[:2]).tolist()
    solver.mdp(discount=DISCOUNT, rewards=rewards, tranMatProbs=probabilities, tranMatColumns=successors)
    _, seconds = timed(lambda: solver.solve(tolerance=TOLERANCE, parallel=False))
    yield "mdpsolver", solver.getValue(0), seconds

    if width == 3:
        model.write_drn(folder / "model.drn")
        loaded = stormpy.build_model_from_drn(folder / "model.drn")
        yield "Storm", *storm(loaded, 'R{"reward"}max=? [F "done"]')
        yield "Storm, sound", *storm(loaded, 'R{"reward"}max=? [F "done"]', stormpy.environments.sound())


def without_a_limit(folder: Path) -> Iterator[Row]:
    for case, model in [("Garnet 10⁵", garnet(10**5, 0)), ("Grid 300²", grid(300, 0))]:
        model.write_csv(path := folder / "model.csv")
        run, truth = ours(path), ours(path, "--tolerance", 1e-9, repeats=1).result["return"]
        for peer in free_peers(model, folder):
            yield row(f"{case}, no limit", run, truth, *peer)
            if peer[0] == "QuantEcon":
                both = polars_reading(path) + peer[2]
                yield [
                    f"{case}, no limit",
                    "",
                    "",
                    "polars, then QuantEcon",
                    both,
                    "",
                    "",
                    f"{both / run.seconds:.1f}×",
                ]


def exactly(folder: Path) -> Iterator[Row]:
    model = grid(30, 0)
    model.write_csv(path := folder / "model.csv")
    model.write_drn(folder / "model.drn", exact=True)
    loaded = stormpy.build_model_from_drn[stormpy.Rational](folder / "model.drn")
    run, (value, seconds) = ours(path, "--exact"), storm(loaded, 'R{"reward"}max=? [F "done"]')
    assert Fraction(str(value)) == Fraction(run.result["exact"]["return"])
    yield row("Grid 30², exact", run, run.result["return"], "Storm", float(Fraction(str(value))), seconds)


def at_scale(folder: Path) -> Iterator[Row]:
    garnet(10**4, 1).write_csv(path := folder / "model.csv")
    limit = halfway_limit(path)
    for power in (5, 6):
        garnet(10**power, 1).write_csv(path)
        one, two = (ours(path, "--limit", limit, threads=threads, repeats=13 - 2 * power) for threads in (1, 2))
        assert one.result == two.result and one.result["verdict"] == "optimal"
        yield [f"{10**power:,}", solve_time(one), solve_time(two), one.seconds, round(one.megabytes)]


def rings(folder: Path) -> Iterator[Row]:
    for power in (3, 4, 5):
        ring(10**power, 1e-3).write_csv(path := folder / "model.csv")
        runs = [
            surestep("solve", path, "--start", 0, "--discount", it, "--timing", repeats=1) for it in (0.999, 0.9999)
        ]
        assert all(run.result["verdict"] == "optimal" for run in runs)
        yield [f"{10**power:,}", *map(solve_time, runs)]


if __name__ == "__main__":
    sys.set_int_max_str_digits(0)
    beside = ["Case", "Solve, s", "Error", "Peer", "Peer, s", "Peer's error", "Speed-up", "With our reading"]
    parts: dict[str, tuple[list[str], Callable[[Path], Iterator[Row]]]] = {
        "limits": (beside, with_a_limit),
        "free": (beside, without_a_limit),
        "exact": (beside, exactly),
        "scale": (["Garnet states, one limit", "Solve, s", "On two threads, s", "With reading, s", "MB"], at_scale),
        "ring": (["Ring states", "Solve at discount 0.999, s", "At 0.9999, s"], rings),
    }
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as name:
            print_table(parts[part][0], parts[part][1](Path(name)))
