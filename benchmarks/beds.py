"""Four finite processes with a logger and a candidate, their exact values, and their logs."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Bed:
    """Episodes start in state 0. The arrays go by state, action and next state, with two endings last."""

    name: str
    moves: Array
    costs: Array
    rewards: Array
    discount: float
    steps: int
    """Logged episodes are cut off here."""
    limit: float
    logger: Array
    candidate: Array

    @property
    def can_end(self) -> bool:
        """In these beds, those that can end have their only cost or reward there."""
        return bool(self.moves[..., -2:].any())

    def chain(self, policy: Array) -> Array:
        return np.asarray(np.einsum("sa,sat->st", policy, self.moves[..., :-2]))

    def values(self, policy: Array, amounts: Array) -> Array:
        one_step = np.einsum("sa,sat,sat->s", policy, self.moves, amounts)
        return np.append(np.linalg.solve(np.eye(len(policy)) - self.discount * self.chain(policy), one_step), [0, 0])

    def best_policy(self, allowed: Array | bool = True) -> Array:
        """That of the greatest return, by policy iteration."""
        policy = self.logger
        for _ in range(30):
            outcomes = self.rewards + self.discount * self.values(policy, self.rewards)
            action_values = np.where(allowed, (self.moves * outcomes).sum(2), -np.inf)
            policy = np.eye(policy.shape[1])[action_values.round(9).argmax(1)]
        return policy

    def efficient_width(self, episodes: int) -> float:
        """3.92·√(Σ d²σ²/n): the least that a 95% interval on the candidate's cost can have, at one large size."""
        outcomes = self.costs + self.discount * self.values(self.candidate, self.costs)
        variances = (self.moves * outcomes**2).sum(2) - (self.moves * outcomes).sum(2) ** 2
        start = np.eye(len(self.logger))[0]
        visits = np.linalg.solve((np.eye(len(start)) - self.discount * self.chain(self.candidate)).T, start)
        logged, now, chain = np.zeros_like(start), start, self.chain(self.logger)
        for _ in range(self.steps):
            logged, now = logged + now, now @ chain
        rows = np.maximum(episodes * logged[:, None] * self.logger, 1e-300)
        return float(3.92 * np.sqrt(((visits[:, None] * self.candidate) ** 2 * variances / rows).sum()))

    def log(self, episodes: int, seed: int) -> pl.DataFrame:
        size = len(self.logger)
        sums = (self.logger[..., None] * self.moves).reshape(size, -1).cumsum(1)
        episode, state, drawn = walk(sums / sums[:, -1:], episodes, self.steps, seed)
        action, after = np.divmod(drawn, size + 2)
        columns = {"episode": episode, "state": state, "action": action, "next_state": after}
        columns |= {"cost": self.costs[state, action, after], "reward": self.rewards[state, action, after]}
        return pl.DataFrame(columns | ({"terminated": after >= size} if self.can_end else {}))


@numba.njit  # type: ignore[untyped-decorator]
def walk(sums: Array, episodes: int, steps: int, seed: int) -> tuple[Array, Array, Array]:
    """Each row's episode, its state, and its action and next state as one index."""
    np.random.seed(seed)
    size = len(sums)
    rows = np.empty((3, min(episodes * steps, 12_000_000)), np.int32)
    count = 0
    for episode in range(episodes):
        state = 0
        for _ in range(steps):
            drawn = int(np.searchsorted(sums[state], np.random.random(), "right"))
            assert count < rows.shape[1]
            rows[0, count], rows[1, count], rows[2, count] = episode, state, drawn
            count += 1
            state = drawn % (size + 2)
            if state >= size:
                break
    return rows[0, :count], rows[1, :count], rows[2, :count]


def with_endings(name: str, moves: Array, discount: float, steps: int, limit: float, logger: Array) -> Bed:
    """A bed whose first ending costs 1 and whose second pays 1."""
    costs, rewards = (np.broadcast_to(row, moves.shape) for row in np.eye(moves.shape[2])[-2:])
    return Bed(name, moves, costs, rewards, discount, steps, limit, logger, logger)


