"""A dict with the keys of a problem file, as the plain values and tables that the library reads."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from ._arrays import is_sparse, plain
from ._errors import refuse
from ._names import name_text
from ._options import by_label, is_path
from ._plan import PlanPolicy
from ._policy import TablePolicy
from ._tables import is_frame, table
from ._tuples import is_name

_DEEPEST = 8
Keys = tuple[object, ...]


def _label(keys: Keys) -> str:
    return "problem" + "".join(f"[{key!r}]" for key in keys)


def by_state(array: Any, states: Any, place: str) -> dict[str, Any]:
    """An array with an entry or a row for each state, as columns. States are numbered from 0 unless they are listed."""
    array = plain(array, place)
    if array.ndim not in (1, 2) or (states is not None and len(states) != len(array)):
        raise refuse(place, f"the array has the shape {array.shape}", "give it an entry or a row for each state")
    names = np.arange(len(array)) if states is None else [name_text(state) for state in states]
    columns = {"probability": array} if array.ndim == 1 else {f"x{at}": column for at, column in enumerate(array.T)}
    return {"state": names, **columns}


def by_pair(array: Any, states: Any, place: str) -> dict[str, Any]:
    """Features of the shape (S, A, n) as columns. Actions are numbered from 0."""
    array = plain(array, place)
    if array.ndim != 3:
        raise refuse(place, f"the array has the shape {array.shape}", "give it the shape (states, actions, features)")
    size, action_count, feature_count = array.shape
    names = by_state(np.zeros(size), states, place)["state"]
    columns = {f"x{at}": column for at, column in enumerate(array.reshape(-1, feature_count).T)}
    return {"state": np.repeat(names, action_count), "action": np.tile(np.arange(action_count), size), **columns}


def _choices(row: Any, place: str) -> Mapping[Any, Any]:
    row = by_label(row)
    if isinstance(row, list | set) or getattr(row, "ndim", 0) > 0:
        raise refuse(place, f"it is {row!r:.60}", "give an action, or a dict of action to probability")
    return row if isinstance(row, Mapping) else {name_text(row): 1}


def _is_columns(policy: Any) -> bool:
    """Whether it is a dict of columns, as `to_dict` gives, and not one of states."""
    if not isinstance(policy, Mapping) or not {"state", "action"} <= policy.keys():
        return False
    return isinstance(policy["state"], list | np.ndarray) or hasattr(policy["state"], "to_pylist")


def policy_columns(policy: Any, states: Any, place: str) -> Any:
    """A policy as a frame, from a frame, a mapping, an action for each state, or probabilities of shape (S, A)."""
    policy = policy.to_dict() if isinstance(policy, PlanPolicy) else by_label(policy)
    if is_frame(policy) or _is_columns(policy):
        return policy
    if isinstance(policy, Mapping):
        choices = {state: _choices(row, f"{place}[{state!r}]") for state, row in policy.items()}
        return [{"state": s, "action": a, "probability": p} for s, row in choices.items() for a, p in row.items()]
    if callable(policy):
        raise refuse(place, "a function has no table of probabilities", "give a dict or an array, or use certify")
    names, *columns = by_state(policy, states, place).values()
    if np.ndim(policy) == 1:
        return {"state": names, "action": columns[0]}
    if len(columns) == 1 and columns[0].dtype.kind != "f":
        cause = "one column of whole numbers could be actions or probabilities"
        raise refuse(place, cause, "give actions the shape (S,), or probabilities as floats")
    actions = np.tile(np.arange(len(columns)), len(names))
    return {"state": np.repeat(names, len(columns)), "action": actions, "probability": np.stack(columns, 1).ravel()}


@dataclass(frozen=True)
class Document:
    """A problem in memory."""

    name: str
    keys: dict[str, Any]


def document(problem: Mapping[str, Any]) -> Document:
    return Document("problem", _part((), problem, problem.get("states")))


def _frame(keys: Keys, value: Any, states: Any) -> Any:
    """The table that `value` stands for, if it is one."""
    is_array = isinstance(value, np.ndarray | list) or is_sparse(value)
    if keys in (("prediction", "features"), ("control", "features")) and hasattr(value, "iloc"):
        # Every column but the state and the action is a feature, which an index is not.
        roles = ("state", "action") if "control" in keys else ("state",)
        return value.rename_axis([name if str(name).lower() in roles else None for name in value.index.names])
    if keys == ("control", "features") and is_array:
        return by_pair(value, states, _label(keys))
    if is_frame(value) or (keys == ("transitions",) and isinstance(value, Mapping)):
        return value
    if keys[:-1] == ("policies",) and (is_array or isinstance(value, TablePolicy | PlanPolicy) or _is_columns(value)):
        return policy_columns(value, states, _label(keys))
    if is_array and keys in (
        ("start",),
        ("prediction", "features"),
        ("prediction", "weighting"),
        ("control", "weighting"),
    ):
        return by_state(value, states, _label(keys))
    return None


def _part(keys: Keys, value: Any, states: Any) -> Any:
    """The part of a problem that `keys` lead to."""
    last = keys[-1] if keys else None
    value = value if last in ("states", "initial_weights") else by_label(value)
    value = np.asarray(value) if isinstance(value, np.matrix) else value
    if len(keys) > _DEEPEST:
        raise refuse(_label(keys), "this is nested too deeply", "follow the keys of a problem file")
    if len(keys) <= 2 and (frame := _frame(keys, value, states)) is not None:
        return table(frame, _label(keys))
    if isinstance(value, tuple) and is_name(keys):
        return name_text(value)
    if isinstance(value, Mapping):
        may_leave_out = keys in ((), ("prediction",), ("control",), ("proposal",))
        entries = [(key, item) for key, item in value.items() if item is not None or not may_leave_out]
        parts = {name_text(key): _part((*keys, key), item, states) for key, item in entries}
        if len(parts) < len(entries):
            raise refuse(_label(keys), "two of its keys are the same name", "keep one of them")
        return parts
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
        is_flat = not any(item is None or isinstance(item, Mapping | list | tuple | np.ndarray) for item in value)
        return [_scalar(keys, item) if is_flat else _part((*keys, at), item, states) for at, item in enumerate(value)]
    return _scalar(keys, value)


def _scalar(keys: Keys, value: Any) -> bool | int | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float | np.floating | Fraction | Decimal):
        # A whole float may name a state, as it does in a table.
        return str(value).removesuffix(".0")
    if is_path(value):
        return name_text(os.fspath(value))
    raise refuse(_label(keys), f"{value!r:.40} is not a number, a name, a list or a dict", "give one of those")
