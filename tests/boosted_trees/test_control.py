"""Early stopping, splitters, members, time limits, warm starts and metadata routing."""

import itertools
import pickle
import time

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, make_scorer, mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from boosted_trees.problems import data, each_task, fitted, held, make, raw

X, y = data("squared").values()
NUMBERED = np.c_[X, np.arange(600)]
OVERFIT = {"n_estimators": 200, "learning_rate": 0.5, "min_samples_leaf": 5, "n_iter_no_change": 4}


def watched_rows(arguments=None, **settings):
    """The numbers of each member's training rows and validation rows."""
    seen = []

    def spy(estimator, X, y):
        if estimator.n_iter_ == 0:
            seen.append(X[:, -1].astype(int))
        return 0.0

    make("squared", n_estimators=1, scoring=spy, **settings).fit(NUMBERED, y, **(arguments or {}))
    return list(zip(seen[::2], seen[1::2], strict=True))


@each_task
def test_early_stopping_keeps_the_best_round(task):
    model = make(task, **OVERFIT, tol=0).fit(**data(task), **held(task))
    longer = make(task, **OVERFIT | {"n_estimators": model.n_iter_ + 4}, early_stopping=False)
    curve = longer.fit(**data(task), **held(task)).validation_score_
    assert model.n_iter_ == 1 + curve[1:].argmax() < 100
    assert_array_equal(model.validation_score_, curve[: model.n_iter_ + 1])
    longer.set_params(n_estimators=model.n_iter_).fit(**data(task))
    assert_array_equal(raw(model), raw(longer))


def test_patience_and_tolerance():
    rising = iter(np.repeat(np.arange(1000) / 100, 2))
    settings = {"n_estimators": 50, "scoring": lambda *_: next(rising), "n_iter_no_change": 3}
    assert fitted("squared", **settings, tol=0.025).n_iter_ == 50
    assert fitted("squared", **settings, tol=0.035).n_iter_ == 4


@pytest.mark.parametrize(
    ("task", "scoring"),
    [
        ("binary", "roc_auc"),
        ("classes", "neg_log_loss"),
        ("classes", "f1_macro"),
        ("labels", "roc_auc"),
        ("labels", "f1_micro"),
        ("poisson", "neg_mean_poisson_deviance"),
        ("outputs", "r2"),
        ("quantiles", None),
    ],
)
def test_any_scorer_is_watched(task, scoring):
    weights = 1 + np.arange(300) % 3
    model = make(task, scoring=scoring, n_estimators=4)
    model.fit(**data(task), **held(task), sample_weight_val=weights)
    scorer = get_scorer(scoring) or type(model).score
    expected = scorer(model, *held(task).values(), sample_weight=weights)
    assert model.validation_score_[-1] == pytest.approx(expected)


def test_the_log_loss_is_watched_on_rows_that_lack_a_class():
    labels = np.where(np.arange(600) == 0, 3, data("classes")["y"])
    model = make("classes", scoring="neg_log_loss").fit(X, labels)
    assert model.validation_score_[-1] > model.validation_score_[0]


def test_a_sample_stands_for_many_training_rows():
    X, y = data("squared", 110_000).values()
    X, y, weights = X[y.argsort(), :2], np.sort(y), np.linspace(1, 3, len(y))
    model = make("squared", n_estimators=3).fit(X, y, weights, X_val=X[::99], y_val=y[::99])
    error = mean_squared_error(y, model.predict(X), sample_weight=weights)
    assert model.train_score_[-1] == pytest.approx(-error / 2, rel=0.02)


@pytest.mark.parametrize("scoring", ["f1", "accuracy", "balanced_accuracy"])
def test_a_score_of_labels_is_given_time_to_move(scoring):
    X, y = data("squared", 2000).values()
    settings = {"n_estimators": 100, "learning_rate": 0.03, "n_iter_no_change": 8, "max_depth": 3}
    model = make("binary", scoring=scoring, validation_fraction=0.3, **settings).fit(X, y > 2)
    assert model.validation_score_[8] == model.validation_score_[0] < model.validation_score_[-1]


def test_a_scorer_that_takes_no_weights_gets_none():
    model = make("binary", class_weight="balanced", scoring=lambda model, X, y: model.score(X, y))
    assert model.fit(**data("binary")).validation_score_[-1] > 0.7


def test_a_splitter_keeps_time_order():
    ((train, later),) = watched_rows(cv=TimeSeriesSplit(5, gap=10))
    assert_array_equal(train, np.arange(490))
    assert_array_equal(later, np.arange(500, 600))


@pytest.mark.parametrize("cv", [3, KFold(3), list(KFold(3).split(X))])
def test_members_take_a_split_each(cv):
    assert_equal = np.testing.assert_equal
    assert_equal(watched_rows(cv=cv, n_members=3), list(KFold(3).split(X)))


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)])
def test_groups_are_held_out_whole(cv):
    groups = np.array([f"shop {number % 41}" for number in range(600)])
    for train, left_out in watched_rows({"groups": groups}, cv=cv, n_members=3):
        assert len(train) + len(left_out) == 600
        assert set(groups[train]).isdisjoint(groups[left_out])


def test_a_generator_of_splits_serves_again():
    model = pickle.loads(pickle.dumps(fitted("squared", cv=KFold(3).split(X))))
    assert_array_equal(raw(model), raw(model.fit(X, y)))


