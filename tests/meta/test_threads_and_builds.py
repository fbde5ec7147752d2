"""Bagging, AdaBoost and classic gradient boosting: same bytes everywhere, and prompt Ctrl-C."""

import hashlib
import json
import os
import signal
import threading
from functools import cache

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.neighbors import KNeighborsRegressor

import ensembles
from ensembles._kernels import BUILD
from estimators.catalog import (
    CLASSIC_BOOSTERS,
    OVER_TREES,
    each,
    mixed_table,
    output,
    printed_by_portable_build,
    target,
)

N_ROWS = 16_000  # enough for the upper nodes to be searched on several threads
TREE = ensembles.DecisionTreeClassifier(criterion="entropy", max_depth=4, min_samples_leaf=50)
MONOTONE = ensembles.DecisionTreeRegressor(max_depth=3, monotonic_cst={"gappy": -1})

# By name: the kind of estimator, its task and its settings.
CASES = {
    "squared": ("GradientBoostingRegressor", "squared_error", {"max_leaf_nodes": 5}),
    "huber": ("GradientBoostingRegressor", "squared_error", {"loss": "huber", "subsample": 0.5}),
    "exponential": ("GradientBoostingClassifier", "binary", {"loss": "exponential"}),
    "softmax": ("GradientBoostingClassifier", "multiclass", {"n_iter_no_change": 2}),
    "sparse": ("GradientBoostingClassifier", "binary", {}),
    "stumps": ("AdaBoostClassifier", "binary", {}),
    "entropy": ("AdaBoostClassifier", "multiclass", {"estimator": TREE}),
    "medians": ("AdaBoostRegressor", "squared_error", {"loss": "exponential"}),
    "monotone": ("AdaBoostRegressor", "squared_error", {"estimator": MONOTONE}),
    "patches": ("BaggingClassifier", "multiclass", {"max_features": 0.7}),
}


def fingerprint(name, n_jobs):
    kind, task, settings = CASES[name]
    X, strength = mixed_table(N_ROWS)  # two of its columns always tie
    if name == "sparse":
        numbers = X.drop(columns="shop").to_numpy(float)
        X = csr_array(np.hstack([numbers * (numbers > 1.7), numbers * (numbers < -1.7)]))
    model = getattr(ensembles, kind)(n_estimators=5, n_jobs=n_jobs, random_state=0, **settings)
    model.fit(X, target(task, strength), np.random.default_rng(2).integers(100, size=N_ROWS) / 7)
    results = [output(model, X), model.apply(X), model.feature_importances_]
    results += [getattr(model, name, []) for name in ("train_score_", "estimator_weights_")]
    return hashlib.sha256(np.concatenate(results, axis=None)).hexdigest()


reference = cache(lambda name: fingerprint(name, n_jobs=1))


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("n_jobs", [2, 3, 8])
@pytest.mark.parametrize("name", CASES)
def test_any_number_of_threads(name, n_jobs):
    assert fingerprint(name, n_jobs) == reference(name)


@pytest.mark.skipif(BUILD == "baseline", reason="only the portable build is in use")
def test_the_portable_build():
    assert printed_by_portable_build(__file__) == [
        "baseline",
        {name: reference(name) for name in CASES},
    ]


def test_any_number_of_workers_for_other_estimators():
    X, y = np.random.default_rng(0).normal(size=(2, 100, 1))
    model = ensembles.BaggingRegressor(KNeighborsRegressor(), random_state=0)
    expected = model.fit(X, y[:, 0]).predict(X)
    with joblib.parallel_config("threading"):
        assert_array_equal(model.set_params(n_jobs=3).fit(X, y[:, 0]).predict(X), expected)


@pytest.mark.usefixtures("eight_cores")
@each([*CLASSIC_BOOSTERS, *OVER_TREES[::2]])
def test_an_interrupted_fit_leaves_the_earlier_one(model):
    X, strength = mixed_table(N_ROWS)
    expected = output(model.set_params(n_jobs=2).fit(X, strength > 0), X)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_estimators=100_000).fit(X, strength > 0)
    timer.join()
    assert_array_equal(output(model, X), expected)


if __name__ == "__main__":
    print(json.dumps([BUILD, {name: reference(name) for name in CASES}]))
