"""What each loss estimates, callables, offsets, and fits that go wrong."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from boosted_trees.problems import TASKS, data, each_task, fitted, held, make, raw, squared
from ensembles import GradientBoostingRegressor, HistGradientBoostingRegressor

X = data("squared")["X"]


@each_task
@pytest.mark.parametrize("multi_strategy", ["one_output_per_tree", "multi_output_tree"])
def test_each_loss_learns_and_stages_end_at_the_model(task, multi_strategy):
    model = make(task, n_estimators=20, multi_strategy=multi_strategy, early_stopping=False)
    model.fit(**data(task), **held(task))
    assert len(model.validation_score_) == len(model.train_score_) == 21
    assert model.train_score_[20] > model.train_score_[5] > model.train_score_[0]
    assert model.score(**data(task, 300, seed=1)) > 0.3
    stages = list(model.staged_predict(X))
    assert len(stages) == 20
    assert_allclose(stages[-1], model.predict(X))
    assert_array_equal(model.predict(X[:1]), model.predict(X)[:1])
    assert_array_equal(raw(pickle.loads(pickle.dumps(model))), raw(model))


@pytest.mark.parametrize("multi_strategy", ["one_output_per_tree", "multi_output_tree"])
def test_quantiles_cover_their_shares(multi_strategy):
    model = fitted("quantiles", 4000, n_estimators=50, max_depth=3, multi_strategy=multi_strategy)
    test = data("quantiles", 4000, seed=1)
    shares = (test["y"][:, None] < model.predict(test["X"])).mean(axis=0)
    assert_allclose(shares, [0.2, 0.5, 0.8], atol=0.03)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_leaf_takes_the_quantile_of_its_rows(is_weighted):
    X, y = data("quantiles", 40_000).values()
    weights = np.random.default_rng(0).integers(1, 9, len(y)) ** 3
    model = make("quantiles", quantile=0.875, n_estimators=1, learning_rate=1, subsample=0.5)
    leaves = model.fit(X, y, weights if is_weighted else None).apply(X).ravel()
    for rows in (leaves == leaf for leaf in np.unique(leaves)):
        rule = {"weights": weights[rows], "method": "inverted_cdf"} if is_weighted else {}
        assert_allclose(model.predict(X[rows][:1]), np.quantile(y[rows], 0.875, **rule))


def test_quantiles_never_cross():
    model = fitted("quantiles", quantile=[0.49, 0.5, 0.51], learning_rate=1, min_samples_leaf=2)
    assert (np.diff(model.predict_raw(X)) < 0).any()
    for result in (model.predict(X), model.predict(X[:3]), *model.staged_predict(X)):
        assert (np.diff(result) >= 0).all()


def test_a_high_quantile_of_mostly_zeros_is_learnt():
    y = np.where(X[:, 0] > 1.5, 10.0, 0) - np.where(X[:, 0] < -1.5, 10.0, 0)
    model = make("absolute", n_estimators=30, learning_rate=0.5).fit(X, y)
    assert np.abs(model.predict(X) - y).mean() < 0.1 * np.abs(y).mean()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_of_few_values_do_not_stall(quantile):
    x = np.arange(600)[:, None] % 4
    model = make("quantiles", quantile=quantile, n_estimators=100).fit(x, x[:, 0].clip(0, 2))
    assert_allclose(model.predict(x[:4]), [0, 1, 2, 2], atol=0.02)


@pytest.mark.parametrize(("power", "loss"), [(1, "poisson"), (2, "gamma")])
def test_tweedie_runs_from_poisson_to_gamma(power, loss):
    near = make("tweedie", tweedie_power=1.5 + (1 - 1e-9) * (power - 1.5)).fit(**data("gamma"))
    at = make("tweedie", tweedie_power=power).fit(**data("gamma"))
    assert_array_equal(raw(at), raw(make(loss).fit(**data("gamma"))))
    assert np.median(np.abs(raw(near) - raw(at))) < 1e-3


def test_huber_runs_from_the_median_to_the_mean():
    y, flat = np.r_[np.linspace(-1, 1, 570), np.full(30, 1000.0)], np.zeros((600, 1))
    centres = [
        make("huber", huber_delta=delta, n_estimators=30, learning_rate=1)
        .fit(flat, y)
        .predict([[0]])
        for delta in (0.01, "auto", 1e4)
    ]
    assert_allclose(np.ravel(centres), [np.median(y), np.median(y), y.mean()], atol=0.02)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("outputs", {}),
        ("outputs", {"loss": "absolute_error"}),
        ("labels", {"max_delta_step": 2, "monotonic_cst": [1, 0, 0, 0, 0]}),
    ],
)
def test_a_tree_for_each_output_is_a_model_for_each(task, settings):
    y, settings = data(task)["y"], settings | {"multi_strategy": "one_output_per_tree"}
    apart = [raw(make(task, **settings).fit(X, column)) for column in y.T]
    assert_allclose(raw(fitted(task, **settings)), np.transpose(apart), atol=1e-6)


def test_labels_come_back_as_they_went_in():
    model = make("labels").fit(X, pd.DataFrame(data("labels")["y"].astype(bool)))
    assert_allclose(model.predict_proba(X), expit(raw(model, X)))
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)


def logistic(y, raw):
    return expit(raw) - y, expit(raw) * expit(-raw)


def multinomial(y, raw):
    shares = softmax(raw, axis=1)
    return shares - np.eye(3)[y], shares * (1 - shares)


@pytest.mark.parametrize(
    ("task", "function"),
    [
        ("squared", squared),
        ("outputs", squared),
        ("binary", logistic),
        ("labels", logistic),
        ("classes", multinomial),
    ],
)
def test_a_callable_gives_the_model_of_the_named_loss(task, function):
    arguments = data(task) | held(task) | {"sample_weight": 1 + np.arange(600) % 3}
    settings = {
        "l2_regularization": 3,
        "min_samples_leaf": 60,
        "multi_strategy": "multi_output_tree",
    }
    named, own = make(task, **settings), make(task, loss=function, **settings)
    assert_allclose(raw(own.fit(**arguments)), raw(named.fit(**arguments)), atol=1e-5)
    assert_allclose(np.diff(own.validation_score_), np.diff(named.validation_score_), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_a_callable_does_not_matter(scale):
    model = fitted("squared", loss=lambda y, raw: [scale * part for part in squared(y, raw)])
    assert_allclose(raw(model, X), raw(fitted("squared"), X), atol=1e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, raw: raw - y, "must return"),
        (lambda y, raw: (raw - y, np.ones(3)), "must return"),
        (lambda y, raw: (raw - y, raw * np.nan), "NaN or infinite"),
        (lambda y, raw: (y - raw, -np.ones_like(y)), "no positive hessian"),
        (lambda y, raw: (np.sign(raw - y), 0 * y), "no positive hessian"),
    ],
)
def test_a_faulty_callable_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        fitted("squared", loss=function)


@pytest.mark.parametrize("task", ["squared", "quantiles", "huber", "outputs", "callable"])
def test_an_offset_is_taken_off_a_plain_target(task):
    y, offset = data(task)["y"], np.arange(600) % 8 * 4.0
    shifted, with_offset = (y.T + offset).T, np.c_[X, offset]
    model = make(task, offset_column=-1).fit(with_offset, shifted)
    plain = make(task).fit(X, (shifted.T - offset).T)
    assert_allclose((model.predict(with_offset).T - offset).T, plain.predict(X), atol=1e-6)
    assert model.feature_importances_[-1] == 0


def test_log_exposure_as_an_offset_is_a_rate_weighted_by_exposure():
    exposure, counts = np.linspace(0.1, 3, 600), data("poisson")["y"]
    frame = pd.DataFrame(X, columns=[*"abcde"]).assign(log_exposure=np.log(exposure))
    model = make("poisson", offset_column="log_exposure", max_bins=600).fit(frame, counts)
    rates = make("poisson", max_bins=600).fit(X, counts / exposure, exposure).predict(X)
    assert_allclose(model.predict(frame), rates * exposure, rtol=1e-5)
    assert_array_equal(model.predict(frame[:2]), model.predict(frame)[:2])
    assert_array_equal(model.predict(frame[:2].to_dict("records")), model.predict(frame)[:2])
    assert_allclose(list(model.staged_predict(frame))[-1], model.predict(frame))


def test_early_stopping_and_scorers_see_the_offset():
    settings = {"offset_column": 0, "early_stopping": False}
    for scoring in ("loss", "neg_log_loss"):
        model = make("binary", scoring=scoring, **settings).fit(**data("binary"), **held("binary"))
        X_val, y_val = held("binary").values()
        expected = -log_loss(y_val, model.predict_proba(X_val))
        assert model.validation_score_[-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("squared", {"offset_column": "age"}, "is not in X"),
        ("squared", {"offset_column": 5}, "is not in X"),
        ("squared", {"offset_column": True}, "name or position"),
        ("squared", {"offset_column": 0, "monotonic_cst": [-1, 0, 0, 0, 0]}, "constrains offset"),
        ("classes", {"offset_column": 0}, "needs two classes"),
        ("squared", {"quantile": 0.9}, "Set loss='quantile'"),
        ("poisson", {"tweedie_power": 1.2}, "Set loss='tweedie'"),
        ("absolute", {"huber_delta": 1.0}, "Set loss='huber'"),
        ("quantiles", {"quantile": [0.9, 0.1]}, "rising"),
        ("quantiles", {"quantile": None}, "needs a quantile"),
        ("squared", {"loss": "tweedie"}, "non-negative y"),
        ("labels", {"class_weight": "balanced"}, "one label a row"),
    ],
)
def test_settings_that_cannot_apply_are_refused(task, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(task, **settings)


def test_a_missing_offset_is_refused():
    gappy = np.where(np.arange(600)[:, None] == 7, np.nan, X)
    with pytest.raises(ValueError, match="holds nan in row 7"):
        make("squared", offset_column=0).fit(gappy, X[:, 1])
    with pytest.raises(ValueError, match="holds nan in row 7"):
        fitted("squared", offset_column=0).predict(gappy)
    with pytest.raises(ValueError, match="holds nan in row 1"):
        fitted("squared", offset_column=0).predict(gappy[6:8])


def test_rare_classes_do_not_make_a_fit_diverge():
    random = np.random.default_rng(0)
    X = random.integers(6, size=(8000, 10))
    y = np.where(random.random(8000) < 0.003, random.integers(2, 6, 8000), X[:, 0] % 2)
    y[:4] = [2, 3, 4, 5]
    model = make("classes", n_estimators=40).fit(X[:4000], y[:4000])
    assert log_loss(y[4000:], model.predict_proba(X[4000:]), labels=range(6)) < 0.08


@pytest.mark.parametrize("task", sorted(TASKS.keys() - {"ranking", "binary", "classes", "labels"}))
@pytest.mark.parametrize("early_stopping", [False, True])
def test_divergence_is_reported(task, early_stopping):
    with pytest.warns(ConvergenceWarning, match="learning_rate=50"):
        fitted(task, learning_rate=50, early_stopping=early_stopping)


@pytest.mark.parametrize("kind", [HistGradientBoostingRegressor, GradientBoostingRegressor])
def test_the_drop_ins_report_divergence(kind):
    with pytest.warns(ConvergenceWarning, match="learning_rate=3"):
        kind(learning_rate=3, max_depth=2).fit(**data("squared"))


@each_task
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("early_stopping", [False, True])
def test_an_absurd_rate_never_passes_in_silence(task, early_stopping):
    with pytest.raises((ValueError, ConvergenceWarning), match="learning_rate"):
        fitted(task, learning_rate=1e308, early_stopping=early_stopping)
