"""Accounts for the costs that have no limit. One that is a slip from a limited cost would let part of it escape."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._errors import refuse

_MOST_REMEMBERED = 1_000


def _short(name: str) -> str:
    return name.removeprefix("cost_")


def _as_column(name: str) -> str:
    """The header that the cost would have in a log."""
    return name if name == "cost" else f"cost_{_short(name)}"


@dataclass(frozen=True)
class _Finding:
    """What the keys of one step show."""

    ignored: tuple[str, ...]
    doubts: tuple[tuple[str, str], ...]
    """Each key of info that is not named like a cost, with the limited cost from which it is one slip."""


class CostNames:
    """The costs that have a limit, in the gate's order, and those that the user has dismissed."""

    def __init__(self, limited: Sequence[str], ignore: str | Iterable[str] | None) -> None:
        names = [ignore] if isinstance(ignore, str) or not isinstance(ignore, Iterable) else ignore
        self.limited = list(limited)
        self._dismissed = {_short(str(name)) for name in names if name is not None}
        self._findings: dict[object, _Finding] = {}
        for name in self.limited:
            if _short(name) in self._dismissed:
                raise refuse("ignore", f"the cost {name!r} has a limit", "leave it out of ignore, or out of the limits")

    def unlimited_in_dict(self, costs: Iterable[Any]) -> list[str]:
        """The keys without a limit, of a dict in which every key is a cost."""
        return self._unlimited([str(key) for key in costs if key not in self.limited], "costs")

    def unlimited_in_step(self, returned: Any, info: Mapping[str, Any]) -> tuple[str, ...]:
        """The costs without a limit in one step. `returned` is the third of six values, if there are six."""
        whole = info.get("cost") if returned is None else returned
        inner: tuple[Any, ...] | int | None = None
        if whole is not None and not isinstance(whole, (float, int)):
            inner = tuple(whole) if isinstance(whole, Mapping) else len(whole) if np.ndim(whole) == 1 else None
        layout = (tuple(info), inner, whole is None)
        if (finding := self._findings.get(layout)) is None:
            if len(self._findings) == _MOST_REMEMBERED:
                self._findings.clear()
            finding = self._findings[layout] = self._examine(*layout)
        for key, limited in finding.doubts:
            if isinstance(info[key], numbers.Number | np.bool_) or hasattr(info[key], "__float__"):
                raise _slip("step", key, limited)
        return finding.ignored

    def _examine(self, keys: tuple[Any, ...], inner: tuple[Any, ...] | int | None, has_no_whole: bool) -> _Finding:
        """Follows `_costs.find`. `inner` is the keys or the length of a cost that has parts."""
        parts = dict.fromkeys(map(str, inner)) if isinstance(inner, tuple) else {}
        entries = dict.fromkeys(map(str, range(inner))) if isinstance(inner, int) else {}
        outer = dict.fromkeys(key for key in keys if isinstance(key, str) and key != "cost")
        read_from_info = []
        for name in self.limited:
            short = _short(name)
            if name == "cost":
                entries.clear()
                read_from_info.append(name)
            elif isinstance(inner, tuple) and (name in inner or short in inner):
                parts.pop(name if name in inner else short, None)
            elif isinstance(inner, int) and short.isdecimal() and int(short) < inner:
                entries.pop(str(int(short)), None)
            else:
                read_from_info.append(f"cost_{short}" if f"cost_{short}" in keys else name)
                outer.pop(read_from_info[-1], None)
        is_whole_unused = inner is None and not has_no_whole and "cost" not in self.limited
        costs = ["cost"] * is_whole_unused + [*parts, *filter(_native.looks_like_cost, outer)]
        ignored = self._unlimited(costs, "step") + [f"cost_{entry}" for entry in entries]
        doubts = []
        for key in (key for key in outer if key not in costs):
            spellings = [*read_from_info, *map(_as_column, self.limited)]
            limited = next((name for name in spellings if _native.is_one_slip_apart(key, name)), None)
            if _short(key) in self._dismissed:
                ignored.append(key)
            elif limited is not None:
                doubts.append((key, limited))
        return _Finding(tuple(ignored), tuple(doubts))

    def _unlimited(self, costs: list[str], place: str) -> list[str]:
        for cost in (cost for cost in costs if _short(cost) not in self._dismissed):
            for limited in self.limited:
                if any(_native.is_one_slip_apart(name, _as_column(limited)) for name in (cost, _as_column(cost))):
                    raise _slip(place, cost, limited)
        return costs


def _slip(place: str, cost: str, limited: str) -> Exception:
    cause = f"the cost {cost!r} has no limit, and is one slip from {limited!r}, which has one"
    help = f"correct its name, or give it a limit of its own; only if it plays no part, pass ignore={cost!r}"
    return refuse(place, cause, help)
