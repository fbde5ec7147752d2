import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ensembles import (
    BaggingRegressor,
    BoostedTreesRegressor,
    ExtraTreesRegressor,
    RandomForestRegressor,
)
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.scatter import Scatter
from estimators.catalog import each, mixed_table, variant

SELF_CALIBRATING = [
    RandomForestRegressor(50, random_state=0),
    RandomForestRegressor(30, min_samples_leaf=20, random_state=0),
    ExtraTreesRegressor(40, bootstrap=True, min_samples_leaf=5, random_state=0),
    BaggingRegressor(n_estimators=40, bootstrap=False, max_samples=0.5, random_state=0),
    BaggingRegressor(Ridge(), oob_score=True, n_estimators=25, random_state=0),
    BoostedTreesRegressor(n_members=1, validation_fraction=0.4, random_state=0),
    BoostedTreesRegressor(n_members=3, cv=3, random_state=0),
]
ASKING = [
    ExtraTreesRegressor(40, random_state=0),
    BaggingRegressor(Ridge(), random_state=0),
    BoostedTreesRegressor(n_estimators=40, random_state=0),
]


def noisy(n_rows, seed):
    """The mean follows the first column, and the noise the second."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, 4 * X[:, 0] + (0.1 + 2 * X[:, 1]) * rng.normal(size=n_rows)


def share_covered(intervals, y):
    return ((intervals[:, 0] <= y) & (y <= intervals[:, 1])).mean()


def assert_fair(model):
    X, y = noisy(4000, seed=2)
    intervals, predictions = model.predict_interval(X), model.predict(X)
    assert 0.875 < share_covered(intervals, y) < 0.935
    assert 0.46 < share_covered(model.predict_interval(X, coverage=0.5), y) < 0.56
    np.testing.assert_allclose(intervals.mean(axis=1), predictions, atol=1e-12)
    widths = np.diff(intervals).ravel()
    # A forest's leaves follow the mean, so they blur a column that only sets the noise.
    least = 1.6 if isinstance(model._calibration.scale, Scatter) else 3
    assert widths[X[:, 1] > 0.8].mean() > least * widths[X[:, 1] < 0.2].mean()


@each(SELF_CALIBRATING)
def test_intervals_cover_and_follow_the_noise(model):
    assert_fair(model.fit(*noisy(2500, seed=0)))


@each(ASKING)
def test_a_fit_that_held_nothing_out_asks_for_calibration(model):
    X, y = noisy(2000, seed=0)
    with pytest.raises(NotFittedError):
        model.calibrate(X, y)
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match=r"calibrate\(X, y\)"):
        model.predict_interval(X)
    assert_fair(pickle.loads(pickle.dumps(model.calibrate(*noisy(2000, seed=1)))))
    np.testing.assert_array_equal(model.predict(X), before)
    with pytest.raises(ValueError, match="calibrate"):
        model.fit(X[:50], y[:50]).predict_interval(X)


def test_members_with_tables_of_their_own_calibrate_on_their_own_rows():
    """Target statistics give each member a table, as `X_val` has one."""
    X, y = noisy(7000, seed=0)
    shops = np.random.default_rng(1).integers(100, size=7000)
    X, y = pd.DataFrame(X).assign(shop=shops.astype(str)), y + 3 * np.cos(shops)
    X = X.rename(columns=str).astype({"shop": "category"})
    model = BoostedTreesRegressor(n_estimators=60, learning_rate=0.3, cv=2, n_members=2)
    model.set_params(derived_columns=True, random_state=0).fit(X[:3000], y[:3000])
    assert "effect(shop)" in model.derived_columns_
    assert 0.875 < share_covered(model.predict_interval(X[3000:]), y[3000:]) < 0.94


def test_unlike_members_cover_a_target_that_is_mostly_zero():
    rng = np.random.default_rng(0)
    X = rng.random((16_000, 4))
    y = (rng.random(16_000) < 0.02 + 0.06 * X[:, 0]) * rng.lognormal(size=16_000)
    settings = {"n_estimators": 30, "max_features_per_tree": 0.3, "validation_fraction": 0.2}
    model = BoostedTreesRegressor(n_members=3, random_state=0, **settings).fit(X[:8000], y[:8000])
    assert 0.88 < share_covered(model.predict_interval(X[8000:]), y[8000:]) < 0.92


def test_given_validation_rows_calibrate():
    X_val, y_val = noisy(1500, seed=1)
    model = BoostedTreesRegressor(n_members=2, random_state=0)
    assert_fair(model.fit(*noisy(2000, seed=0), X_val=X_val, y_val=y_val))


def test_counts_with_an_offset_get_intervals_that_grow_with_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"risk": rng.random(6000), "exposure": rng.uniform(0, 5, 6000)})
    y = rng.poisson(np.exp(X.risk + X.exposure))
    model = BoostedTreesRegressor("poisson", offset_column="exposure", validation_fraction=0.3)
    model.set_params(n_members=1, random_state=0).fit(X[:3000], y[:3000])
    intervals = model.predict_interval(X[3000:])
    assert 0.87 < share_covered(intervals, y[3000:]) < 0.93
    assert intervals.min() == 0
    assert np.corrcoef(np.diff(intervals).ravel(), X.exposure[3000:])[0, 1] > 0.8
    total = model.shap_values(X[:9]).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(total, model.predict_raw(X[:9]))


@pytest.mark.parametrize("n_rows", [9, 19, 99, 5000])
@pytest.mark.parametrize("coverage", [0.1, 0.5, 0.9])
def test_the_multiple_is_the_conformal_rank_or_just_above(n_rows, coverage):
    calibration = Calibration.of(Scatter("squared_error", 1), np.arange(1.0, n_rows + 1), False)
    rank = np.ceil(round((n_rows + 1) * coverage, 6))
    assert rank <= calibration.multiple(coverage) <= rank + (n_rows - rank) // 64


@each([SELF_CALIBRATING[0], SELF_CALIBRATING[5]])
def test_threads_zero_weights_and_the_scale_of_y_change_nothing(model, eight_cores):
    X, y = mixed_table(500)
    expected = variant(model, n_jobs=1).fit(X, y).predict_interval(X)
    np.testing.assert_array_equal(
        model.set_params(n_jobs=3).fit(X, y).predict_interval(X), expected
    )
    model.fit(pd.concat([X, X[:50]]), np.append(y, [1e6] * 50), np.arange(550) < 500)
    np.testing.assert_array_equal(model.predict_interval(X), expected)
    scaled = model.fit(X, y * 2.0**-60).predict_interval(X)
    np.testing.assert_allclose(scaled * 2.0**60, expected, atol=1e-4)


def test_sparse_rows_get_the_intervals_of_dense_ones():
    X, y = noisy(300, seed=0)
    X[X < 0.5] = 0
    model = RandomForestRegressor(10, random_state=0)
    expected = model.fit(X, y).predict_interval(X)
    np.testing.assert_array_equal(
        model.fit(csr_array(X), y).predict_interval(csr_array(X)), expected
    )


def test_a_warm_start_calibrates_only_on_the_same_rows():
    X, y = noisy(300, seed=0)
    expected = RandomForestRegressor(12, random_state=0).fit(X, y).predict_interval(X)
    model = RandomForestRegressor(6, warm_start=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(
        model.set_params(n_estimators=12).fit(X, y).predict_interval(X), expected
    )
    with pytest.raises(ValueError, match="calibrate"):
        model.set_params(n_estimators=13).fit(X[::-1], y[::-1]).predict_interval(X)


def test_members_that_take_what_trees_refuse_are_calibrated_too():
    X, y = noisy(600, seed=0)
    X = pd.DataFrame({"as text": X[:, 0].astype(str)})
    member = make_pipeline(FunctionTransformer(lambda frame: frame.astype(float)), Ridge())
    model = BaggingRegressor(member, n_estimators=2, random_state=0).fit(X[:200], y[:200])
    intervals = model.calibrate(X[200:], y[200:]).predict_interval(X[200:])
    assert 0.87 < share_covered(intervals, y[200:]) < 0.95


@each([SELF_CALIBRATING[0], SELF_CALIBRATING[5]])
def test_a_constant_target_gets_no_width(model):
    X = noisy(300, seed=0)[0]
    np.testing.assert_array_equal(model.fit(X, np.full(300, 2.0)).predict_interval(X), 2.0)


def test_bad_requests_are_refused():
    X, y = noisy(50, seed=0)
    model = RandomForestRegressor(30, random_state=0).fit(X, y)
    for coverage in (0, 1, 90, np.nan, "0.9", None, [0.9]):
        with pytest.raises(ValueError, match="coverage must be"):
            model.predict_interval(X, coverage)
    with pytest.raises(ValueError, match="at least 99 calibration rows"):
        model.predict_interval(X, 0.99)
    with pytest.raises(ValueError, match="y"):
        model.calibrate(X, y[:-1])
    with pytest.raises(ValueError, match="one output"):
        model.fit(X, X[:, :2]).predict_interval(X)
