"""`solve` on published models beside Storm's sound mode, and on long horizons.

`planning.py INSTANCES.json` takes a list of instances of the Quantitative Verification Benchmark Set, whose PRISM
files lie beside it. Each has a `model`, its `constants`, a `goal` formula, a `reward` model or null, a `direction` and
the published `value`.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import stormpy
from beds import lake
from measure import Run, print_table, surestep, timed

RELATIVE_TOLERANCE = 1e-6


def solving_seconds(run: Run) -> float:
    return float(run.remarks.split("Solved in ")[1].split()[0])


def exported(instance: dict[str, Any], models: Path, folder: Path) -> Any:
    """Storm's model, which it also writes to `model.drn` with the label `goal`."""
    source = folder / "model.prism"
    source.write_text((models / instance["model"]).read_text("utf-8-sig") + f'\nlabel "goal" = {instance["goal"]};\n')
    program = stormpy.parse_prism_program(str(source))
    if constants := instance["constants"]:
        program, *_ = stormpy.instantiate_constants(program, constants)
    model = stormpy.build_model(program)
    options = stormpy.io.DirectEncodingExporterOptions()
    options.output_precision = 17
    stormpy.io.export_to_drn(model, str(folder / "model.drn"), options=options)
    return model


def published(instances: Path, folder: Path) -> Iterator[list[object]]:
    speedups = []
    for instance in json.loads(instances.read_text()):
        model = exported(instance, instances.parent, folder)
        reward, direction, value = instance["reward"], instance["direction"], instance["value"]
        formula = stormpy.parse_property((f'R{{"{reward}"}}' if reward else "P") + f'{direction}=? [F "goal"]')
        sound = stormpy.environments.sound()
        check = partial(stormpy.model_checking, model, formula, only_initial_states=True, environment=sound)
        _, storm_seconds = timed(check, repeats=1 if model.nr_states < 100 else 3)
        question = [f"--{direction}imize", reward or "goal", "--until", "goal", "--discount", 1, "--timing"]
        run = surestep("solve", folder / "model.drn", *question, "--tolerance", RELATIVE_TOLERANCE * value)
        lower, upper = run.result["objective_bounds"]
        assert run.result["verdict"] == "optimal" and lower <= value * (1 + 1e-9) and value * (1 - 1e-9) <= upper
        seconds = max(solving_seconds(run), 1e-4)
        speedups.append(storm_seconds / seconds)
        name = f"{Path(instance['model']).stem} {instance['constants']}, {instance['property']}"
        yield [name, f"{model.nr_states:,}", seconds, storm_seconds, f"{speedups[-1]:,.1f}×"]
    yield ["Geometric mean", "", "", "", f"{statistics.geometric_mean(speedups):.1f}×"]


def write_lake(path: Path) -> None:
    bed = lake()
    state, action, after = at = bed.moves.nonzero()
    columns = {"state": state, "action": action, "next_state": after, "terminated": after >= len(bed.moves)}
    pl.DataFrame(columns | {"probability": bed.moves[at], "reward": bed.rewards[at], "cost": bed.costs[at]}).write_csv(
        path
    )


def write_random(path: Path, size: int) -> None:
    """Four actions with three random successors each."""
    rng = np.random.default_rng(0)
    state, action, outcome = np.indices((size, 4, 3)).reshape(3, -1)
    columns = {"state": state, "action": action, "next_state": rng.integers(size, size=len(state))}
    columns |= {"probability": np.array([0.5, 0.3, 0.2])[outcome], "reward": rng.random(len(state)).round(3)}
    pl.DataFrame(columns | {"cost": rng.integers(2, size=len(state))}).write_parquet(path)


def horizons(folder: Path) -> Iterator[list[object]]:
    write_lake(folder / "lake.csv")
    write_random(folder / "large.parquet", 10**6)
    for name, model, *question in [
        ["FrozenLake 8 × 8, 1,000 steps, a limit that binds", "lake.csv", "--horizon=1000", "--limit=1e-7"],
        ["A million states, 100 steps", "large.parquet", "--horizon=100"],
    ]:
        run = surestep("solve", folder / model, "--start", 0, *question, repeats=1)
        assert run.result["verdict"] == "optimal"
        yield [name, run.seconds, round(run.megabytes)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for listed in sys.argv[1:]:
            headers = ["Instance", "States", "`solve`, s", "Storm, s", "Speed-up"]
            print_table(headers, published(Path(listed), Path(scratch)))
        print_table(["Horizon", "Seconds", "MB"], horizons(Path(scratch)))
