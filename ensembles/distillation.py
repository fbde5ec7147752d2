"""Fit one small booster to the probabilities or numbers that a large ensemble predicts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ensembles._kernels.outputs import Output, from_scores
from ensembles.bagging.left_out import running_sums, was_grown_on
from ensembles.boosting.losses import Loss
from ensembles.boosting.spread import Spread
from ensembles.data import take_rows
from ensembles.estimators.bagging_fit import Bagging
from ensembles.estimators.boosted import BoostedClassifier
from ensembles.estimators.boosted_trees import BoostedTreesClassifier, BoostedTreesRegressor
from ensembles.estimators.explained import Explained, UnsupportedError
from ensembles.estimators.forest import Forest

MIN_ROWS = 20
HELD_SHARE, MAX_HELD = 0.1, 1000

# A student's size counts its leaves, and a few more for each tree and output. Its time follows
# that: the largest takes about a microsecond a row, a fifteenth of what 500 deep trees take.
MAX_SIZE = 36_000
SIZE_PER_OUTPUT = 7
MAX_LEAVES = 128


def distill(
    model: Any,
    X: Any,
    *,
    X_val: Any = None,
    n_estimators: int | None = None,
    max_leaf_nodes: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> BoostedTreesClassifier | BoostedTreesRegressor:
    """Fit one small booster that imitates a fitted ensemble.

    It keeps the ensemble's classes, categorical columns, constraints and offset column.

    Parameters
    ----------
    model : fitted classifier, regressor or ranker
    X : table or sparse matrix of shape (n_samples, n_features)
        The rows of `fit`, or any others like those to be predicted; the more the better.
    X_val : table, sparse matrix or None, default=None
        Rows for `fidelity_`. None holds out a tenth of `X`, at most 1,000 rows.
    n_estimators, max_leaf_nodes : int or None, default=None
        The booster's size. None follows from the sizes of the ensemble and of `X`.
    random_state : int, RandomState or None, default=0
    n_jobs : int or None, default=None

    Returns
    -------
    BoostedTreesClassifier or BoostedTreesRegressor
        Its `fidelity_` is measured on rows that it did not learn from: the share of classes on
        which it agrees with `model`, or the R2 of its numbers against those of `model`.
    """
    check_is_fitted(model)
    has_classes = is_classifier(model)
    answers = _answers(model, X)
    n_rows, width = len(answers), answers[0].size
    if n_rows < (least := max(MIN_ROWS, 2 * width * has_classes)):
        raise ValueError(f"distill needs at least {least} rows in X, but got {n_rows}.")
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    if X_val is None:
        n_held = min(math.ceil(HELD_SHARE * n_rows), MAX_HELD)
        is_held = Spread.whole(n_rows).hold_out(n_held, seed)
        X_val, held = take_rows(X, is_held), _as_if_new(model, X, answers, np.flatnonzero(is_held))
        X, answers = take_rows(X, ~is_held), answers[~is_held]
    else:
        held = _answers(model, X_val)
    n_scores = 1 if has_classes and width == 2 else width
    settings = {
        **_size(model, n_rows, n_scores, n_estimators, max_leaf_nodes),
        **_inherited(model),
        "min_samples_leaf": 3,
        "l2_regularization": 1.0,
        "max_features": 0.5 if n_scores == 1 else 0.3,
        "multi_strategy": "multi_output_tree",
        "n_members": 1,
        "early_stopping": False,
        "random_state": seed,
        "n_jobs": n_jobs,
    }
    student: Any
    if has_classes:
        student = _fit_classifier(X, answers, model.classes_, settings)
        agrees = student.predict_proba(X_val).argmax(axis=1) == held.argmax(axis=1)
        student.fidelity_ = float(agrees.mean())
    else:
        has_log_link = getattr(model, "_output", None) == Output.EXPONENTIAL
        settings["l2_regularization"] *= answers.mean() if has_log_link else 1
        student = BoostedTreesRegressor("poisson" if has_log_link else "squared_error", **settings)
        student.fit(X, answers.squeeze())
        if width > 1 and getattr(model, "_output", None) == Output.SORTED:
            student._output = Output.SORTED  # so that its quantiles do not cross either
        student.fidelity_ = float(r2_score(held, student.predict(X_val)))
    return student


def _as_if_new(model: Any, X: Any, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A forest knows its own rows by heart, so those are answered by the trees that did not."""
    held = answers[rows]
    if not (isinstance(model, Forest | Bagging) and model._model):
        return held
    own, bags, table = model._model, model._bags, model._encode(X)
    if all(bag[0].n_rows == table.n_rows for bag in bags) and was_grown_on(own, 0, bags[0], table):
        *_, (sums, counts) = running_sums(own, bags, table, rows, model.n_jobs)
        is_out = counts > 0
        held.reshape(len(held), -1)[is_out] = sums[is_out] / counts[is_out, np.newaxis]
    return held


