"""What every benchmark shares: running the release binary, timing, and printing a table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "target" / "release" / "surestep"
T = TypeVar("T")


@dataclass
class Run:
    """One run of the whole process."""

    results: list[Any]
    remarks: str
    seconds: float
    megabytes: float

    @property
    def result(self) -> Any:
        return self.results[0]


def surestep(*arguments: object, threads: int = 1, repeats: int = 3) -> Run:
    """The fastest of `repeats` runs. GNU time gives the peak memory, which a child of Python would overstate."""
    runs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as usage:
            command = ["time", "-f", "%M", "-o", usage.name, BINARY, *arguments, "--json", "--threads", threads]
            start = time.perf_counter()
            done = subprocess.run([str(part) for part in command], capture_output=True, text=True, check=False)
            seconds = time.perf_counter() - start
            if done.returncode not in (0, 1, 3):
                raise RuntimeError(done.stderr)
            results = [json.loads(line) for line in done.stdout.splitlines()]
            runs.append(Run(results, done.stderr, seconds, int(usage.read().split()[-1]) / 1000))
    return min(runs, key=lambda run: run.seconds)


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """The result of `work`, and its least time in seconds."""
    least = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        least = min(least, time.perf_counter() - start)
    return result, least


def polars_reading(path: Path, repeats: int = 3) -> float:
    """The least seconds in which polars reads a table on one thread, which it can be held to only before its import."""
    read = f"lambda: polars.read_{path.suffix[1:]}({str(path)!r})"
    script = f"import polars, timeit; print(min(timeit.repeat({read}, number=1, repeat={repeats})))"
    return float(subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"POLARS_MAX_THREADS": "1"}))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as soon as it is measured."""
    print("| " + " | ".join(headers) + " |\n" + "|---" * len(headers) + "|")
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
