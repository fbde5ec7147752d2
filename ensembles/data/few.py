"""A few rows, read cell by cell: views and factorising would cost far more than predicting."""

import operator
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from ensembles._kernels.plain import FEW_ROWS, code_cells
from ensembles.data.column import Column
from ensembles.data.errors import ColumnError
from ensembles.data.frames import is_arrow_table, is_from, pandas_arrays, read_frame

Cells = Sequence[Sequence[Any] | None]  # by column; None for one that must be read as a whole


class FewRows:
    """Encodes what is plainly in order. The rest, with its errors, is for `Schema.encode`."""

    def __init__(
        self, columns: tuple[Column, ...], names: tuple[str, ...] | None, is_all_numbers: bool
    ) -> None:
        self._columns, self._names = columns, names and list(names)
        self._takes_sparse = is_all_numbers and names is None

    @cached_property
    def _rules(self) -> list[Any]:
        return [column.cell_rule for column in self._columns]

    @cached_property
    def _has_times(self) -> bool:
        return any(column.holds_times for column in self._columns)

    def matrix(self, X: Any) -> np.ndarray | None:
        """Numbers and codes as float64, shaped (n_rows, n_features); or None."""
        if type(X) in (csr_array, csr_matrix):
            return self._of_sparse_row(X) if self._takes_sparse else None
        cells = self._cells(X)
        if cells is None:
            return None
        matrix, unread = code_cells(cells, len(X), self._rules)
        if unread:
            _, columns, read = read_frame(X) or (None, cells, lambda column: column)
            try:
                for place in unread:
                    matrix[:, place] = self._columns[place].encode(read(columns[place]))
            except ColumnError:
                return None
        return matrix

    def _of_sparse_row(self, X: Any) -> np.ndarray | None:
        n_features, places, values = len(self._columns), X.indices, X.data
        if X.shape != (1, n_features) or values.dtype.kind not in "biuf":
            return None
        bounds = [-1, *places.tolist(), n_features]
        is_whole = X.indptr.tolist() == [0, len(places)] and len(values) == len(places)
        if not (is_whole and all(map(operator.lt, bounds, bounds[1:]))):
            return None
        row = np.zeros((1, n_features))
        row[0, places] = values
        return row

    def _cells(self, X: Any) -> Cells | None:
        names = self._names
        if type(X) is list:
            return self._of_rows(X) if 0 < len(X) <= FEW_ROWS else None
        if is_from("polars", "DataFrame", X):
            return self._of_polars(X) if 0 < X.height <= FEW_ROWS and X.columns == names else None
        if is_from("pandas", "DataFrame", X):
            if 0 < len(X) <= FEW_ROWS and X.columns.tolist() == names:
                return list(map(_of_pandas, pandas_arrays(X)))
        elif is_arrow_table(X) and 0 < len(X) <= FEW_ROWS and X.schema.names == names:
            is_time = sys.modules["pyarrow"].types.is_temporal
            return [None if is_time(each.type) else each.to_pylist() for each in X.columns]
        return None

    def _of_rows(self, rows: list[Any]) -> Cells | None:
        kinds, names = set(map(type, rows)), self._names
        if not kinds <= ({dict} if names else {list, tuple}):
            return None
        if set(map(len, rows)) != {len(self._columns)}:
            return None
        try:
            rows = [list(map(row.__getitem__, names)) for row in rows] if names else rows
        except KeyError:
            return None
        return list(zip(*rows, strict=True))

    def _of_polars(self, X: Any) -> Cells:
        if not self._has_times:
            return list(zip(*X.rows(), strict=True))
        # As Python objects, times would lose their nanoseconds.
        pairs = zip(X.get_columns(), self._columns, strict=True)
        return [None if column.holds_times else series.to_list() for series, column in pairs]


def _of_pandas(array: Any) -> Sequence[Any] | None:
    if type(array) is np.ndarray:
        return array.tolist() if array.dtype.kind in "biufO" else None
    return None if array.dtype.kind in "mM" else [array[row] for row in range(len(array))]
