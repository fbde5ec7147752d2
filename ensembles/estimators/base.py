"""What every estimator shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ensembles.data import Schema
from ensembles.estimators.saving import SaveMixin


class Estimator(SaveMixin, BaseEstimator):
    """A fit computes everything first and then calls `_adopt`, so a failed one changes nothing."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, schema: Schema, **fitted: Any) -> None:
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            fitted["feature_names_in_"] = np.array(schema.names, object)
        is_categorical = schema.is_categorical
        self.__dict__.update(
            fitted,
            n_features_in_=schema.n_features,
            is_categorical_=is_categorical.copy() if is_categorical.any() else None,
        )

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with appropriate "
            "arguments before using this estimator."
        )


@contextmanager
def progress(verbose: int, estimator: Estimator, total: int, done: int = 0) -> Iterator[Any]:
    """A progress bar on standard error, or None when not verbose."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm  # slow to import

    class Bar(tqdm):
        monitor_interval = 0  # or tqdm starts a thread that outlives the fit

    with Bar(total=total, initial=done, desc=type(estimator).__name__) as bar:
        yield bar
