"""Whatever stands for an array, as an ordinary one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import refuse


def is_sparse(array: object) -> bool:
    return hasattr(array, "tocsr")


def with_csr_parts(arrays: Mapping[Any, Any], names: set[str]) -> dict[str, Any]:
    """Each sparse matrix among `names` becomes `NAME_data`, `NAME_indices`, `NAME_indptr` and `NAME_shape`."""
    parts = {str(name): array for name, array in arrays.items()}
    for name in sorted(name for name in names if is_sparse(parts.get(name))):
        matrix = parts.pop(name).tocsr()
        parts |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    return parts


def plain(value: Any, place: str) -> NDArray[Any]:
    """A dense array of no subclass. A row of an `np.matrix` is a matrix again, and a mask would be dropped unseen."""
    if np.ma.is_masked(value):
        raise refuse(place, "some of its entries are masked", "give their values")
    array = np.asarray(value.toarray() if is_sparse(value) else value)
    if array.dtype.kind == "c":
        raise refuse(place, "it has complex numbers", "give real ones")
    return array


def doubles(array: NDArray[Any]) -> NDArray[np.float64]:
    """A shorter float stands for its shortest decimal, or float32(0.1) would be above a declared 0.1."""
    return (array.astype(str) if array.dtype in (np.float16, np.float32) else array).astype(np.float64)


def by_number(value: Any, place: str, is_square: bool = False) -> Any:
    """A pandas frame or series about numbered states, in the order of its labels. Anything else is left as it is."""
    if not hasattr(value, "iloc"):
        return value
    for axis, labels in enumerate(value.axes):
        if set(labels) == set(range(len(labels))):
            value = value.sort_index(axis=axis)
        elif axis == 0 or is_square:
            cause = f"its labels {list(labels)!r:.60} are not the numbers of the states"
            raise refuse(place, cause, "put every array's states in the same order, and give its to_numpy()")
    return value.to_numpy()


def require_same_order(named: Mapping[Any, Any], place: str) -> None:
    """Refuses pandas objects with the same labels in two orders, which pandas would pair by label."""
    labelled = [(name, value) for name, value in named.items() if hasattr(value, "iloc")]
    for name, value in labelled[1:]:
        first_name, first = labelled[0]
        for labels, others in zip(first.axes, value.axes, strict=False):
            if len(labels) == len(others) and not labels.equals(others) and set(labels) == set(others):
                cause = f"{first_name!r} and {name!r} have the same labels in different orders"
                raise refuse(place, cause, "reindex one like the other, or give their to_numpy() to pair by position")
