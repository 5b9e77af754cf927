"""A monitor for a critic that is still training."""

import copy
import operator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import plain
from ._errors import InputError, refuse
from .results import Monitoring

Array: TypeAlias = Any
"""An array of NumPy, PyTorch or JAX, or a list."""

_ONE_EACH = "give one number for each transition, with the shape (n,) or (n, 1)"
_HELP_WITH_MATRIX = {
    "values": "give the value of the action taken, as q.gather(1, actions), and of several critics the least",
    "next_values": "give the value of the greedy or the actor's action, as q.max(1).values",
}


def _numbers(given: Array, name: str) -> NDArray[Any]:
    """In main memory, without a gradient, and in a type that NumPy knows."""
    if type(given) is not np.ndarray:
        try:
            if hasattr(given, "detach"):
                # NumPy has no bfloat16, and some devices have no doubles.
                given = given.detach().cpu()
                given = (given.double() if given.is_floating_point() else given).numpy()
            given = plain(given, name)
        except InputError:
            raise
        except (TypeError, ValueError, RuntimeError) as error:
            cause = f"it cannot be read as an array: {error!s:.200}"
            raise refuse(name, cause, "give one array of numbers, outside any compiled function") from error
    array: NDArray[Any] = given
    # JAX's bfloat16 is of no kind that NumPy knows, but casts.
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise refuse(name, f"it holds {array.dtype}, not real numbers", "give an array of numbers")
    return array


def _column(given: Array, name: str) -> NDArray[Any]:
    array = _numbers(given, name)
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise refuse(name, f"its shape is {array.shape}", _HELP_WITH_MATRIX.get(name, _ONE_EACH))
    return array.ravel()


def _doubles(given: Array, name: str) -> NDArray[np.float64]:
    column = _column(given, name)
    return column.astype(np.float64, copy=not column.flags.aligned)


def _flags(given: Array) -> NDArray[np.bool_]:
    column = _column(given, "terminated")
    flags: NDArray[np.bool_] = column != 0
    if column.dtype.kind != "b" and (column != flags).any():
        raise refuse("terminated", "it holds more than 0 and 1", "give 1 or True where the episode terminated")
    return flags


def _real(given: Any, name: str) -> float:
    array = _numbers(given, name)
    if array.size != 1:
        raise refuse(name, f"its shape is {array.shape}", "give one number")
    return float(array.item())


def whole(given: Any, name: str, least: int = 0) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        number = -1
    if not least <= number < 2**63:
        raise refuse(name, f"it is {given!r:.60}", f"give an integer of {least} or more")
    return number


class Monitor:
    """Warns that a critic's values are blowing up. Check once before training, and then about every 100 updates.

    Args:
        discount: γ, for one step. A discount of 1 needs a horizon or a range of values.
        horizon: Every episode terminates within this many steps. A time limit past which you bootstrap is no horizon.
        min_reward, max_reward: The rewards of one step, as trained on. Declare them if the largest are rare.
        min_value, max_value: The range of the true values, in place of the one that follows from the rewards.
    """

    __module__ = "surestep"

    def __init__(
        self,
        *,
        discount: float,
        horizon: int | None = None,
        min_reward: float | None = None,
        max_reward: float | None = None,
        min_value: float | None = None,
        max_value: float | None = None,
    ) -> None:
        def end(given: float | None, name: str) -> float | None:
            return None if given is None else _real(given, name)

        self._native = _native.Monitor(
            _real(discount, "discount"),
            None if horizon is None else whole(horizon, "horizon", least=1),
            (end(min_reward, "min_reward"), end(max_reward, "max_reward")),
            (end(min_value, "min_value"), end(max_value, "max_value")),
        )

    def check(
        self,
        values: Array,
        next_values: Array,
        rewards: Array,
        terminated: Array | None = None,
        *,
        discounts: Array | None = None,
        updates: int | None = None,
    ) -> Literal["quiet", "diverging"]:
        """Takes a batch of transitions, and returns the verdict. A number that is not finite is an alarm.

        Args:
            values: Q(s, a), from the online network.
            next_values: Q(s′, a′) from the online network, for the greedy or the actor's a′, not yet discounted.
            rewards: As trained on. For n-step targets, their discounted sums.
            terminated: Where s′ ends the episode, so that its value is not read. Truncation is not termination.
            discounts: For n-step targets, γⁿ: one number, or one for each row.
            updates: The gradient updates so far. Give them at every check or at none.
        """
        values = _doubles(values, "values")
        if discounts is not None:
            discounts = _numbers(discounts, "discounts")
            discounts = _doubles(np.full(len(values), discounts) if discounts.ndim == 0 else discounts, "discounts")
        return self._native.check(
            values,
            _doubles(next_values, "next_values"),
            _doubles(rewards, "rewards"),
            None if terminated is None else _flags(terminated),
            discounts,
            None if updates is None else whole(updates, "updates"),
        )

    def add_rewards(self, rewards: Array) -> None:
        """Counts one-step rewards that the checks may miss, such as a rare bonus. It takes a number or any shape."""
        self._native.add_rewards(_doubles(_numbers(rewards, "rewards").ravel(), "rewards"))

    @property
    def verdict(self) -> Literal["quiet", "diverging"]:
        """`diverging` from the first alarm on. `quiet` promises nothing."""
        return self._native.verdict()

    @property
    def latest(self) -> dict[str, float]:
        """The latest check's `size`, `bound`, `mean_value` and `mean_td_error`, for a logger."""
        return dict(self._native.latest())

    def result(self) -> Monitoring:
        """The reason, what to do, the history and a page."""
        return Monitoring(self._native.answer())

    def __copy__(self) -> "Monitor":
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        return f"<surestep.Monitor: {self.verdict}>"
