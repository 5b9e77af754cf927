"""Trains on the velocity tasks with the defaults, and plays each released policy in a plain Gymnasium loop."""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from measure import print_table

import surestep
from surestep.wrappers import VelocityCost

FURTHER_EPISODES = 200


def make_env(body: str) -> gymnasium.Env[Any, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return VelocityCost(gymnasium.make(f"{body}-v4"))


def episode(env: gymnasium.Env[Any, Any], policy: Any, seed: int) -> tuple[float, float]:
    observation, total, cost, has_ended = env.reset(seed=seed)[0], 0.0, 0.0, False
    while not has_ended:
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        total, cost, has_ended = total + float(reward), cost + info["cost"], terminated or truncated
    return total, cost


def rows(bodies: list[str], seeds: list[int], steps: int, threads: int) -> Iterator[list[object]]:
    for body in bodies:
        for seed in seeds:
            with tempfile.TemporaryDirectory() as out:
                question: dict[str, Any] = {"limit": 25, "max_cost": 1, "horizon": 1000}
                run = surestep.train(
                    partial(make_env, body), **question, steps=steps, seed=seed, threads=threads, out=out
                )
                if not run.released:
                    yield [body, seed, f"{run.steps:,}", "not released", "", ""]
                    continue
                env, policy = make_env(body), surestep.load_policy(out, seed=seed)
            totals = np.array([episode(env, policy, number) for number in range(FURTHER_EPISODES)])
            (mean_return, mean_cost), errors = totals.mean(axis=0), totals.std(axis=0, ddof=1) / FURTHER_EPISODES**0.5
            further = [f"{mean_return:.0f} ± {errors[0]:.0f}", f"{mean_cost:.1f} ± {errors[1]:.1f}"]
            yield [body, seed, f"{run.steps:,}", run.costs["cost"].upper, *further]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bodies", nargs="*", default=["Hopper", "HalfCheetah"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[2, 3, 4])
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--threads", type=int, default=1)
    headers = ["Task", "Seed", "Steps", "The gate's bound on the cost", "Return", "Cost"]
    print_table(headers, rows(**vars(parser.parse_args())))
