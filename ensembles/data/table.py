"""Encoded columns, as the kernels read them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

# Native byte order is part of a dtype's identity, so big-endian types are not in this set.
_KERNEL_DTYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQfd")


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Columns of numbers or category codes. They may be views of the user's data: never write.

    Attributes
    ----------
    n_rows : int
    columns : ndarray of shape (n_features, n_rows), or list of ndarray of shape (n_rows,)
        Any strides. A categorical column holds signed codes into the schema's levels, with -1
        for missing or unseen; in a numeric column NaN is missing. Sparse input is a CSR array of
        that shape, with sorted indices and neither duplicates nor stored zeros.
    """

    n_rows: int
    columns: np.ndarray | list[np.ndarray] | csr_array

    def blocks(self, size: int) -> "list[Table]":
        """Runs of `size` rows; views, unless the table is sparse."""
        if size >= self.n_rows:
            return [self]
        runs = [slice(row, min(row + size, self.n_rows)) for row in range(0, self.n_rows, size)]
        columns = self.columns
        if isinstance(columns, list):
            parts: list[Any] = [[column[run] for column in columns] for run in runs]
        elif isinstance(columns, np.ndarray):
            parts = [columns[:, run] for run in runs]
        else:
            by_row = columns.tocsc()
            parts = [by_row[:, run].tocsr() for run in runs]
        return [Table(run.stop - run.start, part) for run, part in zip(runs, parts, strict=True)]


def kernels_can_read(array: np.ndarray) -> bool:
    """Whether the array can go into a table as it is."""
    return array.dtype in _KERNEL_DTYPES and array.flags.aligned