def test_random_folds_do_not_overlap():
    folds = [left_out for _, left_out in watched_rows(n_members=4, validation_fraction=0.25)]
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(600))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"cv": 3}, held("squared"), "X_val is given too"),
        ({"cv": 3, "early_stopping": False}, {}, "early_stopping is False"),
        ({"cv": [([0, 1], [1, 2])]}, {}, "its own training rows"),
        ({"cv": [([0, 1], [600])]}, {}, "among the 600 rows"),
        ({"cv": 3, "validation_fraction": 0.5}, {}, "both choose"),
        ({"cv": []}, {}, "no splits"),
        ({"early_stopping": True}, {"groups": np.zeros(600)}, "only one group"),
        ({}, {"groups": [300, 300]}, "one id for each"),
        ({}, {"X_val": X}, "y_val was not provided"),
        ({}, {"X_val": X, "y_val": np.c_[y, y]}, "y_val has 2 columns"),
        ({"scoring": lambda *_: np.nan}, {}, "is NaN"),
    ],
)
def test_faulty_validation_is_refused(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        make("squared", **settings).fit(X, y, **arguments)


@pytest.mark.parametrize("task", ["squared", "classes"])
def test_members_are_averaged(task):
    (X, y), splits = data(task).values(), list(KFold(3).split(range(600)))
    settings = OVERFIT | {"max_bins": 600, "multi_strategy": "one_output_per_tree"}
    X = X.round(0)  # so that all members' bins are the same
    model = make(task, cv=splits, n_members=3, **settings).fit(X, y)
    members = [make(task, cv=[split], **settings).fit(X, y) for split in splits]
    assert_allclose(raw(model, X), np.mean([raw(member, X) for member in members], axis=0))
    assert_array_equal(model.member_rounds_, [member.n_iter_ for member in members])
    stages = list(model.staged_predict(X))
    assert len(stages) == model.n_iter_ == len(model.validation_score_) - 1
    assert_allclose(stages[-1], model.predict(X))


@pytest.mark.parametrize(("n_members", "time_limit"), [(1, 20.5), (3, 60.5), (3, 1e-9)])
def test_members_share_the_time_limit(monkeypatch, n_members, time_limit):
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)  # a second for each look
    model = fitted("squared", n_estimators=10**6, time_limit=time_limit, n_members=n_members)
    assert_allclose(model.member_rounds_, [20 if time_limit > 1 else 1] * n_members, rtol=0.15)


@each_task
@pytest.mark.parametrize("n_members", [1, 2])
def test_a_warm_start_gives_the_model_of_one_longer_fit(task, n_members):
    settings = {"subsample": 0.7, "max_features": 0.7, "n_members": n_members}
    model = fitted(task, n_estimators=4, warm_start=True, **settings)
    model.set_params(n_estimators=10).fit(**data(task)).fit(**data(task))
    assert_allclose(raw(model), raw(fitted(task, **settings)), atol=1e-6)


def test_a_warm_start_adds_rounds_to_a_default_fit():
    model = fitted("classes", 300, n_estimators="auto", learning_rate=0.3)
    n_members, n_rounds = len(model.member_rounds_), model.n_iter_ + 3
    model.set_params(warm_start=True, n_estimators=n_rounds).fit(**data("classes", 300))
    assert model.member_rounds_.tolist() == [n_rounds] * n_members


def test_a_warm_start_calibrates_intervals_only_on_given_rows():
    model = fitted("squared", warm_start=True).set_params(n_estimators=15, early_stopping=True)
    with pytest.warns(UserWarning, match="did not hold out"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="calibrate"):
        model.predict_interval(X)
    assert model.fit(X, y, **held("squared")).predict_interval(X).shape == (600, 2)


def test_a_warm_start_continues_the_curves():
    arguments, settings = data("binary") | held("binary"), {"early_stopping": False}
    model = make("binary", n_estimators=4, warm_start=True, **settings).fit(**arguments)
    model.set_params(n_estimators=10).fit(**arguments)
    whole = make("binary", **settings).fit(**arguments)
    assert_allclose(model.validation_score_, whole.validation_score_)


@pytest.mark.parametrize(
    "change",
    [
        {"n_estimators": 5},
        {"n_members": 2},
        {"offset_column": 0},
        {"loss": "gamma"},
        {"loss": "quantile", "quantile": [0.1, 0.9]},
    ],
)
def test_a_warm_start_refuses_another_kind_of_model(change):
    model = make("squared", warm_start=True).fit(**data("gamma"))
    before = raw(model)
    with pytest.raises(ValueError, match=r"warm.start"):
        model.set_params(**change).fit(**data("gamma"))
    assert_array_equal(raw(model), before)


@sklearn.config_context(enable_metadata_routing=True)
def test_groups_and_weights_are_routed_to_the_fit_and_its_scorer():
    groups, weights, seen = np.arange(600) % 20, 1.0 + np.arange(600) % 2, []

    def error(y, prediction, groups, sample_weight):
        seen.append(len(set(groups)))
        return mean_squared_error(y, prediction, sample_weight=sample_weight)

    scorer = make_scorer(error, greater_is_better=False).set_score_request(groups=True)
    model = make("squared", scoring=scorer, n_estimators=2, validation_fraction=0.2)
    model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
    params = {"groups": groups, "sample_weight": weights}
    cross_validate(model, X, y, cv=GroupKFold(2), params=params, error_score="raise")
    assert set(seen) == {8, 2}


@sklearn.config_context(enable_metadata_routing=True)
def test_a_pipeline_transforms_the_validation_rows():
    model, scaler = make("squared").set_fit_request(X_val=True, y_val=True), StandardScaler()
    steps = Pipeline([("scale", scaler), ("boost", model)], transform_input=["X_val"])
    steps.fit(X * 100, y, X_val=held("squared")["X_val"] * 100, y_val=held("squared")["y_val"])
    plain = make("squared").fit(X, y, **held("squared"))
    assert_allclose(model.validation_score_, plain.validation_score_)
