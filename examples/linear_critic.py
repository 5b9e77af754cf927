"""A tile-coded linear critic that diverges under TD, what `diagnose` says of it, and the fix that it recommends.

`diagnose` is exact for such a critic. For a network that still trains, use `surestep.Monitor`.
"""

import numpy as np
from numpy.typing import NDArray

import surestep

Array = NDArray[np.float64]
DISCOUNT, TILINGS, TILES, STEP_SIZE = 0.99, 4, 5, 0.1
FEATURES = TILINGS * (TILES + 1)


def active(states: Array) -> NDArray[np.int64]:
    """The tile of each tiling that holds each state, from 0 to 1."""
    tilings = np.arange(TILINGS)
    return tilings * (TILES + 1) + (TILES * states[:, None] + tilings / TILINGS).astype(np.int64)


def values(weights: Array, states: Array) -> Array:
    return np.asarray(weights[active(states)].sum(axis=1))


# The log covers five states evenly, while the target policy always goes to the middle one.
# Every step pays 1, so every true value is 100.
states = np.tile(np.linspace(0.375, 0.575, 5), 20)
next_states = np.full(len(states), 0.475)
rewards = np.ones(len(states))


def gradient(errors: Array) -> Array:
    """The mean of error × φ over the log."""
    return np.bincount(active(states).ravel(), np.repeat(errors, TILINGS), FEATURES) / len(states)


def td(steps: int) -> Array:
    weights = np.zeros(FEATURES)
    for _ in range(steps):
        weights += STEP_SIZE * gradient(rewards + DISCOUNT * values(weights, next_states) - values(weights, states))
    return weights


def with_target_network(rounds: int) -> Array:
    """Fits the weights to a frozen target by least squares, and only then renews the target."""
    fit = np.linalg.pinv(np.eye(FEATURES)[active(states)].sum(axis=1), rcond=1e-10)
    weights = np.zeros(FEATURES)
    for _ in range(rounds):
        weights = fit @ (rewards + DISCOUNT * values(weights, next_states))
    return weights


log = {"active_features": active(states), "next_active_features": active(next_states), "reward": rewards}
diagnosis = surestep.diagnose(log, discount=DISCOUNT, step_size=STEP_SIZE)
print(diagnosis)

diverged = abs(values(td(steps=20_000), states)).max()
fixed = values(with_target_network(rounds=2_000), states)
print(f"TD's values reach {diverged:.0e}. With the target network they are {fixed.min():.1f} to {fixed.max():.1f}.")
