"""A small ReLU critic that diverges under TD, what `diagnose` says of it, and the cure.

The target policy moves away from the states that were logged, so the critic bootstraps from its own extrapolation.
"""

import numpy as np
from numpy.typing import NDArray

import surestep

Array = NDArray[np.float64]
DISCOUNT, UNITS = 0.9, 16

random = np.random.default_rng(0)
states = random.normal(size=(200, 2))
next_states, rewards = 1.5 * states + 0.1 * random.normal(size=states.shape), np.ones(len(states))
initial_weights = random.normal(size=(2, UNITS)) / 2


def features(inputs: Array, weights: Array, normalize: bool) -> tuple[Array, Array]:
    """The input of the last layer, and the length that it was divided by."""
    hidden = np.maximum(inputs @ weights, 0)
    length = np.linalg.norm(hidden, axis=1, keepdims=True) if normalize else np.ones((len(inputs), 1))
    return hidden / length, length


def mean_value(step_size: float, normalize: bool) -> float:
    """Trains both layers by semi-gradient TD(0), until the values settle or explode. The true value is 10."""
    weights, last = initial_weights.copy(), np.zeros(UNITS)
    for _ in range(round(500 / step_size)):
        phi, length = features(states, weights, normalize)
        values = phi @ last
        if abs(values.mean()) > 1e6:
            break
        errors = rewards + DISCOUNT * features(next_states, weights, normalize)[0] @ last - values
        slopes = (last - normalize * values[:, None] * phi) / length * (phi > 0)
        weights += step_size * states.T @ (slopes * errors[:, None]) / len(states)
        last += step_size * errors @ phi / len(states)
    return float(values.mean())


diverged = [mean_value(step_size, normalize=False) for step_size in (0.1, 0.001)]
print("At step sizes 0.1 and 0.001, the mean value reaches {:.0e} and {:.0e}.".format(*diverged))

phi, next_phi = (features(inputs, initial_weights, normalize=False)[0] for inputs in (states, next_states))
diagnosis = surestep.diagnose({"phi": phi, "next_phi": next_phi, "reward": rewards}, discount=DISCOUNT)
print(diagnosis)

cured = mean_value(0.1, normalize=True)
print(f"With feature vectors of length 1, the mean value is {cured:.1f}.")
