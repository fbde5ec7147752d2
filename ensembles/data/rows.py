"""Subsets of the user's own table."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import hstack, issparse

from ensembles.data.frames import is_arrow_table, without_string_views


def take_rows(X: Any, rows: Any) -> Any:
    """The given rows (positions or a mask) of `X`, in the same kind of container."""
    rows = np.asarray(rows)
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
    if isinstance(X, list | tuple):
        taken = [X[row] for row in rows.tolist()]
        return taken if isinstance(X, list) else tuple(taken)
    if issparse(X):
        return (X if X.format == "csc" else X.tocsr())[rows]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if is_arrow_table(X):
        columns = [without_string_views(c).take(rows).cast(c.type) for c in X.columns]
        return type(X).from_arrays(columns, schema=X.schema)
    wrapped = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native() if wrapped.to_native() is X else X[rows]
    return np.asanyarray(X)[rows]


def shuffle_column(X: Any, position: int, rows: np.ndarray) -> Any:
    """A copy of an array, a sparse matrix or a frame, with one column read from other rows."""
    if issparse(X):
        parts = X[:, :position], X[:, [position]][rows], X[:, position + 1 :]
        return hstack(parts, format=X.format)
    if isinstance(X, np.ndarray):
        result = np.array(X)
        result[:, position] = X[rows, position]
        return result
    if hasattr(X, "iloc"):  # whose labels may repeat, and need not be text
        frame = X.copy()
        frame.isetitem(position, X.iloc[rows, position].set_axis(X.index))
        return frame
    wrapped = nw.from_native(X, eager_only=True)
    column = nw.from_native(take_rows(wrapped[:, [position]].to_native(), rows))[:, 0]
    return wrapped.with_columns(column).to_native()
