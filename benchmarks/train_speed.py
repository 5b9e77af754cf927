"""One update of `train` beside OmniSafe's CPO. The argument is the Python of an environment that has OmniSafe."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import BINARY, Run, print_table, surestep

UPDATES = 20
SIZES = ["--batch", "20000", "--hidden", "64,64", "--critic-passes", "10", "--updates", str(UPDATES)]
OMNISAFE = """
import omnisafe
omnisafe.Agent("CPO", "SafetyHopperVelocity-v1", custom_cfgs={
    "train_cfgs": {"total_steps": 40000, "torch_threads": 1},
    "logger_cfgs": {"use_wandb": False, "use_tensorboard": False},
}).learn()
"""


def ours(*arguments: object, threads: int = 1) -> Run:
    def once() -> Run:
        with tempfile.TemporaryDirectory() as folder:
            return surestep("train", *arguments, "--out", folder, threads=threads, repeats=1)

    return min((once() for _ in range(2)), key=lambda run: run.seconds)


def omnisafe_update(python: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        quiet = os.environ | {"WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}
        subprocess.run([python, "-c", OMNISAFE], cwd=folder, env=quiet, check=True, capture_output=True)
        return float(min(pl.read_csv(next(Path(folder).rglob("progress.csv")))["Time/Update"]))


def share_in_products(*arguments: str) -> float:
    """From perf's samples. faer's kernels, and the code that packs their operands, have gemm in their names."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            "perf",
            "record",
            "-o",
            "samples",
            "--",
            str(BINARY),
            "train",
            *arguments,
            "--out",
            "run",
            "--threads",
            "1",
        ]
        subprocess.run(command, cwd=folder, check=False, capture_output=True)
        report = subprocess.run(
            ["perf", "report", "-i", "samples", "--stdio"], cwd=folder, check=True, capture_output=True, text=True
        )
    return sum(float(line.split("%")[0]) for line in report.stdout.splitlines() if "gemm" in line and line[0] != "#")


if __name__ == "__main__":
    # The whole process is timed, so each update also carries its rollout and a share of the release.
    one, two = (ours("point-gather", *SIZES, "--limit", 1, threads=threads) for threads in (1, 2))
    seconds, peer, circle = (
        one.seconds / UPDATES,
        omnisafe_update(sys.argv[1]),
        ours("point-circle", "--steps", 10**6),
    )
    rows: list[list[object]] = [
        ["One update, s", seconds],
        ["OmniSafe's update, s", peer],
        ["Speed-up", f"{peer / seconds:.1f}×"],
        ["Peak memory, MB", round(one.megabytes)],
        ["Gain from two threads", f"{one.seconds / two.seconds:.1f}×"],
        ["Time in matrix products", f"{share_in_products('point-gather', *SIZES, '--limit', '1'):.0f}%"],
        ["Steps a second on `point-circle`, with the defaults", f"{circle.result['steps'] / circle.seconds:,.0f}"],
    ]
    print_table(["Figure", "Value"], rows)
