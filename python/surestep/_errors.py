"""Bad input, as a message and as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

FaultKind: TypeAlias = Literal[
    "option", "unreadable", "format", "column", "content", "too_large", "unwritable", "interrupted"
]


@dataclass(frozen=True)
class Fault:
    """One thing wrong with the input."""

    kind: FaultKind
    cause: str
    help: str
    """What to do."""
    option: str | None = None
    """The keyword or argument at fault."""
    file: str | None = None
    """A path, or the name of something in memory, such as `<log>` or `problem['start']`."""
    row: int | None = None
    """A file's line, or a frame's row from 1."""
    column: str | None = None

    def __str__(self) -> str:
        row = "" if self.row is None else f":{self.row}"
        return f"error: {self.option or self.file}{row}: {self.cause}\n  help: {self.help}"


class InputError(ValueError):
    """Bad input. The message names the place, the cause and what to do, and `faults` has each as data."""

    __module__ = "surestep"

    def __init__(self, message: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = list(faults)


def refuse(place: str, cause: str, help: str) -> InputError:
    """The error of an argument, or of a part of the input that `place` names."""
    if place.isidentifier():
        fault = Fault("option", cause, help, option=place)
    else:
        fault = Fault("content", cause, help, file=place)
    return InputError(str(fault), [fault])


def from_native(listed: Sequence[Mapping[str, Any]], has_more: bool) -> InputError:
    faults = [Fault(**fields) for fields in listed]
    return InputError("\n".join([*map(str, faults), *["… and more"] * has_more]), faults)
