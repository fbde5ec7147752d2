"""Lazy prediction, a partition at a time."""

from copy import deepcopy
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from ensembles.dask.partitions import by_rows, is_frame

METHODS = ("predict", "predict_proba", "decision_function", "predict_raw")


def predict(estimator: Any, X: Any, method: str = "predict") -> Any:
    """Predict lazily, where the rows are.

    Parameters
    ----------
    estimator : a fitted estimator of this package
    X : Dask array or data frame of shape (n_samples, n_features)
    method : {"predict", "predict_proba", "decision_function", "predict_raw"}, default="predict"

    Returns
    -------
    Dask array, series or data frame
        Partitioned as `X` is. A frame's result has its index.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")
    check_is_fitted(estimator)
    X = by_rows(X)
    # One made-up row checks the columns now, and shows the result's type and width.
    empty = getattr(estimator, method)(_made_up_row(X))[:0]
    model = dask.delayed(deepcopy(estimator), traverse=False)  # a later refit must not show
    if is_frame(X):
        is_by_class = method == "predict_proba" and empty.ndim == 2
        columns = estimator.classes_ if is_by_class else None
        meta = _with_index(empty, X._meta.index, columns)
        return X.map_partitions(_predict_frame, model, method, meta, meta=meta)
    widths = dict(zip("k", empty.shape[1:], strict=False))
    return da.blockwise(
        *(_predict_block, ("i", *widths), X, "ij", model, None, method, None, empty, None),
        new_axes=widths,
        concatenate=True,
        meta=empty,
    )


def _made_up_row(X: Any) -> Any:
    """Ones where the type says numbers, and missing values elsewhere."""
    if not is_frame(X):
        return np.full((1, X.shape[1]), 1.0 if X.dtype.kind in "biuf" else None)
    import pandas as pd

    row = [1.0 if dtype.kind in "biuf" else None for dtype in X.dtypes]
    return pd.DataFrame([row], columns=X.columns)


def _predict_block(block: Any, estimator: Any, method: str, empty: np.ndarray) -> np.ndarray:
    return getattr(estimator, method)(block) if block.shape[0] else empty


def _predict_frame(frame: Any, estimator: Any, method: str, meta: Any) -> Any:
    if len(frame) == 0:
        return meta
    result = getattr(estimator, method)(frame)
    return _with_index(result, frame.index, getattr(meta, "columns", None))


def _with_index(result: np.ndarray, index: Any, columns: Any) -> Any:
    import pandas as pd

    return pd.Series(result, index) if result.ndim == 1 else pd.DataFrame(result, index, columns)
