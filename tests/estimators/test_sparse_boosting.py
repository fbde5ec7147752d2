"""Mostly-zero columns: as lists or as bytes, from sparse or dense input, the model is the same."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from ensembles import BoostedTreesRegressor, HistGradientBoostingClassifier
from ensembles.boosting import binning


def mostly_zeros(n_rows, n_features):
    """Flags, counts, numbers of both signs, missing values, and a few dense columns."""
    random = np.random.default_rng(n_rows)
    X = random.normal(size=(n_rows, n_features))
    X[:, 0::4], X[:, 1::4], X[:, 2::8] = 1, np.ceil(abs(X[:, 1::4])), -abs(X[:, 2::8])
    X[:, ::5][random.random(X[:, ::5].shape) < 0.3] = np.nan
    shares = np.append([1, 0.5, 1], np.geomspace(0.11, 0.001, n_features - 3))
    X[random.random(X.shape) > shares] = 0
    y = np.sin(np.nan_to_num(X[:, :40], nan=-2)) @ random.normal(size=40)
    y += random.normal(size=n_rows) / 3
    y[:5] *= 300
    return X, y, random.integers(0, 4, n_rows) / 2


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((900, 60), {}),
        ((900, 1100), {"min_samples_leaf": 4, "max_features": 0.5}),
        ((5_000, 300), {"l2_regularization": 30.0, "l1_regularization": 2.0}),
        ((5_000, 60), {"max_bins": 2}),
        ((5_000, 60), {"max_bins": 400, "monotonic_cst": [1, -1, 0] * 20}),
        ((5_000, 60), {"subsample": 0.5, "sampling": "goss", "max_features_per_tree": 0.6}),
        ((40_000, 60), {"early_stopping": True, "n_members": 2}),
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_storage_does_not_change_the_model(monkeypatch, shape, settings, is_weighted):
    X, y, weights = mostly_zeros(*shape)

    def fit(X, n_jobs):
        model = BoostedTreesRegressor(n_estimators=6, random_state=0, n_jobs=n_jobs, **settings)
        return model.fit(X, y, sample_weight=weights if is_weighted else None)

    models = [fit(sparse.csr_array(X), 3), fit(X, 1)]
    monkeypatch.setattr(binning, "MIN_LISTED", 10**6)
    models.append(plain := fit(X, 1))
    assert np.count_nonzero(plain.feature_importances_[3:]) > 2
    for model in models:
        assert_array_equal(model.feature_importances_, plain.feature_importances_)
        assert_array_equal(model.predict(sparse.csc_matrix(X)), plain.predict(X))
    assert_array_equal(plain.predict(sparse.csr_matrix(X[:2])), plain.predict(X[:2]))


def test_a_vast_sparse_table_is_never_filled_in():
    random, n_rows, n_features = np.random.default_rng(0), 30_000, 300_000
    words = (n_features ** random.random((n_rows, 10))).astype(int)
    rows = np.repeat(np.arange(n_rows), 10)
    X = sparse.coo_array((np.ones(words.size), (rows, words.ravel())), (n_rows, n_features))
    y = np.isin(words, [7, 30, 400]).any(axis=1)
    constraint = np.zeros(n_features, int)
    constraint[30] = -1
    tracemalloc.start()
    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=1, monotonic_cst=constraint)
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert set(np.argsort(model.feature_importances_)[-2:]) == {7, 400}
    assert model.predict(X)[np.isin(words, [7, 400]).any(axis=1)].all()


@pytest.mark.parametrize("n_features", [3, 2_000])
def test_a_table_of_zeros_gives_the_mean(n_features):
    X, y = sparse.csr_array((50, n_features)), np.arange(50.0)
    assert_array_equal(BoostedTreesRegressor().fit(X, y).predict(X), 24.5)


def test_one_sparse_row_reads_as_its_dense_form():
    X, y, _ = mostly_zeros(900, 60)
    model, rows = BoostedTreesRegressor(n_estimators=20).fit(X, y), sparse.csr_array(X[:40])
    assert_array_equal([model.predict(rows[[row]])[0] for row in range(40)], model.predict(X[:40]))
    untidy = sparse.csr_array(([1.0, -2.0, 3.0], [2, 1, 2], [0, 3]), (1, 60))
    assert_array_equal(model.predict(untidy), model.predict(untidy.toarray()))
    untidy.indices[:] = [1, 2, 60]
    with pytest.raises(ValueError, match="ind"):
        model.predict(untidy)
