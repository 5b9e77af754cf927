"""A small ReLU critic that diverges under TD, what `diagnose` says of it, and the cure.

The target policy moves away from the states that were logged, so the critic bootstraps from its own extrapolation.
"""

import numpy as np
from numpy.typing import NDArray

import surestep

Array = NDArray[np.float64]
DISCOUNT, UNITS = 0.9, 16
# Added to a squared length, as in RMSNorm. Where all of a state's ReLUs are off, the length alone would be 0.
EPSILON = 0.01


def features(inputs: Array, weights: Array, normalize: bool) -> tuple[Array, Array]:
    """The input of the last layer, and the length that it was divided by."""
    hidden = np.maximum(inputs @ weights, 0)
    length = np.sqrt((hidden**2).sum(axis=1, keepdims=True) + EPSILON) if normalize else np.ones((len(inputs), 1))
    return hidden / length, length


class Experiment:
    """A log in which every step pays 1, so that every true value is 10, and the critic's first weights."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.states = random.normal(size=(200, 2))
        self.next_states = 1.5 * self.states + 0.1 * random.normal(size=self.states.shape)
        self.rewards = np.ones(len(self.states))
        self.initial_weights = random.normal(size=(2, UNITS)) / 2

    def mean_value(self, step_size: float, normalize: bool) -> float:
        """Trains both layers by semi-gradient TD(0), until the values settle or explode."""
        weights, last = self.initial_weights.copy(), np.zeros(UNITS)
        for _ in range(round(500 / step_size)):
            phi, length = features(self.states, weights, normalize)
            values = phi @ last
            if abs(values.mean()) > 1e6:
                break
            errors = self.rewards + DISCOUNT * features(self.next_states, weights, normalize)[0] @ last - values
            slopes = (last - normalize * values[:, None] * phi) / length * (phi > 0)
            weights += step_size * self.states.T @ (slopes * errors[:, None]) / len(errors)
            last += step_size * errors @ phi / len(errors)
        return float(values.mean())

    def diagnosis(self) -> surestep.results.Diagnosis:
        """Of the features before any training."""
        phi, _ = features(self.states, self.initial_weights, normalize=False)
        next_phi, _ = features(self.next_states, self.initial_weights, normalize=False)
        return surestep.diagnose({"phi": phi, "next_phi": next_phi, "reward": self.rewards}, discount=DISCOUNT)


experiment = Experiment(seed=0)
diverged = [experiment.mean_value(step_size, normalize=False) for step_size in (0.1, 0.001)]
print("At step sizes 0.1 and 0.001, the mean value reaches {:.0e} and {:.0e}.".format(*diverged))

diagnosis = experiment.diagnosis()
print(diagnosis)

cured = experiment.mean_value(0.1, normalize=True)
print(f"With normalised feature vectors, the mean value is {cured:.1f}.")
