"""The share of random control problems on which `analyze` proves a verdict, each checked against a simulation.

Usage: control.py [PROBLEMS_PER_ROW [FIRST_SEED [METHOD]]]
"""

import json
import resource
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from measure import print_table, surestep
from numpy.typing import NDArray

FAMILIES = ["signed", "positive", "one block per action", "aggregation"]
DISCOUNTS = [0.9, 0.99]
VERDICTS = ["converges", "diverges", "several_fixed_points", "undecided"]
STARTS = 24
BLOWN_UP = 1e9
Array = NDArray[Any]


@dataclass
class Task:
    features: Array  # state, action, feature
    eighths: Array  # state, action, next state
    rewards: Array  # state, action
    counts: Array  # state, action
    discount: float


def draw_features(random: np.random.Generator, family: str) -> Array:
    """4 to 30 states, 2 to 4 actions, and 2 to 12 independent features."""
    while True:
        states, actions = int(random.integers(4, 31)), int(random.integers(2, 5))
        size = int(random.integers(2, min(12, states * actions - 1) + 1))
        if family == "signed":
            features = np.rint(4 * random.normal(size=(states, actions, size))).astype(int)
        elif family == "positive":
            features = random.integers(0, 9, (states, actions, size))
        elif family == "aggregation":
            features = np.eye(size, dtype=int)[random.integers(size, size=(states, actions))]
        else:
            of_state = random.integers(0, 9, (states, max(2, size // actions)))
            of_state[:, 0] = 4
            features = np.array([np.kron(np.eye(actions, dtype=int), row) for row in of_state])
        if np.linalg.matrix_rank(features.reshape(states * actions, -1)) == features.shape[2]:
            return features


def draw(seed: int, family: str, discount: float) -> Task:
    """Each action has up to two successors, and the pairs have exponential weights."""
    random = np.random.default_rng([seed, FAMILIES.index(family), DISCOUNTS.index(discount)])
    features = draw_features(random, family)
    states, actions, _ = features.shape
    eighths = np.zeros((states, actions, states), dtype=int)
    for row in eighths.reshape(-1, states):
        share = random.integers(1, 9)
        row[random.integers(states)] += share
        row[random.integers(states)] += 8 - share
    counts = np.ceil(8 * random.exponential(size=(states, actions))).astype(int)
    return Task(features, eighths, random.integers(-4, 5, (states, actions)), counts, discount)


def problem_file(task: Task) -> str:
    def table(values: Any) -> str:
        return "{" + ", ".join(f"{key} = {value}" for key, value in enumerate(values)) + "}"

    def shares(counts: Array) -> str:
        return table(f'"{count}/{counts.sum()}"' for count in counts)

    transitions = ",\n".join(
        f"{{state = {state}, action = {action}, next_state = {to}, reward = {task.rewards[state, action]}, "
        f'probability = "{task.eighths[state, action, to]}/8"}}'
        for state, action, to in np.argwhere(task.eighths)
    )
    return f"""discount = {task.discount}
start = 0
transitions = [{transitions}]
policies.data = {table(map(shares, task.counts))}
[control]
behavior = "data"
weighting = {shares(task.counts.sum(axis=1))}
features = {table(table(map(json.dumps, rows)) for rows in task.features.tolist())}
"""


def contradicts(task: Task, answer: dict[str, Any], seed: int) -> bool:
    """Whether plain steps of the expected update, at the proved step size, do what the answer rules out."""
    states, actions, size = task.features.shape
    features = task.features.reshape(-1, size).astype(float)
    weighted = features.T * task.counts.ravel() / task.counts.sum()
    covariance = weighted @ features + answer["ridge"] * np.eye(size)
    inflow = answer["discount"] * weighted @ task.eighths.reshape(-1, states) / 8
    constant = weighted @ task.rewards.reshape(-1, 1)
    epsilon = answer.get("epsilon", 0)
    if answer["method"] == "fitted-q":
        gain = np.linalg.inv(covariance)
    else:
        gain = answer.get("proved_step_size", 0.5 / np.linalg.norm(covariance, 2)) * np.eye(size)

    def increment(weights: Array) -> Array:
        values = (features @ weights).reshape(states, actions, -1)
        targets = (1 - epsilon) * values.max(axis=1) + epsilon * values.mean(axis=1)
        return np.asarray(constant + inflow @ targets - covariance @ weights)

    found = answer.get("fixed_points", [answer["fixed_point"]] if "fixed_point" in answer else [])
    points = [np.array(point["weights"]).reshape(-1, 1) for point in found]
    if any(np.abs(increment(point)).max() > 1e-8 * (1 + np.abs(point).max()) for point in points):
        return True
    if answer["verdict"] not in ("converges", "diverges"):
        return False
    weights = np.random.default_rng(seed).normal(size=(size, STARTS)) * np.resize([1, 30, 1000], STARTS)
    if "diverging_weights" in answer:
        weights = np.array(answer["diverging_weights"]).reshape(-1, 1)
    for _ in range(60):
        for _ in range(50):
            weights = weights + gain @ increment(weights)
        reach = np.abs(weights).max(axis=0)
        if reach.max() > BLOWN_UP:
            return bool(answer["verdict"] == "converges")
    at_rest = np.abs(increment(weights)).max(axis=0) < 1e-11 * (1 + reach)
    if answer["verdict"] == "diverges":
        return bool(at_rest.any())
    return not points or bool((np.abs(weights - points[0]).max(axis=0) > 1e-5 * (1 + reach))[at_rest].any())


def row(family: str, seeds: range, method: str, folder: Path) -> list[object]:
    tally: Counter[str] = Counter()
    seconds = []
    for seed in seeds:
        task = draw(seed, family, DISCOUNTS[seed % 2])
        (folder / "task.toml").write_text(problem_file(task))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        answer = surestep("analyze", folder / "task.toml", "--method", method, repeats=1).result["control"]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
        tally[answer["verdict"]] += 1
        fixes = answer.get("fixes", [])
        tally["without a fix"] += answer["verdict"] != "converges" and not fixes
        wrong = any(contradicts(task, claim, seed) for claim in [answer, *fixes])
        tally["contradicted"] += wrong
        if wrong or answer["verdict"] == "undecided":
            print(f"{family}, seed {seed}: {'CONTRADICTED' if wrong else 'undecided'}", file=sys.stderr)
    counts = [tally[key] for key in [*VERDICTS, "without a fix", "contradicted"]]
    return [family, *counts, float(np.median(seconds)), max(seconds)]


def main(count: str = "26", first_seed: str = "1000", method: str = "q-learning") -> None:
    seeds = range(int(first_seed), int(first_seed) + int(count))
    verdicts = ["Converges", "Diverges", "Several fixed points", "Undecided"]
    headers = ["Features", *verdicts, "Without a fix", "Contradicted", "Median, s", "Longest, s"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(headers, (row(family, seeds, method, Path(folder)) for family in FAMILIES))


if __name__ == "__main__":
    main(*sys.argv[1:])