def _answers(model: Any, X: Any) -> np.ndarray:
    """Probabilities, or numbers."""
    if not is_classifier(model):
        return np.asarray(model.predict(X), float)
    classes = model.classes_
    has_indicators = isinstance(model, BoostedClassifier) and model._labels is not None
    if has_indicators or isinstance(classes, list):
        raise UnsupportedError("distill needs a classifier with one label a row, not several.")
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), float)
    return (np.asarray(model.predict(X))[:, np.newaxis] == classes).astype(float)


def _size(
    model: Any, n_rows: int, n_scores: int, n_trees: int | None, n_leaves: int | None
) -> dict[str, Any]:
    """A tenth of the teacher's leaves, or up to half of a small teacher's; within what X bears."""
    size = min(MAX_SIZE, max(10 * n_rows, 1000) * min(n_scores, 4))
    if isinstance(model, Explained) and (own := getattr(model, "_model", None)):
        n_own = len(own.trees.count)
        size = min(size, max(n_own // 10, min(n_own // 2, 6000), 1200))
    n_leaves = min(math.isqrt(size // 3), MAX_LEAVES) if n_leaves is None else n_leaves
    for name, value in {"n_estimators": n_trees, "max_leaf_nodes": n_leaves}.items():
        if value is not None and not (isinstance(value, int | np.integer) and value > 0):
            raise ValueError(f"{name} must be a positive int or None. Got {value!r}.")
    n_trees = n_trees or max(size // (n_leaves + SIZE_PER_OUTPUT * n_scores), 20)
    rate = min((30 if n_scores == 1 else 18) / n_trees, 0.5 if n_trees > 5 else 1.0)
    return {"n_estimators": n_trees, "max_leaf_nodes": n_leaves, "learning_rate": rate}


def _inherited(model: Any) -> dict[str, Any]:
    """What the teacher was told of its columns."""
    settings = {name: getattr(model, name, None) for name in ("monotonic_cst", "interaction_cst")}
    settings["offset_column"] = getattr(model, "offset_column", None)
    if isinstance(model, Explained) and getattr(model, "_model", None):
        mask = getattr(model, "is_categorical_", None)
        settings["categorical_features"] = None if mask is None else mask.tolist()
    return settings


@dataclass(frozen=True, eq=False)
class SoftLabels:
    """The log loss against probabilities, for rows in the order in which they were given."""

    probabilities: np.ndarray

    def __call__(self, _: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = 1 if raw.ndim == 1 else slice(None)
        own = from_scores(raw.reshape(len(raw), -1), Output.PROBABILITY)[:, columns]
        return own - self.probabilities[:, columns], own * (1 - own)


def _fit_classifier(
    X: Any, probabilities: np.ndarray, classes: np.ndarray, settings: dict[str, Any]
) -> BoostedTreesClassifier:
    n_rows, n_classes = probabilities.shape
    if n_classes == 1:
        return BoostedTreesClassifier(**settings).fit(X, np.repeat(classes, n_rows))
    # The labels only set the classes and the first scores, so they need only the right shares.
    ends = np.cumsum(probabilities.mean(axis=0))[:-1] * (n_rows - n_classes)
    codes = np.append(np.searchsorted(ends, np.arange(n_rows - n_classes)), np.arange(n_classes))
    student = BoostedTreesClassifier(SoftLabels(probabilities), **settings).fit(X, classes[codes])
    # From here on it is an ordinary classifier, which keeps nothing of the rows.
    student.loss, student._loss = "log_loss", Loss.for_classes(n_classes)
    del student._watched
    return student
