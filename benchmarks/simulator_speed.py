"""Training on Hopper beside the bare simulator and OmniSafe's CPO, if a Python that has OmniSafe is given."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil
from measure import print_table

BARE = """
import time, numpy as np, {module} as module
env = module.make("{task}")
env.reset(seed=0)
actions, began = np.random.default_rng(0).uniform(-1, 1, (60_000, 3)).astype("float32"), time.perf_counter()
for action in actions:
    if any(env.step(action)[-3:-1]):
        env.reset()
print(len(actions) / (time.perf_counter() - began))
"""
OURS = """
import gymnasium, surestep
from surestep.wrappers import VelocityCost
make_env = lambda: VelocityCost(gymnasium.make("Hopper-v4"))
print(surestep.train(make_env, limit=25, max_cost=1, steps={steps}, threads={threads}, out="run").steps)
"""
OMNISAFE = """
import omnisafe
omnisafe.Agent("CPO", "SafetyHopperVelocity-v1", custom_cfgs={
    "train_cfgs": {"total_steps": 60000, "torch_threads": 1},
    "logger_cfgs": {"use_wandb": False, "use_tensorboard": False},
}).learn()
"""


def run(python: str, script: str, cores: int, folder: str) -> tuple[str, float, int]:
    """The output, the seconds, and the peak of the resident megabytes of all its processes together."""
    quiet = os.environ | {"WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:]))
    output, began, peak = Path(folder, "output"), time.perf_counter(), 0
    with output.open("w") as file:
        command = ["taskset", "-c", allowed, python, "-c", script]
        process = psutil.Popen(command, cwd=folder, env=quiet, stdout=file, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, sum(it.memory_info().rss for it in [process, *process.children(recursive=True)]))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"this failed:{script}")
    return output.read_text(), time.perf_counter() - began, round(peak / 1e6)


def bare(python: str, module: str, task: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return float(run(python, BARE.format(module=module, task=task), 1, folder)[0])


def ours(threads: int, budget: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        steps, seconds, megabytes = run(sys.executable, OURS.format(steps=budget, threads=threads), threads, folder)
    return int(steps) / seconds, megabytes


def omnisafe(python: str) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        _, _, megabytes = run(python, OMNISAFE, 1, folder)
        return float(max(pl.read_csv(next(Path(folder).rglob("progress.csv")))["Time/FPS"])), megabytes


if __name__ == "__main__":
    simulator = bare(sys.executable, "gymnasium", "Hopper-v4")
    measured = [
        ("surestep, one core, 120,000 steps", *ours(1, 120_000), simulator),
        ("surestep, one core", *ours(1, 400_000), simulator),
        ("surestep, two workers on two cores", *ours(2, 400_000), simulator),
    ]
    for python in sys.argv[1:]:
        its_simulator = bare(python, "safety_gymnasium", "SafetyHopperVelocity-v1")
        measured.append(("OmniSafe's CPO, one core", *omnisafe(python), its_simulator))
    rows = (
        [name, f"{rate:,.0f}", f"{alone:,.0f}", f"{rate / alone:.0%}", megabytes]
        for name, rate, megabytes, alone in measured
    )
    print_table(["Trainer", "Steps a second", "Its bare simulator", "Share", "Peak MB"], rows)
