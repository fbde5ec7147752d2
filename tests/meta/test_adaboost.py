"""AdaBoost over trees and over other estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from ensembles import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    HistGradientBoostingClassifier,
)
from estimators.catalog import mixed_table, target

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4)).astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(0, 0.5, 400)
WEIGHTS = RNG.uniform(0.5, 3, 400)


class ForeignRegressor(DecisionTreeRegressor):
    """A subclass may do anything, so it runs as any other estimator does."""


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "base",
    [
        None,
        tree.DecisionTreeClassifier(max_depth=2, min_samples_leaf=20, class_weight={"a": 2}),
        GaussianNB(),
    ],
    ids=["stumps", "trees", "bayes"],
)
def test_it_equals_scikit_learn(task, base):
    y, settings = np.array(list("abc"))[target(task, SIGNAL)], {"n_estimators": 8}
    model = AdaBoostClassifier(base, learning_rate=0.5, **settings).fit(X, y, WEIGHTS)
    theirs = ensemble.AdaBoostClassifier(base, learning_rate=0.5, **settings).fit(X, y, WEIGHTS)
    assert_allclose(model.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(model.estimator_errors_, theirs.estimator_errors_)
    assert_array_equal(model.predict(X), theirs.predict(X))
    assert_array_equal(model[1].predict(X), theirs[1].predict(X))
    for name in ["decision_function", "predict_proba"]:
        assert_allclose(getattr(model, name)(X), getattr(theirs, name)(X), atol=1e-12)
        stages = [list(getattr(each, f"staged_{name}")(X)) for each in (model, theirs)]
        assert_allclose(*stages, atol=1e-12)
    if hasattr(theirs, "feature_importances_"):
        assert_allclose(model.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_regression_over_trees_equals_that_over_any_estimator(loss):
    fast, slow = (
        AdaBoostRegressor(base(max_depth=2), n_estimators=6, loss=loss, random_state=0)
        for base in (DecisionTreeRegressor, ForeignRegressor)
    )
    column = X[:, :1]  # where no two features can tie
    fast.fit(column, SIGNAL, WEIGHTS), slow.fit(column, SIGNAL, WEIGHTS)
    assert_allclose(fast.estimator_weights_, slow.estimator_weights_)
    assert_allclose(list(fast.staged_predict(column)), list(slow.staged_predict(column)))


@pytest.mark.parametrize(
    "settings",
    [
        {"min_samples_leaf": 20},
        {"min_samples_leaf": 0.1, "min_samples_split": 80},
        {"min_samples_leaf": 5, "min_weight_fraction_leaf": 0.1},
        {"min_samples_leaf": 1000},
        {"min_samples_split": 60},
        {"min_samples_split": 0.3, "min_samples_leaf": 4},
    ],
)
def test_a_regression_tree_counts_a_row_as_often_as_it_was_drawn(settings):
    column = X[:, :1]
    fast, slow = (
        AdaBoostRegressor(base(**settings), n_estimators=6, random_state=0).fit(column, SIGNAL)
        for base in (DecisionTreeRegressor, ForeignRegressor)
    )
    assert_allclose(list(fast.staged_predict(column)), list(slow.staged_predict(column)))


@pytest.mark.parametrize("base", [None, LinearRegression()])
def test_regression_is_as_good_as_scikit_learns(base):
    ours = AdaBoostRegressor(base, n_estimators=20, random_state=0).fit(X, SIGNAL)
    theirs = ensemble.AdaBoostRegressor(base, n_estimators=20, random_state=0).fit(X, SIGNAL)
    assert list(ours.staged_score(X, SIGNAL))[-1] > theirs.score(X, SIGNAL) - 0.04


def test_separable_data_takes_one_round():
    model = AdaBoostClassifier().fit(X, X[:, 0] > 0)
    assert len(model) == 1
    assert model.score(X, X[:, 0] > 0) == 1


def test_stumps_cannot_start_on_exclusive_or():
    corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (7, 1))
    with pytest.raises(ValueError, match="no better than chance"):
        AdaBoostClassifier().fit(corners, corners[:, 0] ^ corners[:, 1])


@pytest.mark.parametrize("rate", [1.0, 30.0, 1e6])
def test_weights_stay_finite(rate):
    for kind, y in [(AdaBoostClassifier, SIGNAL > 0), (AdaBoostRegressor, SIGNAL)]:
        model = kind(n_estimators=1000, learning_rate=rate, random_state=0).fit(X, y)
        assert np.isfinite(model.estimator_weights_).all()
        assert np.isfinite(model.predict(X)).all()


def test_a_frame_with_text_reaches_the_members():
    frame, signal = mixed_table(400)
    base = HistGradientBoostingClassifier(max_iter=3)
    model = AdaBoostClassifier(base, n_estimators=3).fit(frame, signal > 0)
    assert model[0].is_categorical_.any()
    assert model.score(frame, signal > 0) > 0.8


def test_a_class_without_weight_changes_no_member():
    y, base = target("binary", SIGNAL), DecisionTreeClassifier(max_depth=1)
    plain = AdaBoostClassifier(base, n_estimators=5).fit(X[1:], y[1:])
    junk = AdaBoostClassifier(base, n_estimators=5).fit(X, [7, *y[1:]], np.arange(400) > 0)
    assert_array_equal(junk.estimator_weights_, plain.estimator_weights_)


def test_what_a_base_cannot_do_is_refused():
    with pytest.raises(ValueError, match="KNeighborsClassifier doesn't support sample_weight"):
        AdaBoostClassifier(KNeighborsClassifier()).fit(X, SIGNAL > 0)
    with pytest.raises(ValueError, match="categorical_features applies only"):
        AdaBoostClassifier(LogisticRegression(), categorical_features=[0]).fit(X, SIGNAL > 0)
    with pytest.raises(ValueError, match="not in classes_"):
        AdaBoostClassifier(LinearRegression()).fit(X, SIGNAL > 0)
