"""SciPy's sparse matrices and arrays as a table, without filling in their zeros."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from ensembles.data.errors import complex_error
from ensembles.data.table import Table


def sparse_table(X: Any) -> Table:
    """Duplicate entries add up as they do in `toarray`. A tidy CSC input is not copied."""
    if X.dtype.kind == "c":
        raise complex_error().about("X")
    if X.format in ("csr", "csc"):
        # SciPy's conversions trust the indices. Its check may replace the arrays of the object
        # that it is given, and believes what that object has cached, so it gets a new one.
        transposed = csr_array if X.format == "csc" else csc_array
        columns = transposed((X.data, X.indices, X.indptr), shape=X.shape[::-1])
        columns.check_format(full_check=True)
        columns = columns.tocsr()
    else:
        columns = csr_array(X.T, copy=True)
    if not (columns.has_canonical_format and columns.data.all()):
        columns = columns.copy() if X.format == "csc" else columns
        columns.sum_duplicates()
        columns.eliminate_zeros()
    columns.data = columns.data.astype(np.float64, copy=False)
    return Table(X.shape[0], columns)


def not_for_sparse() -> Exception:
    return NotImplementedError(
        "Categorical features not supported with sparse inputs, nor are dates. Pass a dense table."
    )
