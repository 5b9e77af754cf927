"""How few rows `gate` needs on the digits, and its widths beside vw-estimators and obp."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import polars as pl
from estimators.bandits import cressieread, cs
from measure import print_table
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import surestep

# obp imports PyTorch, which its estimators do not use.
for module in ("torch", "obp.policy", "obp.simulator"):
    sys.modules.setdefault(module, MagicMock(Tensor=type("Tensor", (), {})))

Array = NDArray[Any]
ONE_STEP: dict[str, Any] = {"max_cost": 1, "horizon": 1}
FIRST_SEED = 1_000


@dataclass(frozen=True)
class Digits:
    """A row for each image, and a column for each label. A wrong label costs 1."""

    costs: Array
    weak: Array
    """The probabilities of a classifier that has seen 60 images."""
    greedy: Array
    """The choice of one that has seen 300."""
    predicted_costs: Array
    """By a classifier that has seen 300 others."""

    def cost(self, policy: Array) -> float:
        return float((policy * self.costs).sum(1).mean())

    def loggers(self) -> dict[str, Array]:
        return {
            "uniform": np.full_like(self.weak, 0.1),
            "10%-greedy": 0.01 + 0.9 * np.eye(10)[self.weak.argmax(1)],
            "softmax": self.weak**0.5 / (self.weak**0.5).sum(1, keepdims=True),
        }

    def log(self, logger: Array, candidate: Array, rows: int, seed: int) -> pl.DataFrame:
        rng = np.random.default_rng(seed)
        images = rng.integers(len(logger), size=rows)
        actions = (logger[images].cumsum(1)[:, :-1] < rng.random((rows, 1))).sum(1)
        columns = {"action": actions, "cost": self.costs[images, actions]}
        for role, table in [("behavior_probability", logger), ("target_probability", candidate)]:
            columns |= {role: table[images, actions]} | {f"{role}_{at}": table[images, at] for at in range(10)}
        return pl.DataFrame(columns | {f"predicted_cost_{at}": self.predicted_costs[images, at] for at in range(10)})


def digits() -> Digits:
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    contexts = order[600:]

    def classified(seen: Array) -> Any:
        return LogisticRegression(max_iter=2_000).fit(images[seen], labels[seen]).predict_proba(images[contexts])

    greedy = np.eye(10)[classified(order[:300]).argmax(1)]
    return Digits(1 - np.eye(10)[labels[contexts]], classified(order[:60]), greedy, 1 - classified(order[300:600]))


def one_action(log: pl.DataFrame) -> pl.DataFrame:
    return log.select("cost", "behavior_probability", "target_probability")


def no_predictions(log: pl.DataFrame) -> pl.DataFrame:
    return log.drop(pl.selectors.starts_with("predicted"))


def interval(log: pl.DataFrame, on_policy: bool = False) -> tuple[float, float]:
    bounds = surestep.gate(log, on_policy=on_policy, **ONE_STEP).to_dict()["costs"]["cost"]
    return bounds["lower"], bounds["upper"]


def median_rows(logs: list[pl.DataFrame], accepts: Callable[[pl.DataFrame], bool], first: int, growth: float) -> float:
    """The median of the first look that accepts. Each look has `growth` times the rows of the last."""
    rows, waiting = float(first), logs
    while rows <= len(logs[0]):
        waiting = [log for log in waiting if not accepts(log.head(int(rows)))]
        if 2 * len(waiting) < len(logs):
            return int(rows)
        rows *= growth
    return float("inf")


def limit_row(task: Digits, name: str, seeds: int) -> list[object]:
    logs = [task.log(task.loggers()[name], task.greedy, 8_000, FIRST_SEED + seed) for seed in range(seeds)]

    def accepts(log: pl.DataFrame) -> bool:
        return surestep.gate(log, limit=0.15, **ONE_STEP).verdict == "accept"

    kinds = [[no_predictions(log) for log in logs], logs]
    return [name, seeds, *(median_rows(kind, accepts, 200, 1.05) for kind in kinds)]


def improvement_row(task: Digits, name: str, seeds: int) -> list[object]:
    logger = task.loggers()[name]
    candidate = 0.8 * logger + 0.2 * task.greedy
    margin = (task.cost(logger) - task.cost(candidate)) / 2
    logs = [task.log(logger, candidate, 150_000, FIRST_SEED + seed) for seed in range(seeds)]

    def paired(log: pl.DataFrame) -> bool:
        return surestep.gate(log, improve={"cost": margin}, **ONE_STEP).verdict == "accept"

    def separate(log: pl.DataFrame) -> bool:
        return interval(log.select("cost"), on_policy=True)[0] - interval(one_action(log))[1] >= margin

    plain = median_rows([one_action(log) for log in logs], paired, 100, 1.1)
    with_variates = median_rows(logs, paired, 100, 1.1)
    apart = median_rows(logs, separate, 2_000, 1.1)
    return [name, seeds, apart, plain, with_variates, f"{apart / with_variates:.0f}×"]


def peer_widths(amounts: Array, behavior: Array, target: Array, doubly_robust: dict[str, Array]) -> list[float]:
    from obp.ope.estimators import DoublyRobust

    widths = []
    for interval in (cs.Interval(), cressieread.Interval()):
        for row in zip(behavior, amounts, target, strict=True):
            interval.add_example(*map(float, row))
        low, high = interval.get()
        widths.append(high - low)
    found = DoublyRobust().estimate_interval(
        reward=amounts, pscore=behavior, n_bootstrap_samples=1_000, random_state=0, **doubly_robust
    )
    return [*widths, found["95.0% CI (upper)"] - found["95.0% CI (lower)"]]


def width(log: pl.DataFrame) -> float:
    lower, upper = interval(log)
    return upper - lower


def digits_widths(task: Digits, name: str) -> list[object]:
    log = task.log(task.loggers()[name], task.greedy, 10_000, FIRST_SEED)

    def by_action(role: str) -> Array:
        return log.select(f"{role}_{at}" for at in range(10)).to_numpy()[:, :, None]

    model = {"action": log["action"].to_numpy(), "action_dist": by_action("target_probability")}
    model["estimated_rewards_by_reg_model"] = by_action("predicted_cost")
    amounts, behavior, target = one_action(log).to_numpy().T
    return [f"Digits, {name}", width(one_action(log)), width(log), *peer_widths(amounts, behavior, target, model)]


def open_bandit_widths() -> list[object]:
    """The uniform policy's click rate, from the rows of Thompson sampling that ship with obp."""
    package = importlib.util.find_spec("obp")
    assert package and package.origin
    rows = pl.read_csv(Path(package.origin).parent / "dataset/obd/bts/all/all.csv")
    clicks, behavior = rows["click"].to_numpy(), rows["propensity_score"].to_numpy()
    target = np.full(len(rows), 1 / 80)
    model = {"action": rows["item_id"].to_numpy(), "action_dist": np.full((len(rows), 80, 1), 1 / 80)}
    model["estimated_rewards_by_reg_model"] = np.full((len(rows), 80, 1), clicks.mean())
    log = pl.DataFrame({"cost": clicks, "behavior_probability": behavior, "target_probability": target})
    return ["Open Bandit", width(log), "", *peer_widths(clicks, behavior, target, model)]


if __name__ == "__main__":
    task = digits()
    print(f"The candidate's cost is {task.cost(task.greedy):.3f}.")
    limits = [("uniform", 101), ("10%-greedy", 21), ("softmax", 21)]
    print_table(["Logger", "Seeds", "No predictions", "Predictions"], (limit_row(task, *case) for case in limits))
    headers = ["Logger", "Seeds", "Two bounds", "Paired, one action", "Paired, all actions", "Fewer rows"]
    print_table(headers, (improvement_row(task, name, 11) for name in ("10%-greedy", "softmax")))
    headers = [
        "Log",
        "`gate`, one action",
        "`gate`, all actions",
        "vw sequence",
        "vw Cressie–Read",
        "obp doubly robust",
    ]
    print_table(headers, [*(digits_widths(task, name) for name in task.loggers()), open_bandit_widths()])
