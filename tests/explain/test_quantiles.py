import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm
from sklearn.exceptions import NotFittedError

from ensembles import ExtraTreesRegressor, RandomForestRegressor
from ensembles.model import averaged
from estimators.catalog import mixed_table, numbers

QUANTILES = [0, 0.05, 0.1, 0.33, 0.5, 0.9, 1]


def by_definition(forest, X, y, weights, X_new, quantiles=QUANTILES):
    """Meinshausen's weights, with each row counted as often as a tree drew it."""
    leaves, new_leaves = forest.apply(X), forest.apply(X_new)
    shares = np.zeros((len(new_leaves), len(y)))
    for tree, drawn in enumerate(forest.estimators_samples_):
        counts = np.bincount(drawn, minlength=len(y)) * (1 if forest.bootstrap else weights)
        together = (new_leaves[:, [tree]] == leaves[:, tree]) * counts
        shares += together / together.sum(axis=1, keepdims=True)
    order = np.argsort(y)
    running = np.cumsum(shares[:, order], axis=1) / leaves.shape[1]
    firsts = [((running >= q - 1e-9) & (running > 0)).argmax(axis=1) for q in quantiles]
    return y[order][np.column_stack(firsts)]


@pytest.mark.parametrize("forest", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 5},
        {"max_depth": 2, "max_leaf_samples": None},
        {"ccp_alpha": 0.01, "criterion": "absolute_error"},
        {"max_leaf_nodes": 12, "criterion": "poisson"},
        {"monotonic_cst": [-1, 0, 0, 0, 0, 0]},
    ],
    ids=str,
)
def test_quantiles_are_those_of_the_rows_in_the_leaves(forest, is_weighted, settings):
    X, y = mixed_table(200)
    y = np.round(np.exp(y), 1)
    weights = np.random.default_rng(0).choice([0, 0.3, 2.0], 200) if is_weighted else np.ones(200)
    model = forest(10, random_state=0, **settings).fit(X, y, weights)
    X_new = mixed_table(40, seed=1)[0]
    expected = by_definition(model, X, y, weights, X_new)
    np.testing.assert_array_equal(model.predict_quantiles(X_new, QUANTILES), expected)


def test_one_target_a_leaf_comes_close_to_all():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2))
    y = 3 * X[:, 0] + (0.2 + X[:, 1]) * rng.normal(size=3000)
    model = RandomForestRegressor(min_samples_leaf=60, max_leaf_samples=1, random_state=0).fit(X, y)
    found = model.predict_quantiles(X[:100], [0.1, 0.5, 0.9])
    assert np.abs(found - by_definition(model, X, y, 1, X[:100], [0.1, 0.5, 0.9])).mean() < 0.07
    truth = 3 * X[:100, [0]] + (0.2 + X[:100, [1]]) * norm.ppf([0.1, 0.5, 0.9])
    assert np.abs(found - truth).mean() < 0.2


def test_a_warm_start_keeps_the_earlier_samples():
    X, y = mixed_table(150)
    model = RandomForestRegressor(3, max_depth=3, warm_start=True, random_state=0).fit(X, y)
    model.predict_quantiles(X)
    model.set_params(n_estimators=5, max_depth=None).fit(X, y)
    model.set_params(n_estimators=8, max_depth=4).fit(X, y)
    expected = by_definition(model, X, y, 1, X)
    np.testing.assert_array_equal(model.predict_quantiles(X, QUANTILES), expected)


def test_threads_blocks_sparsity_and_pickling_change_nothing(eight_cores, monkeypatch):
    X = np.maximum(numbers(500)[0], 0)
    y = X[:, 0] + np.random.default_rng(1).normal(size=500)
    settings = {"n_estimators": 9, "min_samples_leaf": 8, "max_leaf_samples": 2, "random_state": 0}
    model = RandomForestRegressor(**settings, n_jobs=1).fit(X, y)
    size, expected = len(pickle.dumps(model)), model.predict_quantiles(X)
    assert len(pickle.dumps(model)) == size
    monkeypatch.setattr(averaged, "_BLOCK_WORK", 1)
    other = pickle.loads(pickle.dumps(RandomForestRegressor(**settings, n_jobs=3).fit(X, y)))
    for rows in (X, csr_array(X)):
        np.testing.assert_array_equal(other.predict_quantiles(rows), expected)


def test_quantiles_come_in_the_order_asked():
    X, y = mixed_table(100)
    model = RandomForestRegressor(10, random_state=0).fit(X, y)
    rising = model.predict_quantiles(X, [0.1, 0.5, 0.9])
    mixed = model.predict_quantiles(X, np.array([0.9, 0.1, 0.5, 0.1]))
    np.testing.assert_array_equal(mixed, rising[:, [2, 0, 1, 0]])
    np.testing.assert_array_equal(model.predict_quantiles(X, 0.5), rising[:, [1]])


@pytest.mark.parametrize("min_samples_leaf", [1, 5])
def test_a_model_hardly_grows_for_them(min_samples_leaf):
    X, y = mixed_table(4000)
    model = RandomForestRegressor(50, min_samples_leaf=min_samples_leaf, random_state=0).fit(X, y)
    extra = len(pickle.dumps((model._leaf_samples, model._calibration)))
    assert extra < (0.01 if min_samples_leaf == 1 else 0.12) * len(pickle.dumps(model))


def test_bad_requests_are_refused():
    X, y = numbers(50)
    with pytest.raises(NotFittedError):
        RandomForestRegressor().predict_quantiles(X, [0.5])
    model = RandomForestRegressor(2).fit(X, y)
    for quantiles in ([5, 95], [], [[0.5]], "mean", [np.nan], None, -0.1):
        with pytest.raises(ValueError, match="quantiles must be"):
            model.predict_quantiles(X, quantiles)
    with pytest.raises(ValueError, match="one output"):
        model.fit(X, X[:, :2]).predict_quantiles(X, [0.5])
