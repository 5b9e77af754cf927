"""The Python values behind the names of a problem's states and actions, which the library knows only as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._names import builtin, name_text, plain_header


@dataclass(frozen=True)
class NameTypes:
    """For "state" and for "action", the value that each name came in as."""

    by_role: dict[str, dict[str, Any]] = field(default_factory=lambda: {"state": {}, "action": {}})

    def add(self, role: str, values: Mapping[str, Any]) -> None:
        known = self.by_role[role]
        # A table's reader takes " a" for "a" and "3.0" for "3", unless the problem lists them as they are.
        as_read = {text.strip().removesuffix(".0"): value for text, value in values.items()}
        self.by_role[role] = as_read | dict(values) | known

    def add_listed(self, role: str, values: Iterable[Any]) -> None:
        self.add(role, {name_text(value): builtin(value) for value in values})

    def add_table(self, table: Any, column: Mapping[str, str]) -> None:
        """From a table of transitions, with the mapping of roles to headers."""
        headers = {plain_header(role): str(header) for role, header in column.items()}
        for role in self.by_role:
            wanted = headers.get(role, role)
            exact = [at for at, header in enumerate(table.headers) if header == wanted]
            alike = [at for at, header in enumerate(table.headers) if plain_header(header) == plain_header(wanted)]
            for at in (exact or alike)[:1]:
                self.add(role, table.distinct(at))

    def add_rows(self, rows: Sequence[Any]) -> None:
        """From transitions as a problem file lists them, where one row may be about several states."""
        for role in self.by_role:
            entries = [row[role] for row in rows if isinstance(row, Mapping) and role in row]
            self.add_listed(role, (name for entry in entries for name in (entry if _is_several(entry) else [entry])))

    def column(self, role: str, names: Sequence[int | str]) -> list[Any]:
        """Names as they came in. Those from a file are integers if all of them are, as a frame would have them."""
        known = self.by_role[role]
        are_whole = all(isinstance(name, int) for name in names if str(name) not in known)
        return [known.get(str(name), name if are_whole else str(name)) for name in names]


def _is_several(entry: Any) -> bool:
    return isinstance(entry, list | range) or getattr(entry, "ndim", 0) > 0
