"""The memory of `gate --by` with 1,000 segments, on rows from a pipe. An argument replaces the number of rows."""

import json
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
from measure import BINARY, print_table

CHUNK = 1_000_000
SEGMENTS = 1_000


def measure(rows: int, length: int) -> list[object]:
    """Episodes of `length` steps, whose costs and weights differ in every row."""
    rng = np.random.default_rng(0)
    question = ["--limit", 0.3 * length, "--max-cost", 1, "--horizon", length, "--by", "site", "--json"]
    with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile() as out:
        command = ["time", "-f", "%U %M", "-o", usage.name, BINARY, "gate", "-", *question]
        with subprocess.Popen([str(part) for part in command], stdin=subprocess.PIPE, stdout=out) as gate:
            assert gate.stdin
            for first in range(0, rows, CHUNK):
                behavior = rng.uniform(0.2, 0.8, CHUNK)
                frame = {
                    "episode": np.arange(first, first + CHUNK) // length,
                    "site": rng.integers(SEGMENTS, size=CHUNK // length).repeat(length),
                    "cost": (rng.random(CHUNK) ** 4).round(6),
                    "behavior_probability": behavior.round(6),
                    "target_probability": (behavior * rng.uniform(0.8, 1.2, CHUNK)).round(6),
                }
                gate.stdin.write(pl.DataFrame(frame).write_csv(include_header=first == 0).encode())
        out.seek(0)
        result = json.load(out)
        seconds, kilobytes = usage.read().split()[-2:]
    assert result["steps"] == rows and len(result["segments"]) == SEGMENTS
    return [f"{rows:,}", length, result["verdict"], float(seconds), round(int(kilobytes) / 1000)]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100 * CHUNK
    headers = ["Rows", "Steps in an episode", "Verdict", "CPU seconds", "MB"]
    print_table(headers, (measure(count, length) for length in (1, 10)))
