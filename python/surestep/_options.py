"""Keywords as the program's options."""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from ._native import InputError

Number: TypeAlias = float | Fraction | Decimal | str
"""A float stands for its shortest decimal, so 0.99 is 99/100. A string may be a fraction such as "6/7"."""
ByCost: TypeAlias = Number | Mapping[str, Number]
"""One number, or a number for each cost by name."""
Chance: TypeAlias = tuple[Number, Number] | Mapping[str, tuple[Number, Number]]
"""A level and the greatest chance of a cost above it, or such a pair for each cost by name."""
Path: TypeAlias = str | os.PathLike[str]

_COUNTS = frozenset({"steps", "episodes", "runs", "horizon", "batch", "updates"})


def refuse(place: str, cause: str, mend: str) -> InputError:
    """An error in the form that the program gives its own."""
    return InputError(f"error: {place}: {cause}\n  mend: {mend}")


def is_path(value: object) -> TypeGuard[Path]:
    return isinstance(value, str | os.PathLike)


def by_label(value: Any) -> Any:
    """A pandas Series as a dict, because its index says what each entry is about."""
    if not (hasattr(value, "iloc") and value.ndim == 1):
        return value
    if not value.index.is_unique:
        label = value.index[value.index.duplicated()][0]
        raise refuse(
            str(value.name or "series"), f"its index has {label!r} more than once", "give each label one value"
        )
    return dict(zip(value.index, value.to_numpy(), strict=True))


def flag(value: Any, name: str) -> bool:
    """One truth value. `bool` would take a list of False, or a NaN, for True."""
    if not (np.ndim(value) == 0 and value in (0, 1)):
        raise refuse(name, f"it is {value!r:.60}", "give True or False")
    return bool(value)


def whole(value: Any) -> Any:
    """A count such as 1e6 as an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(key: str, value: Any) -> str:
    if is_path(value):
        return str(os.fspath(value))
    value = np.asarray(value) if isinstance(value, np.matrix) else value
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0:
        return (":" if key == "chance" else ",").join(_text(key, item) for item in value)
    return str(whole(value) if key in _COUNTS else value)


def arguments(**keywords: Any) -> list[str]:
    """None and False leave an option out, and a mapping repeats it as NAME=X."""
    found = []
    for key, value in keywords.items():
        option = "--" + key.rstrip("_").replace("_", "-")
        value = bool(value) if isinstance(value, np.bool_) else by_label(value)
        if value is True:
            found.append(option)
        elif isinstance(value, Mapping):
            found += [f"{option}={name}={_text(key, item)}" for name, item in value.items()]
        elif value is not None and value is not False:
            found.append(f"{option}={_text(key, value)}")
    return found


def cost_keys(*options: object) -> list[str]:
    """The cost that each requirement of these options is about, in the gate's order."""
    given = [by_label(option) for option in options if option is not None]
    return [str(key) for option in given for key in (option if isinstance(option, Mapping) else ["cost"])]
