"""A small problem for each loss of BoostedTrees."""

from functools import cache

import numpy as np
import pytest

from ensembles import BoostedTreesClassifier, BoostedTreesRanker, BoostedTreesRegressor


def squared(y, raw):
    return raw - y, np.ones_like(raw)


# By name: the class, its parameters, and the target given two signals.
TASKS = {
    "squared": (BoostedTreesRegressor, {}, lambda a, b: a),
    "absolute": (BoostedTreesRegressor, {"loss": "absolute_error"}, lambda a, b: a),
    "huber": (BoostedTreesRegressor, {"loss": "huber"}, lambda a, b: a),
    "quantiles": (
        BoostedTreesRegressor,
        {"loss": "quantile", "quantile": [0.2, 0.5, 0.8]},
        lambda a, b: a,
    ),
    "poisson": (BoostedTreesRegressor, {"loss": "poisson"}, lambda a, b: np.floor(np.exp(a / 2))),
    "gamma": (BoostedTreesRegressor, {"loss": "gamma"}, lambda a, b: np.exp(a / 2)),
    "tweedie": (BoostedTreesRegressor, {"loss": "tweedie"}, lambda a, b: a.clip(0)),
    "callable": (BoostedTreesRegressor, {"loss": squared}, lambda a, b: a),
    "outputs": (BoostedTreesRegressor, {}, lambda a, b: np.c_[a, b]),
    "binary": (BoostedTreesClassifier, {}, lambda a, b: a > 0),
    "classes": (BoostedTreesClassifier, {}, lambda a, b: np.digitize(a + b / 2, [-0.6, 0.6])),
    "labels": (BoostedTreesClassifier, {}, lambda a, b: np.c_[a > 0, b > 0, a > 1].astype(int)),
    "ranking": (BoostedTreesRanker, {}, lambda a, b: np.digitize(a, [0, 1, 2])),
}
each_task = pytest.mark.parametrize("task", TASKS)


def make(task, **settings):
    kind, parameters, _ = TASKS[task]
    return kind(**{"n_estimators": 10, "random_state": 0, **parameters, **settings})


@cache
def data(task, n_rows=600, seed=0):
    """The arguments of `fit`, by name."""
    random = np.random.default_rng(seed)
    X, noise = random.normal(size=(n_rows, 5)), random.normal(0, 0.5, (2, n_rows))
    y = TASKS[task][2](X[:, 0] + np.sin(2 * X[:, 1]) + noise[0], X[:, 2] + X[:, 0] / 2 + noise[1])
    groups = {"groups": random.integers(n_rows // 15, size=n_rows)} if task == "ranking" else {}
    return {"X": X, "y": y, **groups}


def held(task, n_rows=300):
    return {name + "_val": value for name, value in data(task, n_rows, seed=1).items()}


def fitted(task, n_rows=600, **settings):
    return make(task, **settings).fit(**data(task, n_rows))


def raw(model, X=None):
    X = data("squared", 300, seed=1)["X"] if X is None else X
    return getattr(model, "decision_function", getattr(model, "predict_raw", None))(X)
