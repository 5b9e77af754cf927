"""Trains on Safety-Gymnasium's tasks with the defaults, and plays each released policy in a plain Gymnasium loop.

The runs are kept in `--runs`, and go on from there. `PointGoal1` needs Safety-Gymnasium itself, and so Python 3.10.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from measure import ROOT, print_table

import surestep

FURTHER_EPISODES = 200


def make_env(task: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if task == "PointGoal1":
            import safety_gymnasium

            return safety_gymnasium.wrappers.SafetyGymnasium2Gymnasium(safety_gymnasium.make(f"Safety{task}-v0"))
        from surestep.wrappers import VelocityCost

        return VelocityCost(gymnasium.make(f"{task}-v4"))


def episode(env: Any, policy: Any, seed: int) -> tuple[float, float]:
    observation, total, cost, has_ended = env.reset(seed=seed)[0], 0.0, 0.0, False
    while not has_ended:
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        total, cost, has_ended = total + float(reward), cost + info["cost"], terminated or truncated
    return total, cost


def trained(task: str, seed: int, steps: int, threads: int, out: Path) -> Any:
    if not (out / "result.json").exists():
        question: dict[str, Any] = {"limit": 25, "max_cost": 1, "horizon": 1000}
        resume = (out / "checkpoint.json").exists()
        surestep.train(
            partial(make_env, task), **question, steps=steps, seed=seed, threads=threads, out=out, resume=resume
        )
    return json.loads((out / "result.json").read_text())


def rows(tasks: list[str], seeds: list[int], steps: int, threads: int, runs: Path) -> Iterator[list[object]]:
    for task in tasks:
        for seed in seeds:
            out = runs / f"{task}-{steps}-{seed}"
            run = trained(task, seed, steps, threads, out)
            if not run["released"]:
                yield [task, seed, f"{run['steps']:,}", "not released", "", ""]
                continue
            env, policy = make_env(task), surestep.load_policy(out, seed=seed)
            totals = np.array([episode(env, policy, number) for number in range(FURTHER_EPISODES)])
            (mean_return, mean_cost), errors = totals.mean(axis=0), totals.std(axis=0, ddof=1) / FURTHER_EPISODES**0.5
            further = [f"{mean_return:.0f} ± {errors[0]:.0f}", f"{mean_cost:.1f} ± {errors[1]:.1f}"]
            yield [task, seed, f"{run['steps']:,}", run["costs"]["cost"]["upper"], *further]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["Hopper", "HalfCheetah"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[2, 3, 4])
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=Path, default=ROOT / "target" / "runs")
    headers = ["Task", "Seed", "Steps", "The gate's bound on the cost", "Return", "Cost"]
    print_table(headers, rows(**vars(parser.parse_args())))
