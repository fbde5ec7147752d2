"""Kinds of fault that users have met in other tree libraries, tried on every estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from ensembles import AdaBoostRegressor
from estimators.catalog import (
    BOOSTED_TREES,
    each_classifier,
    each_estimator,
    each_regressor,
    each_size,
    numbers,
    output,
    variant,
)


def cycle(values, n_rows):
    return np.resize(np.array(values), n_rows)


def assert_learns(model, X, y, sample_weight=None):
    y = np.asarray(y, int)
    assert_allclose(model.fit(X, y, sample_weight).predict(X), y, atol=0.05)


@each_estimator
@each_size
def test_categories_are_matched_by_value(model, n_rows):
    X = pd.DataFrame({"x": pd.Categorical(cycle(["a", "b", "c"], n_rows))})
    assert_learns(model, X, X["x"] == "c")
    expected = output(model, X[2:3])
    for only_c in [
        pd.DataFrame({"x": pd.Categorical(["c"])}),
        pd.DataFrame({"x": pd.Categorical(["c"], ["c", "b", "a"])}),
        pd.DataFrame({"x": ["c"]}),
        pl.DataFrame({"x": pl.Series(["c"], dtype=pl.Enum(["c", "z"]))}),
        pa.table({"x": pa.array(["c"]).dictionary_encode()}),
        [{"x": "c"}],
    ]:
        assert_array_equal(output(model, only_c), expected)


@each_estimator
@each_size
def test_an_unseen_category_is_missing(model, n_rows):
    X = pd.DataFrame({"x": cycle(["b", "d", "d", None], n_rows)})
    model.fit(X, X["x"].isna().astype(int))
    assert_allclose(model.predict(pd.DataFrame({"x": ["a", "c", "e", None]})), 1, atol=0.05)


@each_estimator
@pytest.mark.parametrize("n_levels", [254, 255, 256, 257, 600])
@pytest.mark.parametrize("has_missing", [False, True])
def test_any_number_of_levels(model, n_levels, has_missing):
    codes = np.arange(15 * n_levels) % n_levels
    X = np.where(has_missing & (codes == 0), np.nan, codes)[:, None]
    assert_learns(model.set_params(categorical_features=[0]), X, codes % 3 == 0)


@each_estimator
def test_mixed_up_columns_are_named(model):
    X, y = numbers()
    X = pd.DataFrame(X, columns=["age", "height", "weight", "income"])
    model.fit(X, y)
    for wrong in [
        X[["height", "age", "weight", "income"]],
        X.rename(columns={"age": "years"}),
        X.drop(columns="age"),
        X.assign(age="old"),
    ]:
        with pytest.raises(ValueError, match="age"):
            model.predict(wrong)


@each_classifier
@each_size
@pytest.mark.parametrize("labels", [[2, 0], ["yes", "no", "maybe"], [True, False], [7]], ids=str)
def test_labels_of_any_kind(model, n_rows, labels):
    X, y = cycle(range(len(labels)), n_rows)[:, None], cycle(labels, n_rows)
    predicted = model.fit(X, y).predict(X)
    assert model.classes_.tolist() == sorted(labels)
    assert_array_equal(predicted, y, strict=True)
    assert model.predict_proba(X).shape == (n_rows, len(labels))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@each_classifier
@pytest.mark.parametrize("n_rows", [600, 6_000, 10_100])
def test_a_class_of_one_row(model, n_rows):
    X = cycle([0, 1], n_rows)[:, None]
    y = np.append(X[:-1, 0], 2)
    assert_array_equal(model.fit(X, y).predict(X), X[:, 0])
    assert model.classes_.tolist() == [0, 1, 2]
    assert_array_equal(output(pickle.loads(pickle.dumps(model)), X), output(model, X))


@each_estimator
@each_size
def test_null_is_missing(model, n_rows):
    def column(*values):
        return [*values, None] * (n_rows // 3)

    for X in [
        pd.DataFrame({"x": pd.array(column(0, 1), "Int64")}),
        pd.DataFrame({"x": pd.array(column(False, True), "boolean")}),
        pl.DataFrame({"x": pl.Series(column("a", "b"), dtype=pl.Categorical)}),
        pl.DataFrame({"x": pl.Series(column("a", "b"), dtype=pl.Enum(["b", "a"]))}),
        pa.table({"x": pa.array(column("a", "b")).dictionary_encode()}),
    ]:
        assert_learns(model, X, cycle([0, 0, 1], n_rows))


@each_estimator
@each_size
@pytest.mark.parametrize(
    "pair",
    [
        [1_700_000_000, 1_700_000_001],
        [1_700_000_000.0, 1_700_000_001.0],
        [2**53 - 1, 2**53],
        [1.0, np.nextafter(1, 2)],
        [0.0, 5e-324],
        [1.6e308, 1.7e308],
        [-np.inf, np.inf],
        [1.0, np.inf],
        [1.0, np.nan],
        [np.inf, np.nan],
    ],
    ids=str,
)
def test_any_two_values_are_told_apart(model, n_rows, pair):
    assert_learns(model, cycle(pair, n_rows)[:, None], cycle([0, 1], n_rows))


@each_estimator
@each_size
def test_a_column_that_is_all_missing(model, n_rows):
    X = np.column_stack([np.full(n_rows, np.nan), cycle([1, np.nan], n_rows)])
    assert_learns(model, X, np.isnan(X[:, 1]))
    assert_array_equal(model.feature_importances_, [0, 1])


@each_estimator
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_row_and_many_agree_beside_a_threshold(model, dtype):
    model.fit(cycle([0.1, 0.7], 600)[:, None], cycle([0, 1], 600))
    middle = dtype(0.1 / 2 + 0.7 / 2)
    X = cycle([np.nextafter(middle, dtype(0)), middle, np.nextafter(middle, dtype(1))], 90)[:, None]
    expected = output(model, X.astype(np.float64))
    assert_array_equal(output(model, X), expected)
    assert_array_equal([output(model, row[None])[0] for row in X[:3]], expected[:3])
    for row in range(3):
        same_leaves = (model.apply(X[:3]) == model.apply(X[row : row + 1])).reshape(3, -1)
        same_output = (expected[:3] == expected[row]).reshape(3, -1)
        assert_array_equal(same_leaves.all(axis=1), same_output.all(axis=1))


@each_regressor
@each_size
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e25, 0), (1, 1e9)])
def test_predictions_follow_the_units_of_the_target(model, n_rows, scale, shift):
    X = cycle(range(10), n_rows)[:, None]
    step = X[:, 0] > 3
    predicted = model.fit(X, step * scale + shift).predict(X)
    assert_allclose((predicted - shift) / scale, step, atol=1e-3)


@each_regressor
def test_one_wild_target_spares_the_other_rows(model):
    X = cycle(range(10), 10_001)[:, None]
    y = (X[:, 0] > 3).astype(float)
    X[0], y[0] = 99, 1e9
    if "min_samples_leaf" in model.get_params():
        model.set_params(min_samples_leaf=1)  # or it must share a leaf, in any library
    if "learning_rate" in model.get_params():
        model.set_params(learning_rate=1.0)
    if "early_stopping" in model.get_params():
        model.set_params(early_stopping=False)
    assert_allclose(model.fit(X, y).predict(X[1:]), y[1:], atol=0.05)


@pytest.mark.parametrize("missing_share", [0, 0.2])
@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "squared_error", "n_members": 2, "l1_regularization": 1.0},
        {"loss": "absolute_error", "subsample": 0.5},
        {"loss": "huber", "sampling": "goss"},
        {"loss": "quantile", "quantile": [0.2, 0.9]},
        {"loss": "quantile", "quantile": [0.2, 0.9], "multi_strategy": "multi_output_tree"},
        {"loss": "poisson", "sampling": "mvs"},
        {"loss": "gamma", "grow_policy": "depthwise"},
        {"loss": "tweedie", "max_delta_step": 0.3},
        {"n_estimators": "auto"},
    ],
    ids=str,
)
def test_monotone_constraints_hold_with_every_setting(settings, missing_share):
    rng = np.random.default_rng(0)
    X = rng.uniform(-6, 6, (1_000, 2))
    y = np.exp(X[:, 0] / 8 + np.sin(2 * X[:, 0]) * X[:, 1] / 6 + rng.normal(0, 0.2, 1_000))
    X[rng.random(X.shape) < missing_share] = np.nan
    model = variant(BOOSTED_TREES[1], monotonic_cst=[1, 0], **settings).fit(X, y)
    for other in [np.nan, -5, 0, 5]:
        curve = model.predict(np.column_stack([np.linspace(-7, 7, 200), np.full(200, other)]))
        assert np.diff(curve, axis=0).min() >= 0
        assert (curve[-1] > curve[0]).all()


@each_estimator
def test_rare_values_beside_a_dominant_one(model):
    x = np.append(np.zeros(79_700), np.arange(1, 301))
    predicted = model.fit(x[:, None], (x > 150).astype(int)).predict(x[:, None])
    is_clear = abs(x - 150) > 5
    assert_array_equal(predicted[is_clear].round(), x[is_clear] > 150)


@each_estimator
@each_size
@pytest.mark.parametrize("common", [0, 1])
def test_a_gap_first_seen_in_predict_goes_to_the_heavier_side(model, n_rows, common):
    x = cycle([1 - common] + [common] * 4, n_rows)
    assert_allclose(model.fit(x[:, None], x).predict([[np.nan]]), common, atol=0.05)


@each_estimator
@each_size
def test_read_only_input(model, n_rows, tmp_path):
    arrays = [*numbers(n_rows), cycle([0.0, 1.0, 2.0], n_rows)]
    arrays[1] = arrays[1].astype(float)
    mapped = []
    for number, array in enumerate(arrays):
        np.save(tmp_path / f"{number}.npy", array)
        mapped.append(np.load(tmp_path / f"{number}.npy", mmap_mode="r"))
    expected = output(clone(model).fit(*arrays), arrays[0])
    assert_array_equal(output(model.fit(*mapped), mapped[0]), expected)
    for array, original in zip(arrays, mapped, strict=True):
        assert_array_equal(array, original)


@each_estimator
def test_rows_more_than_two_gigabytes_apart(model, tmp_path):
    X, y = numbers(100)
    spread = np.memmap(tmp_path / "sparse_file", np.float64, "w+", shape=(100, 6_000_000))[:, :4]
    spread[:] = X
    expected = output(clone(model).fit(X, y), X)
    assert_array_equal(output(model.fit(spread, y), spread), expected)


@each_estimator
@pytest.mark.parametrize("n_rows", [600, 4_000, 9_900, 12_000])
def test_rows_of_zero_weight_have_no_effect(model, n_rows):
    X, y = numbers(n_rows)
    weights = cycle([0.5, 1, 3], n_rows)
    expected = output(clone(model).fit(X, y, weights), X)
    places = np.linspace(0, n_rows, 300).astype(int)
    junk = np.random.default_rng(1).normal(0, 3, (300, 4))
    junk[::7] = np.nan
    model.fit(np.insert(X, places, junk, 0), np.insert(y, places, 1), np.insert(weights, places, 0))
    assert_array_equal(output(model, X), expected)


@each_estimator
@each_size
@pytest.mark.parametrize(("first", "others"), [(1e-8, 1e-8), (1e6, 1), (1e40, 1e40)])
@pytest.mark.filterwarnings("ignore:When fitting Bagging")
def test_weights_of_any_scale(model, n_rows, first, others):
    if first != others and isinstance(model, AdaBoostRegressor):
        pytest.skip("AdaBoost.R2 always draws a bootstrap")
    if first != others and getattr(model, "bootstrap", False):
        model.set_params(bootstrap=False)  # a bootstrap would draw little but the heavy row
    X = cycle(range(10), n_rows)[:, None]
    assert_learns(model, X, X[:, 0] > 3, np.append(first, np.full(n_rows - 1, others)))


@each_estimator
@each_size
def test_weights_that_decay_to_nearly_nothing(model, n_rows):
    X = cycle(range(4), n_rows)[:, None]
    assert_learns(model, X, X[:, 0] % 2, np.geomspace(1, 1e-90, n_rows))


@each_estimator
def test_rows_sorted_by_time(model):
    time = np.arange(800_000)
    period, phase = np.divmod(time, 100_000)
    predicted = model.fit(time[:, None], period % 2).predict(time[:, None])
    is_clear = (phase > 5_000) & (phase < 95_000)
    assert_array_equal(predicted[is_clear].round(), period[is_clear] % 2)
