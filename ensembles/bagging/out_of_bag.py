"""Score an ensemble by what its members predict for the rows that they did not see."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

_CALLER_OF_FIT = 4  # frames up from the warning: this function, its caller, `fit`


def out_of_bag_score(
    means: np.ndarray,
    kept: np.ndarray | None,
    score_rows: Callable[[np.ndarray], Any],
) -> Any:
    """Call `score_rows` with the kept rows that have a prediction; NaN if there are none.

    `means` is (n_rows, n_values), and NaN for a row that every member saw.
    """
    rows = np.arange(len(means)) if kept is None else kept
    scored = rows[~np.isnan(means[rows, 0])]
    if len(scored) < len(rows):
        warnings.warn(
            "Some inputs do not have OOB scores. This probably means too few estimators were used "
            f"to compute any reliable oob estimates: {len(rows) - len(scored)} of {len(rows)} rows "
            "were drawn for every member. Their predictions are NaN and oob_score_ leaves them "
            "out. Raise n_estimators.",
            UserWarning,
            stacklevel=_CALLER_OF_FIT,
        )
    return score_rows(scored) if len(scored) else np.nan