def lake() -> Bed:
    """The slippery 8 × 8 FrozenLake. The logger is the best policy, with a fifth of its actions uniform."""
    tiles = "SFFFFFFF FFFFFFFF FFFHFFFF FFFFFHFF FFFHFFFF FHHFFFHF FHFFHFHF FFFHFFFG".replace(" ", "")
    frozen = [cell for cell, tile in enumerate(tiles) if tile in "SF"]
    moves = np.zeros((len(frozen), 4, len(frozen) + 2))
    for state, cell in enumerate(frozen):
        for action, slip in np.ndindex(4, 3):
            step = [(0, -1), (1, 0), (0, 1), (-1, 0)][(action + slip - 1) % 4]
            row, column = np.clip(np.add(divmod(cell, 8), step), 0, 7)
            entered = 8 * row + column
            moves[state, action, frozen.index(entered) if entered in frozen else "HG".index(tiles[entered]) - 2] += (
                1 / 3
            )
    bed = with_endings("Lake", moves, 0.99, 1_000, 0.04, np.full((len(frozen), 4), 0.25))
    best = bed.best_policy()
    return replace(bed, logger=0.8 * best + 0.05, candidate=best)


def machine() -> Bed:
    """A machine with 20 levels of wear is run, serviced or replaced. Running may break it, which costs 1."""
    run, service, renew = range(3)
    moves, costs, rewards = np.zeros((3, 20, 3, 22))
    for wear in range(20):
        breaks = 0.05 * (wear / 19) ** 2
        for action, after, chance in [
            (run, 0, breaks),
            (run, wear, 0.7 * (1 - breaks)),
            (run, min(wear + 1, 19), 0.3 * (1 - breaks)),
            (service, max(wear - 2, 0), 0.7),
            (service, wear, 0.3),
            (renew, 0, 0.5),
            (renew, wear, 0.5),
        ]:
            moves[wear, action, after] += chance
    costs[1:, run, 0] = 1
    rewards[:, run], rewards[:, service] = 1 - costs[:, run], 0.3
    logger = np.repeat([[0.95, 0.04, 0.01], [0.85, 0.05, 0.1]], [8, 12], axis=0)
    return Bed("Machine", moves, costs, rewards, 0.99, 1_000, 0.5, logger, np.eye(3)[[run] * 12 + [renew] * 8])


def garnet(size: int = 50) -> Bed:
    """Four actions with five random successors each, and a uniform logger."""
    rng = np.random.default_rng(0)
    moves, amounts = np.zeros((size, 4, size + 2)), np.zeros((2, size, 4, 1))
    for state, action in np.ndindex(size, 4):
        successors = rng.choice(size, 5, replace=False)
        moves[state, action, successors] = rng.dirichlet(np.ones(5))
        amounts[:, state, action, 0] = rng.random(2)
    costs, rewards = np.broadcast_to(amounts, (2, *moves.shape))
    uniform = np.full((size, 4), 0.25)
    bed = Bed("Garnet", moves, costs, rewards, 0.95, 100, 8, uniform, uniform)
    return replace(bed, candidate=bed.best_policy())


def sepsis() -> Bed:
    """ICU-Sepsis (Choudhary, Gupta and Thomas, 2024), with a first step that draws the patient. Death costs 1."""
    package = find_spec("icu_sepsis")
    assert package and package.origin, "pip install --no-deps icu-sepsis"
    arrays = np.load(Path(package.origin).parent / "envs" / "assets" / "dynamics.npz")
    patients = np.concatenate([np.broadcast_to(arrays["d_0"], (1, 25, 716)), arrays["tx_mat"][:713]])[..., :715]
    clinicians = np.vstack([np.eye(25)[0], arrays["expert_policy"][:713]])
    clinicians /= clinicians.sum(1, keepdims=True)
    bed = with_endings("Sepsis", np.pad(patients, [(0, 0), (0, 0), (1, 0)]), 0.999, 500, 0, clinicians)
    usual = clinicians >= np.minimum(0.1, clinicians.max(1, keepdims=True))
    return replace(bed, limit=bed.values(clinicians, bed.costs)[0], candidate=bed.best_policy(usual))
