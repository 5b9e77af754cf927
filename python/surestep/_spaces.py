"""Gymnasium's spaces as a layout, which is plain data that is saved with a policy and needs only NumPy."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._actions import action_layout, leaves
from ._errors import refuse

Flatten = Callable[[Any], NDArray[np.float32]]

_WIDEST = 32_768
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Shapes:
    """What a network for these spaces needs. Continuous entries have bounds, and discrete ones have choices."""

    layout: str
    observation_width: int
    choices: list[int]
    first_choices: list[int]
    low: list[float]
    high: list[float]
    has_parts: bool


def _layout(space: Any, name: str, where: str) -> dict[str, Any]:
    from gymnasium import spaces

    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return {"shape": [int(length) for length in space.shape]}
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return {"counts": counts.tolist(), "starts": (getattr(space, "start", 0) + 0 * counts).tolist()}
    if isinstance(space, spaces.Tuple) or (
        isinstance(space, spaces.Dict) and all(isinstance(k, str | int) for k in space)
    ):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return {"parts": [[key, _layout(part, name, f"{where}[{key!r}]")] for key, part in parts]}
    help = "wrap it into Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
    raise refuse(name, f"the space of {where} is {space}, which a network cannot take", help)


def _width(layout: dict[str, Any]) -> int:
    if "parts" in layout:
        return sum(_width(part) for _, part in layout["parts"])
    return int(np.prod(layout["shape"]) if "shape" in layout else np.sum(layout["counts"]))


def shapes(observations: Any, actions: Any, name: str) -> Shapes:
    """The shapes for these spaces of the environment `name`."""
    from gymnasium import spaces

    layout: dict[str, Any] = {"observation": _layout(observations, name, "observation")}
    if not isinstance(actions, spaces.Discrete):
        layout["action"] = action_layout(actions, name)
    choices, firsts, low, high = [], [], [], []
    for space in leaves(actions):
        if isinstance(space, spaces.Box):
            low += _inward(space.low, space.high)
            high += _inward(space.high, space.low)
        else:
            entries = action_layout(space, name)
            choices += np.ravel(entries["counts"]).tolist()
            firsts += np.ravel(entries["starts"]).tolist()
    width = _width(layout["observation"])
    if not (1 <= width <= _WIDEST and 1 <= sum(choices) + len(low) <= _WIDEST):
        cause = f"an observation has {width} numbers, and an action {sum(choices) + len(low)}"
        raise refuse(name, cause, f"give each from 1 to {_WIDEST}")
    has_parts = not isinstance(actions, spaces.Discrete | spaces.Box)
    return Shapes(json.dumps(layout), width, choices, firsts, [*map(min, low, high)], high, has_parts)


def _inward(bound: NDArray[Any], other: NDArray[Any]) -> list[float]:
    """A bound in single precision, rounded towards the `other` so that actions stay inside the space."""
    exact, towards = (np.clip(side.astype(np.float64), -_LARGEST, _LARGEST).ravel() for side in (bound, other))
    near = exact.astype(np.float32)
    inside = np.where((near - exact) * (towards - exact) < 0, np.nextafter(near, towards.astype(np.float32)), near)
    return [float(value) for value in inside]


def flattener(layout: dict[str, Any], where: str = "observation") -> Flatten:
    """Checks an observation, and flattens it as `gymnasium.spaces.flatten` does."""

    def misfit(value: Any, wanted: str) -> Exception:
        found = f"has the shape {value.shape}" if getattr(value, "size", 0) > 1 else f"is {value!r:.60}"
        return refuse(where, f"it {found}, and its space has {wanted}", "make the observation and its space agree")

    if "parts" in layout:
        parts = [(key, flattener(part, f"{where}[{key!r}]")) for key, part in layout["parts"]]

        def joined(value: Any) -> NDArray[np.float32]:
            try:
                return np.concatenate([flatten(value[key]) for key, flatten in parts])
            except (LookupError, TypeError) as error:
                raise misfit(value, f"the parts {[key for key, _ in parts]}") from error

        return joined

    if "shape" in layout:
        shape = tuple(layout["shape"])

        def copied(value: Any) -> NDArray[np.float32]:
            try:
                array = np.array(value, np.float32)
            except (TypeError, ValueError) as error:
                raise misfit(value, f"the shape {shape}") from error
            if array.shape != shape:
                raise misfit(array, f"the shape {shape}")
            return array if len(shape) == 1 else array.ravel()

        return copied

    counts, starts, width = np.array(layout["counts"]), np.array(layout["starts"]), _width(layout)
    offsets = np.cumsum(counts).reshape(counts.shape) - counts

    def one_hot(value: Any) -> NDArray[np.float32]:
        array = np.asarray(value)
        is_whole = array.shape == counts.shape and array.dtype.kind in "biu"
        if not is_whole or not ((starts <= array) & (array < starts + counts)).all():
            raise misfit(value, f"whole numbers from {starts} to {starts + counts - 1}")
        flat = np.zeros(width, np.float32)
        flat[offsets + array.astype(np.int64) - starts] = 1
        return flat

    return one_hot
