"""`gate` from a file to both bounds, beside polars' reading and vw-estimators. Name `reading` or `scale`."""

import csv
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from estimators.bandits import cs
from measure import polars_reading, print_table, surestep, timed

CHUNK = 1_000_000


def write_log(path: Path, rows: int, length: int, prefix: str = "") -> None:
    """Episodes of `length` steps, with probabilities that differ in every row."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for first in range(0, rows, CHUNK):
            behavior = rng.uniform(0.2, 0.8, CHUNK)
            episode = pl.int_range(first, first + CHUNK, eager=True) // length
            frame = {
                "episode": prefix + episode.cast(pl.String) if prefix else episode,
                "cost": (rng.random(CHUNK) < 0.05).astype(int),
                "behavior_probability": behavior.round(6),
                "target_probability": (behavior * rng.uniform(0.8, 1.2, CHUNK)).round(6),
            }
            pl.DataFrame(frame).write_csv(file, include_header=first == 0)


def peer(path: Path) -> list[float]:
    interval = cs.Interval()
    with path.open() as file:
        rows = csv.reader(file)
        next(rows)
        for _, cost, behavior, target in rows:
            interval.add_example(float(behavior), float(cost), float(target))
    return list(interval.get())


def measure(label: str, rows: int, length: int, prefix: str = "") -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path, rows, length, prefix)
        question = ["--limit", 0.06 * length, "--max-cost", 1, "--horizon", length]
        ours = surestep("gate", path, *question, repeats=3 if rows < 10**7 else 1)
        bounds, rate = ours.result["costs"]["cost"], rows / ours.seconds
        assert bounds["lower"] < 0.05 * length < bounds["upper"] and ours.result["steps"] == rows
        row: list[object] = [label, rate / 1e6, round(ours.megabytes)]
        if length > 1:
            return [*row, "", ""]
        (low, high), seconds = timed(lambda: peer(path))
        assert low < bounds["estimate"] < high
        return [*row, rows / seconds / 1e6, f"{rate * seconds / rows:.0f}×"]


def beside_polars(label: str, length: int, prefix: str) -> Iterator[list[object]]:
    question = ["--limit", 0.06 * length, "--max-cost", 1, "--horizon", length]
    with tempfile.TemporaryDirectory() as folder:
        text, columns = Path(folder) / "log.csv", Path(folder) / "log.parquet"
        write_log(text, 10 * CHUNK, length, prefix)
        pl.read_csv(text).write_parquet(columns)
        for name, path in [("CSV", text), ("Parquet", columns)]:
            seconds = polars_reading(path)
            one, two = (surestep("gate", path, *question, threads=threads) for threads in (1, 2))
            assert one.result == two.result and one.result["steps"] == 10 * CHUNK
            yield [
                label,
                name,
                one.seconds,
                seconds,
                f"{one.seconds / seconds:.1f}",
                f"{one.seconds / two.seconds:.1f}×",
            ]


if __name__ == "__main__":
    if sys.argv[1:] != ["scale"]:
        kinds = [("Numbered, 10 steps", 10, ""), ("Named, 10 steps", 10, "run-"), ("Numbered, one step", 1, "")]
        headers = ["Episodes", "Format", "`gate`, s", "polars, s", "Ratio", "Gain from two threads"]
        print_table(headers, (row for kind in kinds for row in beside_polars(*kind)))
    if sys.argv[1:] != ["reading"]:
        cases: list[tuple[str, int, int, str]] = [
            ("2 million rows of one step", 2 * CHUNK, 1, ""),
            ("100 million rows, numbered episodes of 10 steps", 100 * CHUNK, 10, ""),
            ("100 million rows, named episodes of 10 steps", 100 * CHUNK, 10, "run-"),
        ]
        headers = ["Log", "Million rows a second", "MB", "vw-estimators", "Speed-up"]
        print_table(headers, (measure(*case) for case in cases))
