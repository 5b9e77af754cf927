"""Frames and arrays, as streams that the native readers take."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_sparse, plain, require_same_order
from ._arrow import Kept, Stream, arrow_cells, has_stream, kept, stream
from ._errors import InputError, refuse
from ._minari import is_minari, minari_columns
from ._names import builtin, name_text
from ._options import Path, is_path

Frame: TypeAlias = Any
"""A table with the Arrow C stream, such as one of pandas, polars, pyarrow or DuckDB. Or else a dict of columns, a list
of rows that are dicts, or a structured NumPy array."""

Kind: TypeAlias = Literal["data", "index", "lists"]

_CELLS_AT_ONCE = 1 << 17
_OUTSIDE_ARROW = ("Object", "Int128", "UInt128")
"""The types of polars that Arrow does not have. It would hand over the address of each object."""


@dataclass(frozen=True)
class Table:
    """Columns of one length. Each can be sliced by position."""

    name: str
    headers: list[str]
    kinds: list[Kind]
    columns: list[Any]
    rows: int
    lists_are_numbers: bool = False
    """Whether a cell that holds a sequence is a list of numbers, as in a log, and no name."""

    def batches(self, wanted: Sequence[bool]) -> Iterator[tuple[int, list[Any]]]:
        """The number of rows in each batch, and its cells in the columns that are `wanted`."""
        convert = _cells_or_lists if self.lists_are_numbers else _cells
        size = _CELLS_AT_ONCE // max(1, sum(wanted)) + 1
        for first in range(0, self.rows, size):
            columns = zip(self.columns, wanted, strict=True)
            cells = [convert(column[first : first + size]) if is_wanted else None for column, is_wanted in columns]
            yield min(size, self.rows - first), cells

    def distinct(self, column: int) -> dict[str, Any]:
        """The value behind each name in a column."""
        values = self.columns[column][:]
        if getattr(values, "dtype", object) != object and hasattr(values, "unique"):  # noqa: E721
            values = values.unique()
        elif isinstance(values, np.ndarray) and values.dtype != object:
            values = np.unique(values)
        if (times := _times(values)) is not None:
            return dict(zip(map(str, times.view(np.int64).tolist()), values, strict=True))
        values = values.to_pylist() if hasattr(values, "to_pylist") else values
        # A column of lists or arrays has no keys, but each of its cells has a name.
        with contextlib.suppress(TypeError):
            values = dict.fromkeys(values)
        return {name_text(value): builtin(value) for value in values}


def _times(part: Any) -> NDArray[np.datetime64] | None:
    """Timestamps of NumPy or pandas, in UTC if they have a zone. None for any other column."""
    dtype: Any = getattr(part, "dtype", None)
    is_time = getattr(dtype, "kind", None) == "M" and not hasattr(dtype, "pyarrow_dtype")
    if not is_time or isinstance(part, np.ma.MaskedArray):
        return None
    times = np.asarray(part, dtype.base)
    # A count of days or hours would be too small to be known for a date.
    return times.astype("M8[s]") if np.datetime_data(times.dtype)[0] in "YMWDhm" else times


def _cells(part: Any) -> Any:
    """Numbers and times as an array, and anything else as text with None for what is missing."""
    if (cells := arrow_cells(part)) is not None:
        return cells
    if (times := _times(part)) is not None:
        ticks, is_missing = times.astype(np.int64), np.isnat(times)
        return _cells(np.ma.array(ticks, mask=is_missing) if is_missing.any() else ticks)
    if str(getattr(part, "dtype", "")) in _OUTSIDE_ARROW or hasattr(part, "null_count") and part.null_count():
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
    if all(isinstance(cell, int | np.signedinteger) and abs(int(cell)) < 1 << 63 for cell in part):
        return np.array(part, np.int64)
    return [cell if type(cell) is str else None if _is_missing(cell) else name_text(cell) for cell in part]


def _cells_or_lists(part: Any) -> Any:
    """The same, but with every digit and entry of an array in a cell, which NumPy's own printing would cut."""
    holds_objects = isinstance(part, list | tuple) or getattr(part, "dtype", None) == np.dtype(object)
    if not (holds_objects or getattr(part, "ndim", 1) == 2) or not any(map(_is_list, part)):
        return _cells(part)
    return _cells([f"[{','.join(map(name_text, cell))}]" if _is_list(cell) else cell for cell in part])


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list) or getattr(cell, "ndim", 0) == 1


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType")


def is_frame(value: object) -> bool:
    """Whether it has named columns, and is no plain container."""
    is_structured = isinstance(value, np.ndarray) and value.dtype.names is not None
    has_columns = any(hasattr(type(value), name) for name in ("columns", "collect_schema"))
    return is_structured or has_columns or has_stream(value)


def _is_pandas(frame: Frame) -> bool:
    return hasattr(type(frame), "iloc") and frame.ndim == 2


