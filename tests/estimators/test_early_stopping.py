"""Validation rows, scorers, and when a fit stops."""

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import get_scorer, log_loss, mean_pinball_loss, mean_squared_error
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from estimators.catalog import booster, each_booster, mixed_table, numbers, output, target

X, y = numbers()
X_val, y_val = numbers(300, seed=1)
WEIGHTS_VAL = np.arange(300) % 3


@each_booster
@pytest.mark.parametrize(
    ("n_rows", "early_stopping", "expected"),
    [(10_000, "auto", False), (10_001, "auto", True), (10_001, False, False), (600, True, True)],
)
def test_when_early_stopping_is_on(model, n_rows, early_stopping, expected):
    model.set_params(early_stopping=early_stopping, max_iter=3).fit(*numbers(n_rows))
    assert model.do_early_stopping_ is expected
    assert len(model.train_score_) == len(model.validation_score_) == 4 * expected


@each_booster
@pytest.mark.parametrize(("patience", "tol"), [(1, 0), (7, 0), (3, 0.02), (4, 100)])
@pytest.mark.parametrize("validation_fraction", [0.3, None])
def test_a_fit_stops_at_the_first_stall(model, patience, tol, validation_fraction):
    model.set_params(early_stopping=True, max_iter=40, n_iter_no_change=patience, tol=tol)
    model.set_params(validation_fraction=validation_fraction).fit(X, y)
    assert (len(model.validation_score_) == 0) == (validation_fraction is None)
    scores = model.validation_score_ if validation_fraction else model.train_score_
    stalls = [
        n
        for n in range(patience, len(scores))
        if scores[n - patience + 1 : n + 1].max() <= scores[n - patience] + tol
    ]
    assert model.n_iter_ == len(scores) - 1 == min(stalls, default=40)


@pytest.mark.parametrize(("validation_fraction", "n_held"), [(0.25, 150), (60, 60)])
def test_held_rows_are_stratified_and_not_trained_on(validation_fraction, n_held):
    seen = {}

    def spy(estimator, X, y):
        seen[len(y)] = X, y
        return 0

    labels = np.arange(600) % 10 == 0
    model = booster("binary", early_stopping=True, validation_fraction=validation_fraction)
    model.set_params(scoring=spy).fit(X, labels)
    train, held = seen[600 - n_held], seen[n_held]
    assert held[1].sum() == n_held / 10
    assert_array_equal(np.sort(np.append(train[0][:, 0], held[0][:, 0])), np.sort(X[:, 0]))
    assert_array_equal(output(model, X), output(booster("binary").fit(*train), X))


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        ("binary", log_loss),
        ("multiclass", log_loss),
        ("squared_error", lambda *pair, **weights: mean_squared_error(*pair, **weights) / 2),
        ("quantile", lambda *pair, **weights: mean_pinball_loss(*pair, alpha=0.8, **weights)),
    ],
)
def test_the_scores_are_the_negative_loss(task, loss):
    y, y_val, weights = target(task, X[:, 0]), target(task, X_val[:, 0]), np.arange(600) % 5
    model = booster(task)
    model.fit(X, y, weights, X_val=X_val, y_val=y_val, sample_weight_val=WEIGHTS_VAL)
    assert_allclose(-model.train_score_[-1], loss(y, output(model, X), sample_weight=weights))
    expected = loss(y_val, output(model, X_val), sample_weight=WEIGHTS_VAL)
    assert_allclose(-model.validation_score_[-1], expected)


def score_of_first_rows(estimator, X, y, sample_weight=None):
    return estimator.score(X[:50], y[:50]) + estimator.n_iter_


@pytest.mark.parametrize(
    ("task", "scoring"),
    [
        ("binary", "roc_auc"),
        ("binary", None),
        ("multiclass", "neg_log_loss"),
        ("multiclass", "f1_macro"),
        ("multiclass", score_of_first_rows),
        ("poisson", "neg_mean_absolute_error"),
        ("gamma", None),
        ("squared_error", score_of_first_rows),
    ],
)
@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
def test_scorers_judge_the_model_so_far(task, scoring, convert):
    frame, signal = mixed_table(900)
    frame, y = convert(frame), target(task, signal)
    if task in ("binary", "multiclass"):
        y = np.array(["low", "middle", "high"])[y]
    scorer = get_scorer(scoring) or (lambda estimator, *data: estimator.score(*data))
    train, held = (frame[:600], y[:600]), (frame[600:], y[600:])
    model = booster(task, max_iter=3, scoring=scoring).fit(*train, X_val=held[0], y_val=held[1])
    for n_rounds in (1, 3):
        shorter = booster(task, max_iter=n_rounds).fit(*train)
        assert_allclose(model.train_score_[n_rounds], scorer(shorter, *train))
        assert_allclose(model.validation_score_[n_rounds], scorer(shorter, *held))
    model.set_params(early_stopping=True).fit(frame, y)
    assert model.validation_score_[-1] > model.validation_score_[0]


@each_booster
def test_scorers_get_the_weights(model):
    model.set_params(scoring=None).fit(
        X, y, X_val=X_val, y_val=y_val, sample_weight_val=WEIGHTS_VAL
    )
    assert_allclose(model.validation_score_[-1], model.score(X_val, y_val, WEIGHTS_VAL))


@each_booster
def test_a_scorer_that_raises_leaves_the_model_usable(model):
    expected = output(model.fit(X, y), X)
    model.set_params(
        early_stopping=True, scoring=lambda estimator, X, y: 1 / (3 - estimator.n_iter_)
    )
    with pytest.raises(ZeroDivisionError):
        model.fit(X[:, :2], y)
    assert_array_equal(output(model, X), expected)


def test_a_warm_start_with_another_scorer_starts_a_new_record():
    model = booster("binary", scoring="accuracy", warm_start=True, learning_rate=0.02)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    model.set_params(scoring="loss", max_iter=30).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == 30
    assert len(model.validation_score_) == 21


@each_booster
def test_a_pipeline_routes_and_transforms_the_validation_rows(model):
    scaler = StandardScaler().fit(X)
    expected = clone(model).fit(scaler.transform(X), y, X_val=scaler.transform(X_val), y_val=y_val)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("scale", scaler), ("boost", model.set_fit_request(X_val=True, y_val=True))]
        Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=X_val, y_val=y_val)
    assert_array_equal(model.validation_score_, expected.validation_score_)


@each_booster
def test_cross_validation_routes_the_weights(model):
    weights, train = np.arange(600) % 3, np.arange(400)
    expected = clone(model).fit(X[train], y[train], weights[train])
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        folds = [(train, np.arange(400, 600))]
        result = cross_validate(model, X, y, cv=folds, params={"sample_weight": weights})
    assert result["test_score"] == [expected.score(X[400:], y[400:])]
