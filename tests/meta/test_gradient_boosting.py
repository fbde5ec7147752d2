"""Classic gradient boosting, against known answers and against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from ensembles import GradientBoostingClassifier, GradientBoostingRegressor
from estimators.catalog import mixed_table, output, target, variant

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 4)).astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(0, 0.5, 500)
WEIGHTS = RNG.uniform(0.5, 30, 500)
TASKS = ["squared_error", "absolute_error", "huber", "quantile", "binary", "multiclass"]
each_task = pytest.mark.parametrize("task", [*TASKS, "exponential"])


def problem(task, signal=SIGNAL, **settings):
    settings = {"n_estimators": 8, "random_state": 0, **settings}
    if task == "exponential":
        return GradientBoostingClassifier(loss=task, **settings), target("binary", signal)
    if task in ("binary", "multiclass"):
        return GradientBoostingClassifier(**settings), target(task, signal)
    return GradientBoostingRegressor(loss=task, **settings), signal


def twin(model):
    settings = model.get_params(deep=False)
    del settings["n_jobs"], settings["categorical_features"]
    return getattr(ensemble, type(model).__name__)(**settings)


def test_the_first_round_by_hand():
    model = GradientBoostingRegressor(n_estimators=1, max_depth=1, learning_rate=1)
    model.fit([[1], [2], [3]], [192, 144, 91])
    assert_allclose(model.init_.predict([[1]]), 142.33, atol=0.005)
    assert_allclose(model.estimators_[0, 0].tree_.value[1:, 0, 0], [25.67, -51.33], atol=0.005)
    assert_allclose(model.predict([[1], [2], [3]]), [168, 168, 91])


@each_task
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_it_equals_scikit_learn(task, weights):
    # Gradients that take two values tie in small nodes.
    model, y = problem(task, max_depth=2, min_samples_leaf=40, learning_rate=0.3)
    theirs = twin(model).fit(X, y, weights)
    assert_allclose(output(model.fit(X, y, weights), X), output(theirs, X), atol=1e-9)
    assert_allclose(model.train_score_, theirs.train_score_)
    assert_allclose(model.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_allclose(output(model.init_, X), output(theirs.init_, X))
    assert_array_equal(model.apply(X), theirs.apply(X))
    assert_allclose(model.estimators_[3, 0].predict(X), theirs.estimators_[3, 0].predict(X))


@pytest.mark.parametrize(
    "settings",
    [
        {"init": "zero"},
        {"init": LinearRegression()},
        {"max_leaf_nodes": 6, "max_depth": None},
        {"ccp_alpha": 0.02},
        {"min_impurity_decrease": 0.02},
        {"min_weight_fraction_leaf": 0.1},
        {"min_samples_split": 0.3},
        {"learning_rate": 0.0},
        {"n_estimators": 200, "n_iter_no_change": 3, "tol": 0.01, "learning_rate": 0.5},
    ],
    ids=str,
)
def test_settings_mean_what_they_do_in_scikit_learn(settings):
    model, y = problem("squared_error", min_samples_leaf=10, **settings)
    theirs = twin(model).fit(X, y, WEIGHTS)
    assert_allclose(model.fit(X, y, WEIGHTS).predict(X), theirs.predict(X), atol=1e-6)
    assert model.n_estimators_ == theirs.n_estimators_ < 200


@pytest.mark.parametrize("task", ["binary", "multiclass", "exponential"])
def test_a_classifier_as_init(task):
    model, y = problem(task, init=LogisticRegression(), min_samples_leaf=10)
    expected = twin(variant(model)).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-5)
    assert not hasattr(model.init, "coef_")


def test_an_init_that_takes_no_weights():
    with pytest.raises(ValueError, match="KNeighborsRegressor does not support sample weights"):
        GradientBoostingRegressor(init=KNeighborsRegressor()).fit(X, SIGNAL, WEIGHTS)


@each_task
def test_warm_starts_and_stages_retrace_one_fit(task):
    frame, signal = mixed_table(400)
    model, y = problem(task, signal, subsample=0.6, max_features=3, n_estimators=4)
    grown = variant(model, n_estimators=2, warm_start=True).fit(frame, y)
    stages = list(model.fit(frame, y).staged_predict(frame))
    assert_allclose(stages[1], grown.predict(frame))
    assert_allclose(stages[3], model.predict(frame))
    grown.set_params(n_estimators=4).fit(frame, y)
    assert_allclose(output(grown, frame), output(model, frame))
    assert_allclose(grown.oob_scores_, model.oob_scores_)
    assert_allclose(grown.oob_improvement_[1:], -np.diff(model.oob_scores_))
    with pytest.raises(ValueError, match="n_estimators=3"):
        grown.set_params(n_estimators=3).fit(frame, y)


def test_a_subsample_is_scored_apart_from_the_other_rows():
    model, y = problem("squared_error", subsample=0.4, n_estimators=1, learning_rate=1.0)
    model.fit(X, y)
    assert model.estimators_[0, 0].tree_.n_node_samples[0] == 200
    overall = 0.4 * model.train_score_[0] + 0.6 * model.oob_score_
    assert overall == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    assert not hasattr(model.set_params(subsample=1.0).fit(X, y), "oob_score_")


def test_a_monitor_sees_the_model_so_far_and_ends_the_fit():
    def monitor(number, estimator, state):
        assert_allclose(estimator.predict(X), state["raw_predictions"][:, 0])
        return number == 2

    model, y = problem("huber")
    assert len(model.fit(X, y, monitor=monitor)) == len(model.train_score_) == 3


def test_one_wild_target_spoils_no_more_than_in_scikit_learn():
    model, y = problem("squared_error", np.append(1e9, SIGNAL[1:]), learning_rate=1.0)
    errors = [np.abs(each.fit(X, y).predict(X) - y)[1:].mean() for each in (model, twin(model))]
    assert errors[0] < 1.05 * errors[1]


@pytest.mark.parametrize("task", ["binary", "multiclass", "exponential"])
def test_scores_stay_finite_where_hessians_vanish(task):
    model, y = problem(task, learning_rate=50.0, n_estimators=60)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        assert np.isfinite(model.fit(X, y).decision_function(X)).all()


def test_a_fit_that_diverges_is_refused():
    model, y = problem("squared_error")
    expected = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e30).fit(X, y)
    assert_array_equal(model.predict(X), expected)
