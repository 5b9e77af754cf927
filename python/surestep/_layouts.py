"""Arrays whose first axis is the state, as QuantEcon has them."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import by_number, is_sparse, plain
from ._errors import refuse

Layout: TypeAlias = Literal["by_action", "by_state"]


def _cube(array: Any, name: str) -> NDArray[Any] | None:
    """The array, if it is one dense block with three axes. A list of matrices is none."""
    if isinstance(array, list | tuple) and any(hasattr(item, "shape") for item in array):
        return None
    try:
        is_cube = not is_sparse(array) and np.ndim(array) == 3
    except ValueError:
        return None
    return plain(array, name) if is_cube else None


def is_by_state(transitions: Any, signals: Mapping[str, Any], layout: Layout | None) -> bool:
    """Whether the first axis is the state. Refuses a square array whose two readings differ."""
    if layout not in (None, "by_action", "by_state"):
        raise refuse("layout", f"it is {layout!r:.60}", 'give "by_action" or "by_state"')
    if layout is not None or (cube := _cube(transitions, "transitions")) is None:
        return layout == "by_state"
    if len(set(cube.shape)) > 1:
        return bool(cube.shape[0] == cube.shape[2])
    for array in (cube, *(_cube(array, name) for name, array in signals.items())):
        if array is not None and array.shape == cube.shape and not np.array_equal(array, array.swapaxes(0, 1)):
            raise refuse(
                "transitions",
                "there are as many actions as states, so either could be the first axis",
                'if it is indexed [action, state, next state], as in pymdptoolbox, pass layout="by_action"; '
                'if [state, action, next state], as in QuantEcon, pass layout="by_state"',
            )
    return False


def columns_by_state(transitions: Any, signals: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    """The number of states and the table of transitions, from probabilities of shape (S, A, S)."""
    cube = plain(transitions, "transitions")
    if cube.ndim != 3 or cube.shape[0] != cube.shape[2] or not cube.size:
        raise refuse("transitions", f"the array has the shape {cube.shape}", "give it the shape (S, A, S)")
    size, action_count, _ = cube.shape

    def by_pair(array: Any, name: str) -> NDArray[Any]:
        amounts = plain(by_number(array, name), name)
        if amounts.shape not in (cube.shape[:2], (size,), cube.shape):
            wanted = f"{cube.shape[:2]}, ({size},) or {cube.shape}"
            raise refuse(name, f"the array has the shape {amounts.shape}", f"give it the shape {wanted}")
        return np.repeat(amounts, action_count) if amounts.ndim == 1 else amounts.reshape(-1, *amounts.shape[2:])

    states, actions = np.divmod(np.arange(size * action_count), action_count)
    amounts = {name: by_pair(array, name) for name, array in signals.items()}
    return columns_by_pair(cube.reshape(-1, size), amounts, states, actions)


def columns_by_pair(
    transitions: Any, signals: Mapping[str, Any], states: Any, actions: Any
) -> tuple[int, dict[str, Any]]:
    """The same from a dense or sparse row for each pair of `states` and `actions`."""
    matrix = transitions.tocsr() if is_sparse(transitions) else plain(transitions, "transitions")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise refuse("transitions", f"the array has the shape {matrix.shape}", "give it the shape (pairs, S)")
    count, size = matrix.shape
    states, actions = _indices(states, "s_indices", count), _indices(actions, "a_indices", count)
    if states.max() >= size:
        raise refuse("s_indices", f"it has {states.max()}", f"give whole numbers from 0 to {size - 1}")
    pairs, repeats = np.unique(np.stack([states, actions], 1), axis=0, return_counts=True)
    for state, action in pairs[repeats > 1][:1]:
        raise refuse("a_indices", f"action {action} in state {state} is listed twice", "keep one row")

    rows, following, chances = entries(matrix)
    columns = {"state": states[rows], "action": actions[rows], "next_state": following, "probability": chances}
    for name, array in signals.items():
        amounts = plain(array, name)
        if amounts.shape not in ((count,), matrix.shape):
            raise refuse(name, f"the array has the shape {amounts.shape}", f"give it the shape ({count},)")
        columns[name] = amounts[rows] if amounts.ndim == 1 else amounts[rows, following]
    return size, available(columns, size) if np.ndim(signals["reward"]) == 1 else columns


def _indices(array: Any, name: str, count: int) -> NDArray[np.int64]:
    indices = plain(array, name)
    if indices.shape != (count,) or indices.dtype.kind not in "iu" or indices.min() < 0:
        raise refuse(name, f"these are not {count} whole numbers from 0 up", "give one for each row of probabilities")
    return indices.astype(np.int64)


def available(columns: dict[str, Any], size: int) -> dict[str, Any]:
    """Without the actions whose reward is minus infinity."""
    is_kept = columns["reward"] != -np.inf
    for state in np.setdiff1d(np.arange(size), columns["state"][is_kept])[:1]:
        help = "give it one with a finite reward; an ending is a state that only stays where it is, with a reward of 0"
        raise refuse("rewards", f"state {state} has no available action", help)
    return columns if is_kept.all() else {name: column[is_kept] for name, column in columns.items()}


def at(matrix: Any, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(matrix[rows, columns]).ravel()


def entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Rows, columns and values. An empty row keeps a 0, so that it is reported as not adding up to 1."""
    rows, columns = matrix.nonzero()
    empty = np.flatnonzero(np.bincount(rows, minlength=matrix.shape[0]) == 0)
    rows, columns = np.concatenate([rows, empty]), np.concatenate([columns, np.zeros_like(empty)])
    return rows, columns, at(matrix, rows, columns)
