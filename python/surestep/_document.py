"""A dict as the text of a problem file, so that one reader checks both."""

import json
import numbers
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from ._arrays import is_sparse, plain
from ._names import name_text
from ._options import by_label, is_path, refuse
from ._policy import TablePolicy
from ._tables import Inputs, is_frame

_DEEPEST = 8
Keys = tuple[object, ...]


def _label(keys: Keys) -> str:
    return "problem" + "".join(f"[{key!r}]" for key in keys)


def _quoted(text: object) -> str:
    return json.dumps(name_text(text), ensure_ascii=False).replace("\x7f", "\\u007f")


def by_state(array: Any, states: Any, place: str) -> dict[str, Any]:
    """An array with an entry or a row for each state, as columns. States are numbered from 0 unless they are listed."""
    array = plain(array, place)
    if array.ndim not in (1, 2) or (states is not None and len(states) != len(array)):
        raise refuse(place, f"the array has the shape {array.shape}", "give it an entry or a row for each state")
    names = np.arange(len(array)) if states is None else [name_text(state) for state in states]
    columns = {"probability": array} if array.ndim == 1 else {f"x{at}": column for at, column in enumerate(array.T)}
    return {"state": names, **columns}


def _choices(row: Any, place: str) -> Mapping[Any, Any]:
    row = by_label(row)
    if isinstance(row, list | set) or getattr(row, "ndim", 0) > 0:
        raise refuse(place, f"it is {row!r:.60}", "give an action, or a dict of action to probability")
    return row if isinstance(row, Mapping) else {name_text(row): 1}


def policy_columns(policy: Any, states: Any, place: str) -> Any:
    """A policy as a frame, from a frame, a mapping, an action for each state, or probabilities of shape (S, A)."""
    policy = by_label(policy)
    if is_frame(policy):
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


@dataclass
class Document:
    """Writes each value on a line of its own, so that a message's line can be told as the keys that lead there."""

    content: Mapping[str, Any]
    inputs: Inputs

    def text(self) -> str:
        return "".join(line + "\n" for _, line in self._lines())

    def place(self, line: int) -> str:
        return _label(next(islice(self._lines(), line - 1, None), ((), ""))[0])

    def _lines(self) -> Iterator[tuple[Keys, str]]:
        yield (), ""
        for key, value in self.content.items():
            yield from self._entry((key,), f"{_quoted(key)} = ", value, "")

    def _frame(self, keys: Keys, value: Any) -> Any:
        """The table that `value` stands for, if it is one."""
        is_array, states = isinstance(value, np.ndarray) or is_sparse(value), self.content.get("states")
        if keys == ("prediction", "features") and hasattr(value, "iloc"):
            # Every column but the state is a feature, which an index is not.
            return value.rename_axis([name if str(name).lower() == "state" else None for name in value.index.names])
        if is_frame(value):
            return value
        if keys == ("transitions",) and isinstance(value, Mapping):
            return value
        if keys[:-1] == ("policies",) and (is_array or isinstance(value, list | TablePolicy)):
            return policy_columns(value, states, _label(keys))
        if keys in (("start",), ("prediction", "features"), ("prediction", "weighting")):
            return by_state(value, states, _label(keys)) if is_array or isinstance(value, list) else None
        return None

    def _entry(self, keys: Keys, before: str, value: Any, after: str) -> Iterator[tuple[Keys, str]]:
        value = value if keys[-1] in ("states", "initial_weights") else by_label(value)
        value = np.asarray(value) if isinstance(value, np.matrix) else value
        if len(keys) > _DEEPEST:
            raise refuse(_label(keys), "this is nested too deeply", "follow the keys of a problem file")
        if len(keys) <= 2 and (frame := self._frame(keys, value)) is not None:
            value = self.inputs.table(_label(keys), frame)
        if isinstance(value, tuple) and keys[-1] in ("state", "next_state"):
            raise refuse(_label(keys), "a tuple could be one state or several", "give a string for one, or a list")
        if isinstance(value, Mapping):
            yield keys, before + "{"
            for key, item in value.items():
                yield from self._entry((*keys, key), f"{_quoted(key)} = ", item, ",")
            yield keys, "}" + after
        elif isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
            is_flat = not any(item is None or isinstance(item, Mapping | list | tuple | np.ndarray) for item in value)
            yield keys, before + "[" + (", ".join(_scalar(keys, item) for item in value) if is_flat else "")
            for at, item in enumerate(() if is_flat else value):
                yield from self._entry((*keys, at), "", item, ",")
            yield keys, "]" + after
        elif value is not None or len(keys) > (2 if keys[0] in ("prediction", "proposal") else 1):
            yield keys, before + _scalar(keys, value) + after


def _scalar(keys: Keys, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, float | np.floating | Fraction | Decimal):
        # A whole float may name a state, as it does in a table.
        return _quoted(str(value).removesuffix(".0"))
    if is_path(value):
        return _quoted(os.fspath(value))
    raise refuse(_label(keys), f"{value!r:.40} is not a number, a name, a list or a dict", "give one of those")
