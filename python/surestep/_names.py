"""The text of a state, an action or an id. Values that Python takes for one key get one text."""

import numbers
from typing import Any

import numpy as np


def name_text(value: Any) -> str:
    """So 1, 1.0, True and np.uint8(1) are all "1", as they are in a column of numbers."""
    if type(value) is str:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Integral | np.bool_) and not isinstance(value, np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0") if value else "0"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, tuple):
        return repr(_of_builtins(value))
    if getattr(value, "shape", None) == () and not isinstance(value, np.generic):
        return name_text(np.asarray(value)[()])
    return str(value)


def builtin(value: Any) -> Any:
    """A NumPy scalar as Python's own, unless that would change its name."""
    is_scalar = isinstance(value, np.integer | np.bool_ | np.str_ | np.bytes_ | np.float64)
    return value.item() if is_scalar and not isinstance(value, np.timedelta64) else value


def _of_builtins(value: Any) -> Any:
    """NumPy 2 would print (0, 1) as (np.int64(0), np.int64(1))."""
    if isinstance(value, tuple):
        return tuple(map(_of_builtins, value))
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else value


def plain_header(header: object) -> str:
    """A header or a role, in the form in which two are compared."""
    return "_".join(str(header).lower().replace("-", " ").split())
