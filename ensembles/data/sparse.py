"""SciPy's sparse matrices and arrays as a table, without filling in their zeros."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ensembles.data.errors import complex_error
from ensembles.data.source import check_shape
from ensembles.data.table import Table


def sparse_table(X: Any) -> Table:
    """Duplicate entries add up as they do in `toarray`."""
    check_shape(X.shape)
    if X.dtype.kind == "c":
        raise complex_error().about("X")
    if X.format in ("csr", "csc"):
        # SciPy's conversions trust the indices, and its check may rewrite them.
        X = X.copy()
        X.check_format(full_check=True)
        columns = csr_array(X.T)
    else:
        columns = csr_array(X.T, copy=True)
    columns.sum_duplicates()
    columns = columns.astype(np.float64, copy=False)
    columns.eliminate_zeros()
    return Table(X.shape[0], columns)


def not_for_sparse() -> Exception:
    return NotImplementedError(
        "Categorical features not supported with sparse inputs, nor are dates. Pass a dense table."
    )
