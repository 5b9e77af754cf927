"""Tuples as the names of states and actions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._errors import refuse
from ._names import name_text, plain_header
from ._tables import Table

_ROLES = {"state": ("state", "next_state"), "action": ("action",)}


def is_name(keys: tuple[object, ...]) -> bool:
    """Whether these keys of a problem lead to a place where a tuple is one state or action."""
    match keys:
        case ("start",) | ("states", _) | ("policies", _, _):
            return True
        case ("transitions", _, role, *_):
            return role in ("state", "action", "next_state")
    return False


def require_own_names(transitions: Any, listed: Any, column: Mapping[str, str]) -> None:
    """Refuses a tuple with the text of another state or action. `transitions` is a table or a list of rows."""
    column = {plain_header(role): header for role, header in column.items()}
    for noun, roles in _ROLES.items():
        values = [value for role in roles for value in _values(transitions, role, column)]
        _require_distinct([*values, *listed] if noun == "state" and isinstance(listed, list | tuple) else values, noun)


def _values(transitions: Any, role: str, column: Mapping[str, str]) -> Iterator[Any]:
    if isinstance(transitions, Table):
        for header, cells in zip(transitions.headers, transitions.columns, strict=True):
            is_wanted = plain_header(header) == plain_header(column.get(role, role))
            if is_wanted and getattr(getattr(cells[:], "dtype", None), "kind", "O") in "OU":
                yield from cells[:]
    elif isinstance(transitions, list | tuple):
        for entry in (row.get(role) for row in transitions if isinstance(row, Mapping)):
            yield from entry if isinstance(entry, list) else [entry]


def _require_distinct(values: Iterable[Any], noun: str) -> None:
    values = [value for value in values if isinstance(value, tuple | str)]
    try:
        distinct = dict.fromkeys(values)
    except TypeError as error:
        raise refuse(
            "problem", f"a {noun} is a tuple with an {error}", "make it of numbers, text and tuples"
        ) from error
    by_text: dict[str, object] = {value.strip(): value for value in distinct if isinstance(value, str)}
    for value in (value for value in distinct if isinstance(value, tuple)):
        other = by_text.setdefault(name_text(value), value)
        if other is not value:
            cause = f"the {noun}s {other!r} and {value!r} would have one name"
            raise refuse("problem", cause, f"if they are one {noun}, write it one way; otherwise rename one")
