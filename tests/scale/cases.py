"""Tables and estimators that must give one model however the rows are cut up."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from ensembles import (
    BoostedTreesClassifier,
    BoostedTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

N_ROWS = 6000  # enough for the coarse grid
CUTS = [0, 0, 1, 700, 700, 2500, 2900, 5200, N_ROWS]  # empty, one-row and uneven pieces


def table(n_rows=N_ROWS, seed=0):
    """Sorted by its signal, so that pieces lack classes, levels and missing values."""
    random = np.random.default_rng(seed)
    x, z = np.sort(random.normal(size=n_rows)), random.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "x": x,
            "z": np.where(x > 1, np.nan, z).astype(np.float32),
            "count": random.poisson(2, n_rows),
            "text": pd.array(np.char.add("level ", (3 * x + z).astype(int).astype(str)), "string"),
            "many": pd.Categorical(random.integers(400, size=n_rows)),
            "late": pd.array(np.where(x > 0.5, np.where(z > 0, "yes", "no"), None), "string"),
            "day": random.integers(20_000, 20_300, n_rows).astype("datetime64[D]"),
        }
    )
    signal = x + np.sin(2 * z) / 2 + X["many"].cat.codes.to_numpy() % 2 / 4
    signal += random.normal(size=n_rows) / 4
    weights = random.exponential(size=n_rows) * (random.random(n_rows) > 0.1)
    weights[:700] = 0
    targets = {
        "number": signal,
        "count": np.floor(np.exp(signal)),
        "numbers": np.column_stack([signal, z]),
        "binary": signal > 0,
        "class": np.array(["low", "middle", "high"])[np.digitize(signal, [-1, 1.5])],
        "labels": np.column_stack([signal > 0, z > 0]).astype(int),
    }
    return X, targets, weights


def sparse_table(n_rows=N_ROWS):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 30)) * (
        random.random((n_rows, 30)) < np.geomspace(0.6, 0.002, 30)
    )
    return csr_array(X), X.sum(axis=1)


def cut(array, cuts=CUTS):
    return [array[start:stop] for start, stop in pairwise(cuts)]


def assert_same_model(model, expected, X):
    method = "decision_function" if hasattr(expected, "classes_") else "predict_raw"
    assert_array_equal(getattr(model, method)(X), getattr(expected, method)(X), strict=True)
    assert_array_equal(model.predict(X), expected.predict(X))
    for name in ("train_score_", "validation_score_", "feature_importances_"):
        assert_array_equal(getattr(model, name), getattr(expected, name))
    if getattr(expected, "_calibration", None):
        assert_array_equal(model.predict_interval(X, 0.5), expected.predict_interval(X, 0.5))
    assert vars(model).keys() == vars(expected).keys()
    assert model.get_params() == expected.get_params()


def squared_error(y, raw):
    return raw - y, np.ones_like(raw)


def _case(name, estimator, target, weighted=False, **parameters):
    rounds = "max_iter" if estimator.__name__.startswith("Hist") else "n_estimators"
    parameters = {rounds: 3, "max_leaf_nodes": 6, "random_state": 0} | parameters
    return pytest.param(estimator(**parameters), target, weighted, id=name)


_HistC, _HistR = HistGradientBoostingClassifier, HistGradientBoostingRegressor
_C, _R = BoostedTreesClassifier, BoostedTreesRegressor
each_case = pytest.mark.parametrize(
    ("model", "target", "weighted"),
    [
        _case("plain", _HistR, "number"),
        _case("stopping", _HistC, "binary", early_stopping=True, tol=1, n_iter_no_change=2),
        _case("classes", _HistC, "class", True, early_stopping=True, class_weight="balanced"),
        _case("weightless class", _HistC, "class", class_weight={"low": 0, "middle": 0}),
        _case("scorer", _HistC, "class", True, early_stopping=True, scoring="accuracy"),
        _case("one held row", _HistR, "number", early_stopping=True, validation_fraction=1),
        _case("median", _HistR, "count", loss="absolute_error"),
        _case("quantile", _HistR, "number", True, loss="quantile", quantile=0.8),
        _case("quantiles", _R, "number", loss="quantile", quantile=[0.1, 0.7]),
        _case("poisson", _R, "count", True, loss="poisson", offset_column="x"),
        _case("huber", _R, "number", loss="huber", monotonic_cst={"x": 1}, max_bins=1000),
        _case("callable", _R, "number", True, loss=squared_error, early_stopping=True),
        _case("members", _C, "binary", n_members=2, validation_fraction=0.2, time_limit=600),
        _case("uniform", _C, "labels", subsample=0.5, max_features_per_tree=0.5),
        _case("goss", _C, "binary", True, sampling="goss"),
        _case("vectors", _R, "numbers", True, sampling="mvs", multi_strategy="multi_output_tree"),
        _case("tuned", _R, "number", True, derived_columns=True, early_stopping=True, n_members=2),
    ],
    indirect=["model"],
)
