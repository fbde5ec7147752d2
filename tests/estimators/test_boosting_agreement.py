"""The histogram boosters beside scikit-learn's."""

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose

from estimators.catalog import booster, each_booster, each_task, numbers, output, target

pytestmark = pytest.mark.usefixtures("one_openmp_thread")


@pytest.fixture(scope="module")
def one_openmp_thread():
    """On a busy machine, scikit-learn's threads make these small fits many times slower."""
    with pytest.importorskip("threadpoolctl").threadpool_limits(1):
        yield


def original(model):
    settings = model.get_params()
    del settings["n_jobs"]
    return getattr(sklearn.ensemble, type(model).__name__)(**settings)


def few_valued(task, n_rows=2_000, seed=0):
    """Each value gets its own bin, so both libraries have the same splits to choose from."""
    rng = np.random.default_rng(seed)
    X = rng.integers([255, 40, 8, 3], size=(n_rows, 4)).astype(float)
    signal = X[:, 0] / 128 - 1 + np.sin(X[:, 1] / 5) * (X[:, 3] + 1) / 2 + np.cos(2 * X[:, 2])
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    return X, target(task, signal + rng.normal(0, 0.3, n_rows))


def assert_agree(model, X, y, **arguments):
    theirs = original(model).fit(X, y, **arguments)
    model.fit(X, y, **arguments)
    # Gradients are float32 in both libraries, and weights enter them at different scales.
    is_weighted = "sample_weight" in arguments or getattr(model, "class_weight", None)
    assert_allclose(output(model, X), output(theirs, X), atol=1e-6 if is_weighted else 1e-9, rtol=0)
    return theirs


def assert_same_fall_in_loss(task, n_rows, **settings):
    model = booster(task, max_iter=30, learning_rate=0.2, early_stopping=True, **settings)
    X_val, y_val = few_valued(task, 8_000, seed=1)
    ours, theirs = (
        np.ptp(each.fit(*few_valued(task, n_rows), X_val=X_val, y_val=y_val).validation_score_)
        for each in [model, original(model)]
    )
    assert ours == pytest.approx(theirs, rel=0.015)


@each_booster
def test_same_defaults_and_public_names(model):
    theirs = getattr(sklearn.ensemble, type(model).__name__)()
    assert type(model)().get_params() == {**theirs.get_params(), "n_jobs": None}
    names = {name for name in dir(original(model).fit(*numbers())) if not name.startswith("_")}
    assert names <= set(dir(model.fit(*numbers())))


@each_task
def test_same_predictions_for_each_loss(task):
    assert_agree(booster(task), *few_valued(task))


@pytest.mark.parametrize("task", ["squared_error", "poisson", "binary"])
@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": 0.4},
        {"max_leaf_nodes": 5},
        {"max_leaf_nodes": None},
        {"max_depth": 3},
        {"min_samples_leaf": 150},
        {"l2_regularization": 30.0},
        {"categorical_features": [2]},
        {"interaction_cst": [[0, 1], [1, 2]]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": "no_interactions"},
    ],
    ids=str,
)
def test_same_predictions_for_each_setting(task, settings):
    assert_agree(booster(task, **settings), *few_valued(task))


@pytest.mark.parametrize("task", ["squared_error", "poisson", "gamma", "binary", "multiclass"])
def test_same_predictions_with_weights(task):
    X, y = few_valued(task)
    weights = np.random.default_rng(1).uniform(1, 9, len(y))
    assert_agree(booster(task, l2_regularization=20.0), X, y, sample_weight=weights)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0.5, 2: 1}])
def test_same_predictions_with_class_weights(class_weight):
    assert_agree(booster("multiclass", class_weight=class_weight), *few_valued("multiclass"))


@pytest.mark.parametrize("task", ["squared_error", "poisson", "gamma", "binary", "multiclass"])
def test_same_early_stopping(task):
    model = booster(task, max_iter=60, max_depth=2, learning_rate=0.5, early_stopping=True)
    model.set_params(n_iter_no_change=2, tol=0.01)
    X_val, y_val = few_valued(task, 500, seed=1)
    theirs = assert_agree(model, *few_valued(task), X_val=X_val, y_val=y_val)
    assert model.n_iter_ == theirs.n_iter_ < 60
    assert_allclose(model.train_score_, theirs.train_score_, atol=1e-6)
    assert_allclose(model.validation_score_, theirs.validation_score_, atol=1e-6)


@each_task
def test_same_loss_where_gradients_are_rounded(task):
    assert_same_fall_in_loss(task, n_rows=8_000)


@pytest.mark.parametrize("task", ["squared_error", "poisson", "binary"])
def test_same_loss_with_monotone_constraints(task):
    """The libraries rate a split differently where a bound holds a leaf back."""
    assert_same_fall_in_loss(task, n_rows=4_000, monotonic_cst=[1, 0, 0, 0])


@pytest.mark.parametrize("n_rows", [2_000, 10_000])
def test_one_wild_target_spares_the_other_rows(n_rows):
    X, y = few_valued("squared_error", n_rows)
    X[0, 3], y[0] = 9, 1e9  # alone in a leaf, or it would swamp its neighbours in both libraries
    model = booster("squared_error", max_iter=50, learning_rate=0.5, min_samples_leaf=1)
    ours, theirs = (
        np.median(abs(each.fit(X, y).predict(X) - y)) for each in [model, original(model)]
    )
    assert ours < 1.02 * theirs


@pytest.mark.parametrize("case", ["a vast step", "light rows"])
def test_rounding_does_not_hide_a_faint_signal(case):
    random = np.random.default_rng(0)
    X = random.integers(0, 50, (12_000, 4)) / 50
    is_low, faint = X[:, 0] < 0.25, np.sin(6 * X[:, 1]) + X[:, 2] * X[:, 3]
    if case == "a vast step":
        y, weights = 1000 * is_low + faint, None
    else:
        y, weights = is_low * faint, np.where(is_low, 1e-3, 1)
    model = booster("squared_error", max_iter=100, early_stopping=False)
    ours, theirs = (
        np.std((each.fit(X, y, weights).predict(X) - y)[is_low])
        for each in [model, original(model)]
    )
    assert ours < 1.1 * theirs
