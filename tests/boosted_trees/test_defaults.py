"""What a fit with no settings adds: the survey, derived columns and refitted members."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import log_loss, root_mean_squared_error

from ensembles import BoostedTreesClassifier, BoostedTreesRegressor
from ensembles.boosting import effects
from ensembles.boosting.losses import Loss
from ensembles.boosting.rows import Rows
from ensembles.data import Schema
from ensembles.data.derived import DerivedSchema

QUICK = {"learning_rate": 0.3, "n_iter_no_change": 5, "random_state": 0}


def shop(n_rows=1200, seed=0):
    """The target follows a ratio, a column of 40 levels, and a pair of columns."""
    random = np.random.default_rng(seed)
    store, aisle, shelf = (random.integers(0, n, n_rows) for n in (40, 12, 12))
    price, area, noise = random.uniform(1, 5, (3, n_rows))
    truth = np.random.default_rng(99)
    y = 2 * price / area + truth.normal(size=40)[store] + truth.normal(size=(12, 12))[aisle, shelf]
    numbers = {"price": price, "area": area, "noise": noise}
    levels = {"store": store, "aisle": aisle, "shelf": shelf}
    X = pd.DataFrame(numbers | {name: [f"n{i}" for i in codes] for name, codes in levels.items()})
    return X, y + random.normal(0, 0.3, n_rows)


@pytest.fixture(scope="module")
def model():
    return BoostedTreesRegressor(random_state=0).fit(*shop())


def test_derived_columns_describe_the_signal_and_not_the_noise(model):
    assert "effect(store)" in model.derived_columns_
    assert {"price / area", "area / price"} & set(model.derived_columns_)
    assert not any("noise" in name for name in model.derived_columns_)
    assert model.feature_importances_.argmin() == 2


def test_the_model_speaks_of_the_users_columns(model):
    X, _ = shop(30, seed=1)
    assert model.feature_names_in_.tolist() == list(X)
    assert model.feature_importances_.shape == model.is_categorical_.shape == (6,)
    assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, model.predict(X))


def test_one_row_and_a_copy_predict_as_a_batch_does(model):
    X, _ = shop(60, seed=1)
    X.loc[::3, "store"], X.loc[1::4, "aisle"], X.loc[::5, "area"] = "new", None, np.nan
    expected = model.predict(X)
    assert_array_equal([model.predict([row])[0] for row in X.to_dict("records")], expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_intervals_cover_new_rows(model):
    X, y = shop(2000, seed=1)
    lower, upper = model.predict_interval(X, 0.8).T
    assert 0.76 < np.mean((lower <= y) & (y <= upper)) < 0.93


def test_refitted_members_repeat_the_rounds_of_the_others(model):
    assert (model.settings_["n_members"], model.settings_["n_refitted_members"]) == (4, 2)
    assert_array_equal(model.member_rounds_[2:], model.member_rounds_[:2])
    assert len(model.validation_score_) == model.n_iter_ + 1


def test_formulas_lower_the_loss_on_a_slanted_boundary():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = np.sign(X[:, 0] - X[:, 1])
    errors = [
        root_mean_squared_error(y[1000:], fitted.fit(X[:1000], y[:1000]).predict(X[1000:]))
        for fitted in (BoostedTreesRegressor(derived_columns=on, **QUICK) for on in (True, False))
    ]
    assert errors[0] < 0.8 * errors[1]


def test_a_pair_of_columns_is_found_when_neither_tells_anything_alone():
    random = np.random.default_rng(0)
    X = random.integers(0, 30, (4000, 3))
    y = random.integers(0, 2, (30, 30))[X[:, 0], X[:, 2]]
    fitted = BoostedTreesClassifier(categorical_features=[0, 1, 2], **QUICK).fit(X[:3000], y[:3000])
    assert "effect(x0, x2)" in fitted.derived_columns_
    assert fitted.score(X[3000:], y[3000:]) > 0.9


@pytest.mark.parametrize("n_ids", [30, 600, 100_000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_ids_with_random_labels_give_a_loss_at_chance(n_ids, n_classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"n{i}" for i in random.integers(0, n_ids, 6000)]})
    y = random.integers(0, n_classes, 6000)
    fitted = BoostedTreesClassifier(random_state=0).fit(X[:3000], y[:3000])
    assert log_loss(y[3000:], fitted.predict_proba(X[3000:])) < 1.01 * np.log(n_classes)
    assert -fitted.validation_score_[-1] > 0.99 * np.log(n_classes)


def member_columns(codes, y, weights=None, groups=None):
    """The count and the effect that a member sees, which holds out the last 100 rows."""
    source, table = Schema.fit(codes[:, None], [0])
    loss, rows = Loss.for_numbers("squared_error", None), Rows.of(table, y, weights)
    cells = [effects.Cells(rows, source.n_levels, (0,))]
    schema = DerivedSchema.of(source, effects.learn_lookups(rows, loss, cells, 1))
    rows = Rows.of(schema.extend(table), y, weights, groups=groups)
    fold = rows.split(np.arange(len(y)) >= len(y) - 100)
    return next(effects.cross_fitted(schema, loss, rows, [fold], 0))[0].table.columns[1:]


def test_held_out_rows_get_the_training_rows_weighted_effects():
    random = np.random.default_rng(0)
    codes, y = random.integers(0, 20, 500), random.normal(size=500)
    weights = random.choice([0.5, 1, 1, 1, 3], 500)
    counts, seen = member_columns(codes, y, weights)
    deviations = (weights * (y - np.average(y[:400], weights=weights[:400])))[:400]
    totals = np.bincount(codes[:400], weights[:400]) + effects.PRIOR_ROWS
    assert_allclose(seen[400:], (np.bincount(codes[:400], deviations) / totals)[codes[400:]])
    assert_array_equal(counts, np.bincount(codes)[codes] - 1)
    y[400:] += 100
    assert_array_equal(member_columns(codes, y, weights)[1], seen)


def test_a_group_never_describes_its_own_rows():
    groups = np.repeat(np.arange(50), 10)
    counts, seen = member_columns(groups, np.sin(groups), groups=groups)
    assert not counts.any()
    assert not seen.any()


def test_monotone_constraints_hold():
    X, y = shop()
    fitted = BoostedTreesRegressor(monotonic_cst={"noise": 1, "area": 1}, **QUICK).fit(X, y)
    assert fitted.derived_columns_
    curves = [fitted.predict(X[:50].assign(area=value)) for value in np.linspace(0, 6, 20)]
    assert (np.diff(curves, axis=0) >= 0).all()


@pytest.mark.parametrize("constraint", ["no_interactions", [[0, 3], [1, 4, 5]]])
def test_interaction_constraints_hold(constraint):
    X, y = shop()
    fitted = BoostedTreesRegressor(interaction_cst=constraint, **QUICK).fit(X, y)
    assert fitted.derived_columns_
    step = fitted.predict(X.assign(area=4.0)) - fitted.predict(X.assign(area=1.5))
    other = X.assign(price=2.0, store="n1")
    assert_allclose(
        fitted.predict(other.assign(area=4.0)) - fitted.predict(other.assign(area=1.5)), step
    )


def test_threads_weightless_rows_and_the_scale_of_weights_change_nothing():
    (X, y), (junk, _) = shop(600), shop(100, seed=1)
    weights = np.random.default_rng(0).choice([1.0, 2.0], 600)
    expected = BoostedTreesRegressor(n_jobs=1, **QUICK).fit(X, y, weights).predict(X)
    fitted = BoostedTreesRegressor(n_jobs=2, **QUICK).fit(
        pd.concat([junk.assign(store="junk"), X]),
        np.r_[np.full(100, 1e6), y],
        np.r_[np.zeros(100), weights / 2**30],
    )
    assert_array_equal(fitted.predict(X), expected)


def test_sparse_input_gives_the_dense_model():
    X = np.random.default_rng(0).normal(size=(500, 4)).clip(0)
    dense, sparse = (
        BoostedTreesRegressor(**QUICK).fit(each, X[:, 0] * X[:, 1]) for each in (X, csr_array(X))
    )
    assert dense.derived_columns_
    assert_array_equal(sparse.predict(X), dense.predict(csr_array(X)))


def test_explicit_settings_are_obeyed():
    X, y = shop(400)
    plain = BoostedTreesRegressor(n_estimators=7).fit(X, y)
    assert (plain.derived_columns_, plain.member_rounds_.tolist()) == ([], [7])
    assert BoostedTreesRegressor(n_estimators=7, derived_columns=True).fit(X, y).derived_columns_
    given = {"max_leaf_nodes": 3, "learning_rate": 0.5, "n_members": 3, "derived_columns": False}
    fitted = BoostedTreesRegressor(**given).fit(X, y)
    assert given.items() <= fitted.settings_.items()
    assert fitted.apply(X).max() == 2


def test_a_warm_start_keeps_the_derived_columns():
    X, y = shop(600)
    fitted = BoostedTreesRegressor(n_estimators=5, derived_columns=True, warm_start=True)
    names = fitted.fit(X, y).derived_columns_
    before = fitted.score(X, y)
    assert fitted.set_params(n_estimators=15).fit(X, y).derived_columns_ == names
    assert fitted.score(X, y) > before
    with pytest.raises(ValueError, match="derived columns"):
        fitted.set_params(derived_columns=False).fit(X, y)


def test_noisy_tables_get_smaller_trees_and_a_lower_rate():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 3))
    noisy, clean = (
        BoostedTreesRegressor(n_members=1, derived_columns=False, random_state=0)
        .fit(X, np.sin(3 * X[:, 0]) * X[:, 1] + random.normal(0, noise, 2000))
        .settings_
        for noise in (5, 0.01)
    )
    assert noisy["max_leaf_nodes"] < clean["max_leaf_nodes"]
    assert noisy["learning_rate"] < clean["learning_rate"]


def test_a_warm_start_keeps_the_chosen_settings(model):
    fitted = pickle.loads(pickle.dumps(model))
    fitted.set_params(warm_start=True, n_estimators=model.n_iter_ + 1).fit(*shop())
    for name in ("learning_rate", "max_leaf_nodes", "n_members", "validation_fraction"):
        assert fitted.settings_[name] == model.settings_[name]


def test_a_scorer_that_predicts_for_itself_sees_no_target_statistics():
    def scoring(fitted, X, y):
        return fitted.score(X.copy(), y)

    fitted = BoostedTreesRegressor(scoring=scoring, n_estimators=2, derived_columns=True)
    assert not any("effect" in name for name in fitted.fit(*shop(400)).derived_columns_)


@pytest.mark.parametrize("n_rows", [6, 30])
def test_tiny_tables_are_learnt(n_rows):
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) >= n_rows // 2
    fitted = BoostedTreesClassifier(derived_columns=True, random_state=0).fit(X, y)
    assert fitted.score(X, y) == 1
    assert not fitted.settings_["derived_columns"]
