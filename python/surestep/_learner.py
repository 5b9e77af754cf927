"""The linear learners as a class, for use inside a training loop."""

import copy
import warnings
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import is_sparse, plain
from ._errors import refuse
from ._options import Number, flag, options


def _number(value: Number, name: str) -> float:
    try:
        return float(Fraction(str(value)) if "/" in str(value) else str(value))
    except (ValueError, ZeroDivisionError):
        raise refuse(name, f"it is {value!r:.60}", "give one number") from None


class Learner:
    """A linear estimate of the target policy's values, which learns from one transition at a time.

    `method` is one of those of `learn`. `weights` is the number of features, or the weights to start from. Features are
    an array, a SciPy sparse row, or a dict of index to value. For "abtd", `lambda_` is the cap ξ, which may be
    above 1. The ζ of `learn` needs both policies in every state, which a learner does not have.

    A pickle or a copy goes on exactly as the original would, also in the middle of an episode.
    """

    def __init__(
        self,
        method: str,
        weights: int | ArrayLike,
        *,
        discount: Number,
        step_size: Number | None = None,
        lambda_: Number = 0,
        eta: Number = 1,
        beta: Number | None = None,
    ) -> None:
        if step_size is None and method != "lstd":
            raise refuse("step_size", "it is missing", "give one; the safe_step_size of analyze or diagnose is one")
        is_count = isinstance(weights, int | np.integer)
        initial = np.zeros(max(np.asarray(weights).item(), 0)) if is_count else plain(weights, "weights").astype(float)
        if initial.ndim != 1:
            raise refuse("weights", f"they have the shape {initial.shape}", "give a vector, or the number of features")
        cap = _number(lambda_, "lambda_") if method == "abtd" else None
        setting = options(method=method, step_size=step_size, lambda_=lambda_ if cap is None else 0, eta=eta, beta=beta)
        self._native = _native.Learner(setting, _number(discount, "discount"), initial.tolist(), cap)
        self._size = initial.size
        if setting.get("eta", 1) not in (1, "1") and not self._native.uses_eta():
            warnings.warn(f"eta is ignored, because {method} has no second weights", stacklevel=2)
        if beta is not None and not self._native.uses_beta():
            warnings.warn(f"beta is ignored, because {method} has no follow-on trace", stacklevel=2)

    def update(
        self,
        features: Any,
        reward: float,
        next_features: Any,
        *,
        terminated: bool = False,
        truncated: bool = False,
        behavior_probability: float | None = None,
        target_probability: float | None = None,
    ) -> None:
        """Learns from one step. Of Gymnasium's two flags, termination drops the next value, and both restart traces.

        The probabilities are those of the action taken. Leave them out for data from the target policy itself.
        """
        if (behavior_probability is None) != (target_probability is None):
            raise refuse("probabilities", "only one of the two is given", "give both, or neither")
        target, behavior = (1.0 if it is None else it for it in (target_probability, behavior_probability))
        following, is_cut = (
            None if flag(terminated, "terminated") else self._vector(next_features),
            flag(truncated, "truncated"),
        )
        self._native.update(self._vector(features), reward, following, target, behavior)
        if is_cut:
            self._native.restart()

    def predict(self, features: Any) -> float:
        """The estimated value."""
        return self._native.value(self._vector(features))

    @property
    def weights(self) -> NDArray[np.float64]:
        """A copy of the weights."""
        return self._native.weights()

    def __copy__(self) -> "Learner":
        """A copy that shared its weights with the original would be the same learner."""
        return copy.deepcopy(self)

    def _vector(self, features: Any) -> Any:
        if isinstance(features, Mapping) and all(hasattr(index, "__index__") and index >= 0 for index in features):
            return [(index, float(value)) for index, value in features.items()]
        if is_sparse(features) and features.shape in ((self._size,), (1, self._size)):
            row = features.tocsr(copy=True)
            row.sum_duplicates()
            return list(zip(row.indices.tolist(), row.data.tolist(), strict=True))
        if np.shape(features) not in ((self._size,), (1, self._size)):
            help = f"give {self._size} numbers, or a dict of indices from 0"
            raise refuse("features", f"{features!r:.60} does not fit the weights", help)
        return np.ascontiguousarray(plain(features, "features"), np.float64).ravel()
