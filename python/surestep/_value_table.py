"""The table that `values` writes, with the names of its problem."""

import csv
import os
import re
from typing import Any

from ._call import Call, ProblemLike
from ._errors import refuse
from ._options import Path
from ._plan import as_name
from ._values import fraction


def load_values(path: Path, problem: ProblemLike, *, column: dict[str, str] | None = None) -> dict[str, list[Any]]:
    """The columns of the CSV file that `values=` wrote, with states and actions in the types that `problem` has.

    `column` is the one that the problem was given with.
    """
    call, place = Call("solve", {"column": column}), os.fspath(path)
    types = call.name_types(problem, call.problem(problem))
    try:
        with open(path, encoding="utf-8", newline="") as file:
            headers, *rows = csv.reader(file)
        cells = dict(zip(headers, zip(*rows, strict=True), strict=True))
        names = {role: cells.pop(role) for role in types.by_role if role in cells}
        numbers = {header: [_number(cell) for cell in texts] for header, texts in cells.items()}
    except (OSError, ValueError, csv.Error) as error:
        raise refuse(place, f"this cannot be read: {error}", "give a .csv file that values= wrote") from error
    named = {role: types.column(role, [as_name(_unguarded(text)) for text in texts]) for role, texts in names.items()}
    return named | numbers


def _number(text: str) -> float | None:
    return None if not text else float(fraction(text) if "/" in text else text)


def _unguarded(text: str) -> str:
    """A name that would be taken for a formula or for another number is written after an apostrophe."""
    is_guarded = re.fullmatch(r"""'+([=+@"-].*|\d+[.,]0|\d\.\d{6,}e\+\d\d)""", text, re.DOTALL)
    return text[1:] if is_guarded else text
