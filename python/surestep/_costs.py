"""Finds the costs in what an environment's step returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import doubles, plain
from ._errors import refuse
from ._steps import Disputed, agree


def number(value: Any, what: str) -> float:
    """A reward or a cost as one float."""
    if isinstance(value, (float, int)):
        return float(value)
    array = plain(value, what)
    if array.size != 1 or (array.dtype.kind not in "biuf" and not hasattr(value, "__float__")):
        help = "give one number; for several costs, name each limit, as in limit={'heat': 1} or limit={'0': 1}"
        raise refuse("step", f"the {what} is {value!r:.60}, not one number", help)
    return float(doubles(array).item())


def find(key: str, returned: Any, info: Mapping[str, Any]) -> float:
    """The cost `key`. `returned` is the third of six values, if there are six. A missing cost is never 0."""
    whole: Any = info.get("cost") if returned is None else returned
    if key == "cost" and returned is None and type(whole) is float:
        return whole
    short = key.removeprefix("cost_")
    if key == "cost":
        found = whole
        if returned is not None and isinstance(other := info.get("cost"), int | float | np.number):
            _require_agreement(number(returned, key), other)
    elif isinstance(whole, Mapping) and (key in whole or short in whole):
        found = whole[key if key in whole else short]
    elif short.isdecimal() and np.ndim(whole) == 1 and int(short) < len(whole):
        found = whole[int(short)]
    else:
        found = info.get(f"cost_{short}", info.get(key, whole if isinstance(whole, Disputed) else None))
    if isinstance(found, Disputed):
        cause = (
            f"the cost {key!r} of a last step is not known: the environment reset itself in that step, and the cost "
            f"is {found.before!r:.40} in final_info and {found.after!r:.40} outside it"
        )
        raise refuse("step", cause, "compute the cost in a plain environment that does not reset itself")
    if found is None:
        inside = f", and its cost is {whole!r:.80}" if whole is not None else ""
        wanted = "cost" if key == "cost" else f"cost_{short}"
        help = f"report info[{wanted!r}] at every step, with 0 where there is none"
        raise refuse("step", f"there is no cost {key!r}: info has the keys {list(info)}{inside}", help)
    if key != "cost":
        require_one_value(key, found, whole if isinstance(whole, Mapping) else {})
        require_one_value(key, found, {name: info[name] for name in [f"cost_{short}"] if name in info})
    return number(found, key)


def require_one_value(key: str, found: Any, costs: Mapping[Any, Any]) -> None:
    """Refuses `costs` that have another value than was `found` under another spelling of the cost `key`."""
    short = key.removeprefix("cost_")
    for name in (short, f"cost_{short}"):
        other = costs.get(name, found)
        if other is not found and not isinstance(other, Disputed) and not np.array_equal(other, found):
            cause = f"the cost {key!r} is {found!r:.40}, and also {other!r:.40} as {name!r}"
            raise refuse("costs", cause, "give it once, or give the two costs names that differ by more than cost_")


def _require_agreement(returned: float, in_info: Any) -> None:
    if returned != in_info and not agree(returned, in_info):
        cause = f"it has two costs, {returned} as its third value and {in_info} in info['cost']"
        raise refuse("step", cause, "give the cost that you mean to limit in both places")
