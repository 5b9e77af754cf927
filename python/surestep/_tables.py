"""Frames and arrays, as streams that the native readers take."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ._arrays import is_sparse, plain, require_same_order
from ._errors import InputError, refuse
from ._names import name_text
from ._options import Path, is_path

Frame: TypeAlias = Any
"""A pandas or polars frame, a dict of columns, a list of rows that are dicts, or a structured NumPy array."""

_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Table:
    """Columns of one length. Each can be sliced by position."""

    name: str
    headers: list[str]
    columns: list[Any]
    rows: int

    def batches(self) -> Iterator[list[Any]]:
        size = _CELLS_AT_ONCE // len(self.headers) + 1
        for first in range(0, self.rows, size):
            yield [_cells(column[first : first + size]) for column in self.columns]


def _cells(part: Any) -> Any:
    """Numbers as an array, and anything else as text with None for what is missing."""
    if hasattr(part, "null_count") and part.null_count():
        part = part.to_list()
    elif hasattr(part, "isna") and part.isna().any():
        part = [None if missing else cell for cell, missing in zip(part.array, part.isna(), strict=True)]
    elif isinstance(part, np.ma.MaskedArray):
        part = part.tolist()
    # In a list, NumPy would round large integers beside floats, and widen singles.
    if not isinstance(part, list | tuple) or len(set(map(type, part))) == 1 and isinstance(part[0], float):
        part = np.asarray(part)
        if part.ndim == 1 and part.dtype in (np.float32, np.float64):
            return np.require(part, requirements="A")
        if part.ndim == 1 and np.can_cast(part.dtype, np.int64):
            return part.astype(np.int64)
    return [None if _is_missing(cell) else name_text(cell) for cell in part]


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType")


def is_frame(value: object) -> bool:
    """Whether it has named columns, and is no plain container."""
    is_structured = isinstance(value, np.ndarray) and value.dtype.names is not None
    return is_structured or any(hasattr(type(value), name) for name in ("columns", "collect_schema"))


def _named_columns(frame: Frame, name: str) -> list[tuple[Any, Any]]:
    if hasattr(type(frame), "collect_schema"):
        return [(column.name, column) for column in frame.lazy().collect()]
    if hasattr(type(frame), "iloc") and frame.ndim == 2:
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        index = [(level, frame.index.get_level_values(level)) for level in levels]
        return index + list(frame.items())
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return [(field, frame[field]) for field in frame.dtype.names]
    if isinstance(frame, Mapping):
        return list(frame.items())
    if isinstance(frame, Sequence) and all(isinstance(row, Mapping) for row in frame):
        return [(key, [row.get(key) for row in frame]) for key in dict.fromkeys(key for row in frame for key in row)]
    help = "give a path, a pandas or polars frame, a dict of columns or a list of dicts"
    raise refuse(name, f"this {type(frame).__name__} has no named columns", help)


def _one_dimensional(column: Any) -> Any:
    """An array of shape (N, 1), which is what a column of an `np.matrix` is, as N values."""
    column = np.asarray(column) if isinstance(column, np.matrix) else column
    return column[:, 0] if isinstance(column, np.ndarray) and column.shape[1:] == (1,) else column


def table(frame: Frame, label: str) -> Table:
    """The columns of `frame`, which messages call `<label>`."""
    name = f"<{label}>"
    named = [(header, _one_dimensional(column)) for header, column in _named_columns(frame, name)]
    if isinstance(frame, Mapping):
        require_same_order(frame, name)
    for header, column in named:
        if (
            isinstance(column, str | bytes | Mapping | Set)
            or not hasattr(column, "__len__")
            or getattr(column, "ndim", 1) == 0
        ):
            raise refuse(name, f"the column {header!r} is not a list or an array", "give one value for each row")
    lengths = {str(header): len(column) for header, column in named}
    if len(set(lengths.values())) != 1:
        cause = f"the columns differ in length: {lengths}" if lengths else "the table is empty"
        raise refuse(name, cause, "give every column one value for each row")
    # pandas slices a Series by label unless it is asked for positions.
    columns = [getattr(column, "iloc", column) for _, column in named]
    return Table(label, [str(header) for header, _ in named], columns, len(named[0][1]))


def _npy_chunks(array: Any, dtype: np.dtype[Any]) -> Iterator[bytes]:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": array.shape})
    yield header.getvalue()
    size = _CELLS_AT_ONCE // max(1, int(np.prod(array.shape[1:]))) + 1
    for first in range(0, array.shape[0], size):
        part = array[first : first + size]
        yield np.asarray(part.toarray() if is_sparse(part) else part, dtype).tobytes()


def npy_stream(value: Any, key: str, name: str) -> Callable[[], Iterator[bytes]]:
    """Streams a dense or sparse array of numbers."""
    try:
        array = value.tocsr() if is_sparse(value) else np.atleast_1d(plain(value, f"{name}[{key!r}]"))
    except InputError:
        raise
    except ValueError as error:
        raise refuse(name, f"the rows of {key!r} differ in length", "give a rectangular array") from error
    if array.dtype.kind not in "biuf":
        raise refuse(name, f"the array {key!r} has the type {array.dtype}", "give numbers or booleans")
    return partial(_npy_chunks, array, np.dtype(np.float32 if array.dtype == np.float32 else np.float64))


@dataclass(frozen=True)
class Arrays:
    """Named arrays, each as a function that streams it."""

    name: str
    arrays: list[tuple[str, Callable[[], Iterator[bytes]]]]


def path_or_table(source: Path | Frame, label: str) -> str | Table:
    return str(os.fspath(source)) if is_path(source) else table(source, label)
