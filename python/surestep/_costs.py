"""Finds the costs in what an environment's step returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._options import refuse


def number(value: Any, what: str) -> float:
    """A reward or a cost as one float."""
    if isinstance(value, float | int):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or (array.dtype.kind not in "biuf" and not hasattr(value, "__float__")):
        mend = "give one number; for several costs, name each limit, as in limit={'heat': 1} or limit={'0': 1}"
        raise refuse("step", f"the {what} is {value!r:.60}, not one number", mend)
    # A single stands for its shortest decimal, or float32(0.1) would be above a declared 0.1.
    return float(str(array.ravel()[0]) if array.dtype == np.float32 else array.item())


def find(key: str, whole: Any, info: Mapping[str, Any]) -> float:
    """The cost `key`. `whole` is the third of six values, or else `info["cost"]`. A missing cost is never 0."""
    short = key.removeprefix("cost_")
    if key == "cost":
        found = whole
    elif isinstance(whole, Mapping) and (key in whole or short in whole):
        found = whole[key if key in whole else short]
    elif short.isdecimal() and np.ndim(whole) == 1 and int(short) < len(whole):
        found = whole[int(short)]
    else:
        found = info.get(f"cost_{short}", info.get(key))
    if found is None:
        inside = f", and its cost is {whole!r:.80}" if whole is not None else ""
        wanted = "cost" if key == "cost" else f"cost_{short}"
        mend = f"report info[{wanted!r}] at every step, with 0 where there is none"
        raise refuse("step", f"there is no cost {key!r}: info has the keys {list(info)}{inside}", mend)
    return number(found, key)
