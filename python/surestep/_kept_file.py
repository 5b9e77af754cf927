"""A file that one run keeps up to date."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._errors import InputError, refuse


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class KeptFile:
    """Each write is whole or absent, and replaces nothing but this object's own earlier write."""

    def __init__(self, path: str | os.PathLike[str], argument: str, suffix: str) -> None:
        given = Path(path).absolute()
        self.path = given if given.suffix else given.with_suffix(suffix)
        self._argument = argument
        self._written: tuple[int, int, int] | None = None
        if os.path.lexists(self.path):
            raise self._taken()

    def _taken(self) -> InputError:
        return refuse(self._argument, f'"{self.path}" exists, and is not from this run', "choose another name")

    def write(self, save: Callable[[Any], object]) -> None:
        """`save` gets an open binary file, and may close it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{self.path.name}.{uuid.uuid4().hex}")
        try:
            with draft.open("xb") as file:
                save(file)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if os.path.lexists(self.path) and _identity(self.path.lstat()) == self._written:
                draft.replace(self.path)
            else:
                self._create_from(draft)
            self._written = _identity(self.path.lstat())
        except FileExistsError:
            if not os.path.lexists(self.path):
                raise
            raise self._taken() from None
        finally:
            draft.unlink(missing_ok=True)

    def _create_from(self, draft: Path) -> None:
        """Raises `FileExistsError` if the name is taken, even by a run that got there a moment ago."""
        try:
            os.link(draft, self.path)
        except OSError:
            # Some file systems have no links.
            self.path.touch(exist_ok=False)
            draft.replace(self.path)
