"""Frames that offer the Arrow C stream, and the guard against reading only the rest of one."""

import sys
import weakref
from dataclasses import dataclass
from typing import Any

from . import _native
from ._names import name_text

_left_midway: dict[int, object] = {}
"""By id, the streams that were opened and not read to their end. Each entry keeps its id from being used again."""


def has_stream(value: object) -> bool:
    """Whether it is a table with the Arrow C stream. A Series or a chunked array has one too, but is one column."""
    kind = type(value)
    return hasattr(kind, "__arrow_c_stream__") and not hasattr(kind, "dtype") and not hasattr(kind, "num_chunks")


class Source:
    """Hands a stream to the native reader. A frame starts each stream afresh, but a reader goes on where it was."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._starts_afresh = hasattr(type(frame), "__len__")

    def open(self) -> object:
        key = id(self._frame)
        if key in _left_midway:
            raise ValueError("an earlier call read part of this stream, so its first rows may be gone")
        capsule = self._frame.__arrow_c_stream__()
        if not self._starts_afresh:
            try:
                _left_midway[key] = weakref.ref(self._frame, lambda _: _left_midway.pop(key, None))
            except TypeError:
                _left_midway[key] = self._frame
        return capsule

    def finish(self, has_rows: bool) -> None:
        _left_midway.pop(id(self._frame), None)
        if not has_rows and not self._starts_afresh:
            raise ValueError("this stream has no rows, or was read already")


@dataclass(frozen=True)
class Stream:
    """A log that is read once, as it comes. `rows` is 0 unless it is known without reading."""

    name: str
    rows: int
    source: Source


@dataclass(frozen=True)
class Kept:
    """A stream that was taken whole, because a command may read it more than once."""

    name: str
    kept: _native.ArrowFrame

    @property
    def headers(self) -> list[str]:
        return self.kept.headers()

    def distinct(self, column: int) -> dict[str, Any]:
        """The value behind each name in a column of text, truth values or doubles."""
        return {name_text(name): name for name in self.kept.distinct(column)}


def stream(frame: Any, label: str) -> Stream:
    counts = [getattr(frame, name) for name in ("num_rows", "height") if hasattr(type(frame), name)]
    return Stream(label, next((count for count in counts if isinstance(count, int)), 0), Source(frame))


def kept(frame: Any, label: str) -> Kept:
    return Kept(label, _native.ArrowFrame(Source(frame), f"<{label}>"))


def arrow_cells(part: Any) -> _native.ArrowFrame | None:
    """Part of a pyarrow array, or of a pandas column that is stored as one. None for any other."""
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is None:
        return None
    if getattr(getattr(part, "dtype", None), "storage", None) in ("pyarrow", "pyarrow_numpy"):
        part = pyarrow.array(part.array)
    if isinstance(part, pyarrow.Array):
        part = pyarrow.chunked_array([part])
    if not isinstance(part, pyarrow.ChunkedArray):
        return None
    whole = part if part.num_chunks == 1 else pyarrow.chunked_array([pyarrow.concat_arrays(part.chunks)])
    return _native.ArrowFrame(Source(whole), "column") if hasattr(whole, "__arrow_c_stream__") else None
