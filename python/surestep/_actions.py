"""Gymnasium's action spaces as a layout. A flat action has the entries of every Box, and then every whole number."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import refuse

Unflatten = Callable[[NDArray[Any]], Any]


def _parts(space: Any) -> list[tuple[Any, Any]] | None:
    from gymnasium import spaces

    if isinstance(space, spaces.Dict) and all(isinstance(key, str | int) for key in space):
        return list(space.spaces.items())
    return list(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def leaves(space: Any) -> Iterator[Any]:
    """The spaces within any Dict or Tuple, in order."""
    if (parts := _parts(space)) is None:
        yield space
    else:
        for _, part in parts:
            yield from leaves(part)


def action_layout(space: Any, name: str, where: str = "action") -> dict[str, Any]:
    """The layout of a space of the environment `name`."""
    from gymnasium import spaces

    if (parts := _parts(space)) is not None:
        layouts = [[key, action_layout(part, name, f"{where}[{key!r}]")] for key, part in parts]
        return {"parts": layouts, "is_tuple": isinstance(space, spaces.Tuple)}
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return {"shape": [int(length) for length in space.shape], "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete):
        return {"counts": int(space.n), "starts": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        counts = np.asarray(space.nvec, int) if isinstance(space, spaces.MultiDiscrete) else np.full(space.shape, 2)
        starts = getattr(space, "start", 0) + 0 * counts
        return {"counts": counts.tolist(), "starts": starts.tolist(), "dtype": str(space.dtype)}
    help = "wrap it into a Box of floats, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
    raise refuse(name, f"the space of {where} is {space}, which a network cannot choose from", help)


def _continuous_entries(layout: dict[str, Any]) -> int:
    if "parts" in layout:
        return sum(_continuous_entries(part) for _, part in layout["parts"])
    return int(np.prod(layout["shape"])) if "shape" in layout else 0


def unflattener(layout: dict[str, Any]) -> Unflatten:
    """Turns a flat action into one of the space."""
    next_entry = {"continuous": 0, "whole": _continuous_entries(layout)}

    def of(layout: dict[str, Any]) -> Unflatten:
        if "parts" in layout:
            parts = {key: of(part) for key, part in layout["parts"]}
            if layout["is_tuple"]:
                return lambda flat: tuple(part(flat) for part in parts.values())
            return lambda flat: {key: part(flat) for key, part in parts.items()}
        kind, shape = ("continuous", layout["shape"]) if "shape" in layout else ("whole", np.shape(layout["counts"]))
        first = next_entry[kind]
        end = next_entry[kind] = first + int(np.prod(shape))
        if "dtype" not in layout:
            return lambda flat: int(flat[first])
        dtype = np.dtype(layout["dtype"])
        if first == 0 and len(shape) == 1:
            return lambda flat: flat[:end].astype(dtype, copy=False)
        return lambda flat: flat[first:end].reshape(shape).astype(dtype, copy=False)

    return of(layout)
