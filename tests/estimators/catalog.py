"""The estimators that the generic tests run on, and what those tests share.

To put another estimator through the checks, the pitfalls and the tests of everyday use, add it to
`ESTIMATORS`, with settings that let it fit an obvious step closely and quickly.
"""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor

from ensembles import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
    BoostedTreesClassifier,
    BoostedTreesRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

HISTOGRAM_BOOSTERS = [
    HistGradientBoostingClassifier(max_iter=20, learning_rate=0.5, random_state=0),
    HistGradientBoostingRegressor(max_iter=20, learning_rate=0.5, random_state=0),
]
BOOSTED_TREES = [
    BoostedTreesClassifier(n_estimators=20, learning_rate=0.5, random_state=0),
    BoostedTreesRegressor(n_estimators=20, learning_rate=0.5, random_state=0),
]
TREES = [DecisionTreeClassifier(random_state=0), DecisionTreeRegressor(random_state=0)]
FORESTS = [
    forest(n_estimators=10, max_features=0.75, random_state=0)
    for forest in (
        RandomForestClassifier,
        RandomForestRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
    )
]
CLASSIC_BOOSTERS = [
    GradientBoostingClassifier(n_estimators=10, learning_rate=0.9, random_state=0),
    GradientBoostingRegressor(n_estimators=10, learning_rate=0.9, random_state=0),
]
OVER_TREES = [
    AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=5, random_state=0),
    AdaBoostRegressor(DecisionTreeRegressor(max_depth=8), n_estimators=5, random_state=0),
    BaggingClassifier(DecisionTreeClassifier(), random_state=0),
    BaggingRegressor(DecisionTreeRegressor(), random_state=0),
]
ESTIMATORS = [*HISTOGRAM_BOOSTERS, *BOOSTED_TREES, *TREES, *FORESTS, *CLASSIC_BOOSTERS, *OVER_TREES]

REGRESSION_LOSSES = ["squared_error", "absolute_error", "quantile", "poisson", "gamma"]
TASKS = [*REGRESSION_LOSSES, "binary", "multiclass"]


def each(estimators):
    """Run a test with a fresh copy of each estimator as its `model` (see conftest.py)."""
    names = [type(estimator).__name__ for estimator in estimators]
    return pytest.mark.parametrize("model", estimators, ids=names, indirect=True)


each_estimator = each(ESTIMATORS)
each_classifier = each([model for model in ESTIMATORS if is_classifier(model)])
each_regressor = each([model for model in ESTIMATORS if is_regressor(model)])
each_booster = each(HISTOGRAM_BOOSTERS)
each_task = pytest.mark.parametrize("task", TASKS)
# Boosters search splits on exact gradients, on rounded ones, and with early stopping by default.
each_size = pytest.mark.parametrize("n_rows", [600, 6_000, 12_000])


def printed_by_portable_build(script):
    """The JSON that a script prints when it runs on the baseline kernels."""
    environment = {"ENSEMBLES_KERNELS": "baseline", "PYTHONPATH": os.pathsep.join(sys.path)}
    return json.loads(
        subprocess.check_output([sys.executable, script], env=os.environ | environment)
    )


def variant(model, **settings):
    return clone(model).set_params(**settings)


def output(model, X):
    """The finest prediction that every estimator of the model's kind has."""
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def numbers(n_rows=600, seed=0):
    """Four numeric columns, and labels 0 and 1 that serve as a numeric target too."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, n_rows) > 0).astype(int)


def mixed_table(n_rows, n_levels=12, seed=0):
    """A frame with ties, gaps and categories, and a noisy signal that depends on all of them."""
    rng = np.random.default_rng(seed)
    smooth, gappy = rng.normal(size=(2, n_rows))
    few, shop = rng.integers(4, size=n_rows), rng.integers(n_levels, size=n_rows)
    is_gap = rng.random(n_rows) < 0.2
    signal = smooth * (few - 1) / 2 + np.where(is_gap, 1, np.sin(gappy)) + np.cos(shop)
    X = pd.DataFrame(
        {
            "smooth": smooth,
            "twin": smooth,
            "gappy": np.where(is_gap, np.nan, gappy).astype(np.float32),
            "few": few,
            "flag": few > 1,
            "shop": pd.Series(shop).map("shop {}".format).mask(rng.random(n_rows) < 0.05),
        }
    )
    return X, signal + rng.normal(0, 0.3, n_rows)


def booster(task, **settings):
    settings = {"max_iter": 10, "random_state": 0, **settings}
    if task in REGRESSION_LOSSES:
        return HistGradientBoostingRegressor(task, quantile=0.8, **settings)
    return HistGradientBoostingClassifier(**settings)


def target(task, signal):
    if task in REGRESSION_LOSSES:
        return np.exp(signal / 2) if task in ("poisson", "gamma") else signal
    return np.digitize(signal, [0] if task == "binary" else [-0.5, 0.7])
