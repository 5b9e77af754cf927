"""Policies that depend on more than the state."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

from ._draws import generator
from ._errors import refuse
from ._name_types import NameTypes
from ._names import name_text
from ._values import fraction

_OUTCOME = ("weight", "action", "probability")
_NAMES = ("part", "state", "action")


def as_name(name: object) -> int | str:
    text = name_text(name)
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 20 and str(int(text)) == text else text


def _cell(header: str, cell: Any) -> Any:
    if header in _NAMES:
        return as_name(cell)
    return fraction(cell) if isinstance(cell, str) else cell


class PlanPolicy:
    """A policy that is a mixture, goes by step, or remembers its episode.

    Call it with a state, and with a keyword for each of `needs`, to draw an action. `draw_part` gives a `part`.
    """

    def __init__(
        self, columns: Iterable[tuple[str, list[Any]]], seed: int | None = None, *, types: NameTypes | None = None
    ) -> None:
        self._columns = {header: [_cell(header, cell) for cell in cells] for header, cells in columns}
        self._types = types or NameTypes()
        self._random = generator(seed)

    @property
    def needs(self) -> list[str]:
        """What it depends on besides the state: any of "part", "step" and its counters."""
        return [header for header in self._columns if header not in ("state", *_OUTCOME)]

    @cached_property
    def _rows(self) -> dict[tuple[Any, ...], list[int]]:
        rows: dict[tuple[Any, ...], list[int]] = {}
        for row, key in enumerate(zip(*(self._columns[header] for header in ("state", *self.needs)), strict=True)):
            rows.setdefault(key, []).append(row)
        return rows

    @cached_property
    def _levels(self) -> dict[str, list[float | Fraction]]:
        return {header: sorted(set(self._columns[header])) for header in self.needs if header.endswith("_so_far")}

    @cached_property
    def _weights(self) -> dict[int | str, float]:
        return dict(zip(self._columns.get("part", []), map(float, self._columns.get("weight", [])), strict=True))

    def _listed(self, header: str, value: Any) -> Any:
        """`value` as the table has it. The highest cost stands for any more, and a float sum may be a little off."""
        if header not in self._levels:
            return as_name(value) if header == "part" else value
        levels = self._levels[header]
        return next((level for level in levels if math.isclose(level, min(value, levels[-1]))), value)

    def draw_part(self) -> int | str:
        """Draws the part to follow for one whole episode."""
        if not self._weights:
            raise refuse("policy", "it is no mixture", "call it without a part")
        return self._random.choices(list(self._weights), list(self._weights.values()))[0]

    def __call__(self, state: Any, **episode: Any) -> Any:
        """Draws an action."""
        if episode.keys() != set(self.needs):
            cause = f"it depends on {', '.join(self.needs)} besides the state"
            raise refuse("policy", cause, "call it with just those keywords, or pass it to evaluate")
        rows = self._rows.get((as_name(state), *(self._listed(header, episode[header]) for header in self.needs)))
        if rows is None:
            raise refuse("policy", f"there is no action for the state {state!r} at {episode}", "count steps from 0")
        chances = [float(self._columns["probability"][row]) for row in rows]
        if min(chances) < 0 or not abs(sum(chances) - 1) <= 1e-6:
            raise refuse("policy", f"state {state!r} has the probabilities {chances}", "make them add up to 1")
        action = self._columns["action"][self._random.choices(rows, chances)[0]]
        return action if isinstance(action, int) else self._types.by_role["action"].get(action, action)

    act = __call__

    def seed(self, seed: int) -> None:
        """Makes the draws from here on repeatable."""
        self._random = generator(seed)

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns that `policy_out` writes, with names in the types that they came in."""
        return {
            header: self._types.column(header, cells) if header in ("state", "action") else list(cells)
            for header, cells in self._columns.items()
        }

    def __repr__(self) -> str:
        return f"<PlanPolicy by state, {', '.join(self.needs)}>"
