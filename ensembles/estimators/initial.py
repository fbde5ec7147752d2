"""Classic gradient boosting's ``init``: the estimator whose predictions the trees add to."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from ensembles.boosting.losses import Loss
from ensembles.boosting.rows import Rows
from ensembles.data import take_rows

LEAST_PROBABILITY = float(np.finfo(float).eps)


def constant_estimator(loss: Loss, rows: Rows, baseline: np.ndarray, n_features: int) -> Any:
    """A scikit-learn dummy that predicts what the model's baseline stands for."""
    if loss.is_for_classes:
        totals = np.bincount(rows.targets, rows.weights, loss.n_scores)
        X, codes = np.zeros((len(totals), n_features)), np.arange(len(totals), dtype=float)
        return DummyClassifier(strategy="prior").fit(X, codes, totals)
    strategy = "mean" if loss.centre is None else "quantile"
    dummy = DummyRegressor(strategy=strategy, quantile=loss.centre)
    return dummy.fit(np.zeros((1, n_features)), baseline)


def fit_initial(init: Any, X: Any, rows: Rows, is_weighted: bool) -> Any:
    """A fitted copy of `init`. A classifier learns positions in ``classes_``."""
    if isinstance(init, str):
        return init
    X = X if rows.numbers is None else take_rows(X, rows.numbers)
    estimator, y = clone(init, safe=False), rows.targets.astype(float)
    try:
        estimator.fit(X, y, **({"sample_weight": rows.weights} if is_weighted else {}))
    except (TypeError, ValueError) as error:
        if is_weighted and "sample_weight" in str(error):
            raise ValueError(
                f"The initial estimator {type(init).__name__} does not support sample weights."
            ) from error
        raise
    return estimator


def is_constant(init: Any) -> bool:
    """Whether a fitted `init` gives every row the same scores."""
    if isinstance(init, DummyClassifier | DummyRegressor):
        return bool(init.strategy != "stratified")
    return isinstance(init, str)


def initial_scores(estimator: Any, loss: Loss, X: Any, n_rows: int) -> np.ndarray:
    """Shaped (n_rows, n_scores)."""
    if isinstance(estimator, str):
        return np.zeros((n_rows, loss.n_scores))
    if loss.is_for_classes:
        known = np.asarray(estimator.predict_proba(X), float)
        shares = np.zeros((n_rows, max(loss.n_scores, 2)))
        codes = getattr(estimator, "classes_", range(known.shape[1]))
        shares[:, np.asarray(codes, np.intp)] = known
        logs = np.log(np.clip(shares, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        if loss.n_scores == 1:
            scores = (logs[:, 1:] - logs[:, :1]) / loss.log_odds_per_score
        else:
            scores = logs - logs.mean(axis=1, keepdims=True)
    else:
        scores = np.asarray(estimator.predict(X), float).reshape(n_rows, 1)
    if not np.isfinite(scores).all():
        raise ValueError(f"The init estimator, {type(estimator).__name__}, predicts NaN or inf.")
    return scores
