"""The column of X that is added to the raw score."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ensembles._kernels.columns import Columns
from ensembles.boosting.losses import MAX_TARGET
from ensembles.data import Schema, Table
from ensembles.data.cells import NUMBERS
from ensembles.data.errors import listing


def offset_position(offset_column: Any, schema: Schema) -> int | None:
    if offset_column is None:
        return None
    if isinstance(offset_column, str):
        if offset_column not in (schema.names or ()):
            known = f"the columns {listing(list(schema.names))}" if schema.names else "no names"
            raise ValueError(f"offset_column={offset_column!r} is not in X, which has {known}.")
        position = (schema.names or ()).index(offset_column)
    elif -schema.n_features <= offset_column < schema.n_features:
        position = int(offset_column) % schema.n_features
    else:
        raise ValueError(
            f"offset_column={offset_column} is not in X, which has {schema.n_features} columns."
        )
    if schema.is_categorical[position] or schema.columns[position].kind != NUMBERS:
        raise ValueError(f"offset_column={offset_column!r} must hold numbers, not levels or dates.")
    return position


def read_offsets(table: Table, position: int) -> np.ndarray:
    column = Columns(table.columns[position : position + 1])
    return column.take(0, np.arange(table.n_rows))


def checked_offsets(offsets: np.ndarray, numbers: np.ndarray | None = None) -> np.ndarray:
    """`numbers` are the rows' own, if these are not all rows."""
    if not np.abs(offsets).max(initial=0) <= MAX_TARGET:
        place = int(np.argmin(np.abs(offsets) <= MAX_TARGET))
        raise ValueError(
            f"The offset column holds {offsets[place]} in row "
            f"{place if numbers is None else numbers[place]}, but must be finite and at most "
            f"{MAX_TARGET:g} in size. Drop or fill such rows, such as those with no exposure."
        )
    return offsets


def without_offsets(table: Table, position: int) -> Table:
    """The table with zeros in that column, so that no tree splits on it."""
    if isinstance(table.columns, csr_array):
        sparse = table.columns.copy()
        sparse.data[sparse.indptr[position] : sparse.indptr[position + 1]] = 0
        sparse.eliminate_zeros()
        return Table(table.n_rows, sparse)
    columns = list(table.columns)
    columns[position] = np.zeros(table.n_rows, np.uint8)
    return Table(table.n_rows, columns)
