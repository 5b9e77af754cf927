"""The types of keywords, and the plain values that the library takes for them."""

import numbers
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from ._errors import refuse
from ._names import name_text

Number: TypeAlias = float | Fraction | Decimal | str
"""A float stands for its shortest decimal, so 0.99 is 99/100. A string may be a fraction such as "6/7"."""
ByCost: TypeAlias = Number | Mapping[str, Number]
"""One number, or a number for each cost by name."""
Chance: TypeAlias = tuple[Number, Number] | Mapping[str, tuple[Number, Number]]
"""A level and the greatest chance of a cost above it, or such a pair for each cost by name."""
Path: TypeAlias = str | os.PathLike[str]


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


def plain_value(value: Any) -> Any:
    """A keyword's value as truth values, integers, strings, lists and dicts. The library checks what they say."""
    value = by_label(np.asarray(value) if isinstance(value, np.matrix) else value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if is_path(value):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name_text(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0:
        return [plain_value(item) for item in value]
    return name_text(value)


def options(**keywords: Any) -> dict[str, Any]:
    """Keywords by the names of the library's options. None leaves one at its default."""
    return {key.rstrip("_"): plain_value(value) for key, value in keywords.items() if value is not None}


def cost_keys(*options: object) -> list[str]:
    """The cost that each requirement of these options is about, in the gate's order."""
    keys: list[str] = []
    for option in (by_label(option) for option in options if option is not None):
        if isinstance(option, Mapping):
            keys += map(str, option)
        elif isinstance(option, list | tuple) and all(isinstance(item, list | tuple) for item in option):
            keys += ["cost"] * len(option)
        else:
            keys.append("cost")
    return keys


def gated_costs(keywords: Mapping[str, Any]) -> list[str]:
    """The cost of each test that these keywords of a gate ask for, in its order."""
    improve = by_label(keywords.get("improve"))
    improved = [str(key) for key in improve] if isinstance(improve, Mapping) else []
    on_costs = [key for key in improved if key.strip().lower() not in ("reward", "return")]
    return cost_keys(keywords.get("limit"), keywords.get("chance")) + on_costs
