"""The Garnet, ring and grid models, as arrays, as CSV and as DRN."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

ACTIONS = 4
DISCOUNT = 0.99


@dataclass
class Model:
    """A row of successors and probabilities for each state and action, and its reward and costs."""

    successors: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    rewards: NDArray[np.float64]
    costs: list[NDArray[np.float64]]

    @property
    def states(self) -> int:
        return len(self.rewards) // ACTIONS

    def write_csv(self, path: Path) -> None:
        width = self.successors.shape[1]
        choice = np.arange(len(self.rewards)).repeat(width)
        columns = {
            "state": choice // ACTIONS,
            "action": choice % ACTIONS,
            "next_state": self.successors.ravel(),
            "probability": self.probabilities.ravel(),
            "reward": self.rewards.repeat(width),
        }
        pl.DataFrame(columns | {f"cost_{k}": cost.repeat(width) for k, cost in enumerate(self.costs)}).write_csv(path)

    def write_drn(self, path: Path, exact: bool = False) -> None:
        """Storm takes limits and exact numbers only with the discount folded into an absorbing state."""

        def number(value: float) -> Fraction | float:
            return Fraction(str(value)) if exact else float(value)

        names = ["reward", *(f"cost_{k}" for k in range(len(self.costs)))]
        zeros, end = ", ".join("0" for _ in names), self.states
        lines = [f"@type: MDP\n@value_type: {'rational' if exact else 'double'}\n@parameters\n\n@reward_models"]
        lines += [" ".join(names), f"@nr_states\n{end + 1}\n@nr_choices\n{ACTIONS * end + 1}\n@model"]
        for choice, (successors, chances) in enumerate(zip(self.successors, self.probabilities, strict=True)):
            if choice % ACTIONS == 0:
                lines.append(f"state {choice // ACTIONS} [{zeros}]{' init' if choice == 0 else ''}")
            amounts = ", ".join(str(number(signal[choice])) for signal in [self.rewards, *self.costs])
            lines.append(f"\taction {choice % ACTIONS} [{amounts}]")
            merged = {end: 1 - number(DISCOUNT)}
            for successor, chance in zip(successors.tolist(), chances.tolist(), strict=True):
                merged[successor] = merged.get(successor, 0) + number(DISCOUNT) * number(chance)
            lines += [f"\t\t{successor} : {chance}" for successor, chance in sorted(merged.items())]
        lines.append(f"state {end} [{zeros}] done\n\taction 0 [{zeros}]\n\t\t{end} : 1\n")
        path.write_text("\n".join(lines))


def garnet(states: int, costs: int, seed: int = 0) -> Model:
    """Ten distinct successors, probabilities from the gaps of sorted uniforms, and uniform rewards and costs."""
    rng, choices = np.random.default_rng(seed), ACTIONS * states
    successors = np.sort(rng.integers(0, states - 9, (choices, 10)), axis=1) + np.arange(10)
    gaps = np.diff(np.sort(rng.random((choices, 9)), axis=1), prepend=0, append=1, axis=1)
    return Model(successors, gaps, rng.random(choices), [rng.random(choices) for _ in range(costs)])


def ring(states: int, jump: float) -> Model:
    """An action moves one or two places to one side, a quarter of the time to the other, or rarely anywhere."""
    rng, here = np.random.default_rng(0), np.arange(states).repeat(ACTIONS)
    stride = np.tile([1, -1, 2, -2], states)
    successors = np.c_[(here + stride) % states, (here - stride) % states, rng.integers(0, states, len(here))]
    chances = np.tile([0.75 - jump, 0.25, jump], (len(here), 1))
    return Model(successors, chances, rng.random(len(here)), [])


def grid(side: int, costs: int) -> Model:
    """0.8 ahead and 0.1 to each side. The far corner absorbs and pays 1 a step; a fifth of the cells cost 1."""
    rng, cells = np.random.default_rng(0), np.arange(side * side)
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    reached = [(cells // side + i).clip(0, side - 1) * side + (cells % side + j).clip(0, side - 1) for i, j in moves]
    successors = np.array([[reached[(action + turn) % 4] for turn in (0, 1, 3)] for action in range(ACTIONS)])
    successors[:, :, -1] = cells[-1]
    return Model(
        successors.transpose(2, 0, 1).reshape(-1, 3),
        np.tile([0.8, 0.1, 0.1], (ACTIONS * len(cells), 1)),
        (cells == cells[-1]).repeat(ACTIONS).astype(float),
        [(rng.random(len(cells)) < 0.2).repeat(ACTIONS).astype(float) for _ in range(costs)],
    )
