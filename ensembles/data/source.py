"""Any `X` as a checked shape, names and unread columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles.data.errors import listing
from ensembles.data.frames import Reader, read_cells, read_frame
from ensembles.data.raw import NUMBER_TYPES, exact_array, from_array

_RESHAPE = (
    "Reshape your data: X.reshape(-1, 1) if it is a single feature, or X.reshape(1, -1) if it "
    "is a single row."
)


@dataclass(slots=True)
class Source:
    """The user's table. Columns are read one at a time, so that temporaries do not pile up."""

    n_rows: int
    columns: Sequence[Any] | np.ndarray
    read: Reader
    names: tuple[str, ...] | None = None


def open_source(X: Any) -> Source:
    if isinstance(X, np.ndarray):
        return _open_array(X)
    if isinstance(X, list | tuple):
        return _open_rows(X)
    if frame := read_frame(X):
        labels, columns, read = frame
        _check_size(len(X), len(columns))
        return Source(len(X), columns, read, _feature_names(labels))
    array = np.asarray(X)
    if array.ndim == 0 and array.dtype == object:
        raise TypeError(
            f"X must be an array, a data frame or a list of rows, but is a {type(X).__name__}. "
            "Put a single row in a list."
        )
    return _open_array(array)


def is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], dict | Mapping)


def _open_array(X: np.ndarray) -> Source:
    if type(X) is not np.ndarray and not np.ma.is_masked(X):
        X = np.asarray(X)
    check_shape(X.shape)
    if type(X) is not np.ndarray:
        X = np.ma.array(np.asarray(X), mask=np.ma.getmask(X))  # it may wrap an np.matrix
    return Source(len(X), X.T, from_array)


def _open_rows(rows: Sequence[Any]) -> Source:
    if is_records(rows):
        raise TypeError(
            "X is a list of dicts, which is accepted only to predict with a model that was "
            "fitted with feature names. Pass a data frame or a list of rows."
        )
    row_types = set(map(type, rows))
    if not row_types <= {list, tuple}:
        rows = [_cells(row, position) for position, row in enumerate(rows)]
    width = len(rows[0]) if rows else 0
    _check_size(len(rows), width)
    if len(set(map(len, rows))) > 1:
        position = next(position for position, row in enumerate(rows) if len(row) != width)
        raise ValueError(
            f"The rows of X differ in length: row 0 has {width} values and row {position} has "
            f"{len(rows[position])}. Use None or NaN for a missing value."
        )
    if NUMBER_TYPES.issuperset(map(type, rows[0])):
        try:
            matrix = exact_array(rows)
        except ValueError:  # a later cell is a sequence, which its column will report
            matrix = None
        if matrix is not None:
            return _open_array(matrix)
    return Source(len(rows), list(zip(*rows, strict=True)), read_cells)


def _cells(row: Any, position: int) -> Any:
    if isinstance(row, str | bytes | Mapping | set) or not hasattr(row, "__len__"):
        raise ValueError(
            f"Expected 2D array for X, but row {position} is a {type(row).__name__}. {_RESHAPE}"
        )
    if isinstance(row, np.ma.MaskedArray):
        return row.tolist()
    return row if isinstance(row, np.ndarray) else list(row)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        advice = _RESHAPE if len(shape) < 2 else "Flatten each row with X.reshape(len(X), -1)."
        raise ValueError(f"Expected 2D array for X, got {len(shape)}D array instead. {advice}")
    _check_size(*shape)


def _check_size(n_rows: int, n_features: int) -> None:
    if n_rows == 0 or n_features == 0:
        what = "sample(s)" if n_rows == 0 else "feature(s)"
        raise ValueError(
            f"X is empty. Found array with 0 {what} (shape=({n_rows}, {n_features})) while a "
            "minimum of 1 is required."
        )


def _feature_names(labels: Sequence[Any]) -> tuple[str, ...] | None:
    """As in scikit-learn, a frame has names only if all its labels are strings."""
    types = set(map(type, labels))
    if str not in types:
        return None
    if len(types) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            f"labels of types {sorted(cls.__name__ for cls in types)}. Convert them all, as with "
            "X.columns = X.columns.astype(str)."
        )
    if len(set(labels)) < len(labels):
        repeated = [name for name, count in Counter(labels).items() if count > 1]
        raise ValueError(f"X has more than one column named {listing(repeated)}. Rename them.")
    return tuple(labels)
