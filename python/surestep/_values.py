"""JSON as objects whose keys are attributes."""

import copy
import keyword
import types
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")


def fraction(text: str) -> Fraction:
    """Through Decimal, because `int` refuses a string of thousands of digits."""
    above, _, below = text.partition("/")
    return Fraction(Decimal(above)) / Fraction(Decimal(below or 1))


class Named(Mapping[str, T]):
    """Values by name, as `costs["cost"]` or `costs.cost`."""

    def __init__(self, content: dict[str, Any], kind: Any = Any) -> None:
        self._content, self._kind = content, kind

    def _kind_of(self, key: str) -> Any:
        return self._kind

    def __getitem__(self, key: str) -> T:
        value: T = _converted(self._content[key], self._kind_of(key))
        return value

    def __getattr__(self, name: str) -> T:
        key = name[:-1] if keyword.iskeyword(name[:-1]) and name.endswith("_") else name
        if name.startswith("_") or key not in self._content:
            raise AttributeError(f"{type(self).__name__} has no {name!r}")
        return self[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def __len__(self) -> int:
        return len(self._content)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(_attribute, self._content)]

    def __repr__(self) -> str:
        return repr(dict(self))

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command prints, with keywords in its sentences where that has flags."""
        return copy.deepcopy(self._content)


class Record(Named[Any]):
    """A JSON object with known keys. One that does not apply is None, and `return` is `return_`."""

    exact: Named[Any] | None
    """The same keys as `Fraction`s, where they are known exactly."""

    def _kind_of(self, key: str) -> Any:
        return Fraction if key == "exact" else _hints(type(self)).get(_attribute(key), Any)

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *_hints(type(self))})

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            hints = {} if name.startswith("_") else _hints(type(self))
            if _attribute(name) in hints and name.rstrip("_") not in self._content:
                return None
            return super().__getattr__(name)


_hints = cache(get_type_hints)


def _attribute(key: str) -> str:
    return key + "_" if keyword.iskeyword(key) else key


def _converted(value: Any, kind: Any) -> Any:
    kind = get_args(kind)[0] if get_origin(kind) in (Union, types.UnionType) else kind
    inner = get_args(kind)[0] if get_args(kind) else kind
    if isinstance(value, list):
        return [_converted(item, inner) for item in value]
    if isinstance(value, dict):
        is_record = get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Record)
        return kind(value) if is_record else Named(value, inner)
    if isinstance(value, str) and kind is Fraction:
        return fraction(value)
    return float(value) if kind in (float, Any) and value in ("inf", "-inf") else value