def _is_polars(frame: Frame) -> bool:
    return hasattr(type(frame), "collect_schema")


def _goes_as_stream(frame: Frame) -> bool:
    """pandas would convert every column for its stream, and needs pyarrow to, so it goes column by column."""
    if _is_polars(frame) and any(name in str(dtype) for dtype in frame.dtypes for name in _OUTSIDE_ARROW):
        return False
    return has_stream(frame) and not _is_pandas(frame)


def _index_columns(frame: Frame) -> list[tuple[Any, Any]]:
    """The levels of a pandas index that have a name or hold times, named as pandas names them in Parquet."""
    columns = []
    for at, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(at)
        if name is None and getattr(level.dtype, "kind", None) == "M":
            columns.append((f"__index_level_{at}__", level))
        elif name is not None and name not in frame.columns:
            columns.append((name, level))
    return columns


def _arrow_type(column: Any) -> str:
    """The outermost type of a column that pyarrow holds, such as "struct", and else ""."""
    if hasattr(column, "to_pylist"):
        return str(column.type).partition("<")[0]
    return str(getattr(getattr(column, "dtype", None), "pyarrow_dtype", "")).partition("<")[0]


def _flattened(header: Any, column: Any) -> list[tuple[Any, Any]]:
    """A column of Arrow structs as a column `a.b` for each field."""
    if _arrow_type(column) != "struct":
        return [(header, column)]
    if hasattr(column, "to_pylist"):
        fields = zip((field.name for field in column.type), column.flatten(), strict=True)
    else:
        fields = column.struct.explode().items()
    return [leaf for name, field in fields for leaf in _flattened(f"{header}.{name}", field)]


def _kind(column: Any) -> Kind:
    return "lists" if "list" in _arrow_type(column) or _arrow_type(column) == "map" else "data"


def _named_columns(frame: Frame, name: str) -> list[tuple[Any, Any]]:
    if _is_polars(frame):
        return [(column.name, column) for column in frame]
    if _is_pandas(frame):
        return list(frame.items())
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return [(field, frame[field]) for field in frame.dtype.names]
    if isinstance(frame, Mapping):
        return list(frame.items())
    if isinstance(frame, Sequence) and all(isinstance(row, Mapping) for row in frame):
        return [(key, [row.get(key) for row in frame]) for key in dict.fromkeys(key for row in frame for key in row)]
    help = "give a path, a frame of pandas, polars, pyarrow or DuckDB, a dict of columns or a list of dicts"
    raise refuse(name, f"this {type(frame).__name__} has no named columns", help)


def _one_dimensional(column: Any) -> Any:
    """An array of shape (N, 1), which is what a column of an `np.matrix` is, as N values."""
    column = np.asarray(column) if isinstance(column, np.matrix) else column
    return column[:, 0] if isinstance(column, np.ndarray) and column.shape[1:] == (1,) else column


def _collected(frame: Frame) -> Frame:
    return frame.lazy().collect() if _is_polars(frame) else frame


def table(frame: Frame, label: str) -> Table | Kept:
    """The columns of `frame`, which messages call `<label>`."""
    frame, name = _collected(frame), f"<{label}>"
    if _goes_as_stream(frame):
        return kept(frame, label)
    index = _index_columns(frame) if _is_pandas(frame) else []
    leaves = [leaf for header, column in _named_columns(frame, name) for leaf in _flattened(header, column)]
    named = [(header, _one_dimensional(column)) for header, column in index + leaves]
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
    kinds: list[Kind] = ["index" if at < len(index) else _kind(column) for at, (_, column) in enumerate(named)]
    return Table(label, [str(header) for header, _ in named], kinds, columns, len(named[0][1]))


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
        raise refuse(
            name, f"the array {key!r} has the type {array.dtype}", "give numbers or booleans, or names in a frame"
        )
    return partial(_npy_chunks, array, np.dtype(np.float32 if array.dtype == np.float32 else np.float64))


@dataclass(frozen=True)
class Arrays:
    """Named arrays, each as a function that streams it."""

    name: str
    arrays: list[tuple[str, Callable[[], Iterator[bytes]]]]


def path_or_table(source: Path | Frame, label: str) -> str | Table | Kept:
    return str(os.fspath(source)) if is_path(source) else table(source, label)


def with_lists_as_numbers(log: str | Table | Kept) -> str | Table | Kept:
    return replace(log, lists_are_numbers=True) if isinstance(log, Table) else log


def read_once(source: Path | Frame, label: str) -> str | Table | Kept | Stream:
    """The same for a log that takes one pass, so that a stream need not fit in memory."""
    source = minari_columns(source) if is_minari(source) else _collected(source)
    log = stream(source, label) if _goes_as_stream(source) else path_or_table(source, label)
    return replace(log, lists_are_numbers=True) if isinstance(log, Table) else log
