"""The histogram boosters' own parameters and methods."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier

from estimators.catalog import (
    REGRESSION_LOSSES,
    booster,
    each_booster,
    each_size,
    each_task,
    mixed_table,
    numbers,
    output,
    target,
    variant,
)

X, y = numbers()


def raw(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict_raw(X)


def leaf_sizes(model, X):
    return [np.bincount(leaves) for leaves in model.apply(X).reshape(len(X), -1).T]


@each_booster
@pytest.mark.parametrize("n_rows", [600, 6_000])
def test_limits_on_the_size_of_trees(model, n_rows):
    X, y = numbers(n_rows)

    def sizes(**settings):
        return leaf_sizes(variant(model, max_iter=3, **settings).fit(X, y), X)

    assert [len(tree) for tree in sizes(max_leaf_nodes=7)] == [7, 7, 7]
    assert max(map(len, sizes(max_depth=2))) == 4
    assert 50 <= min(map(min, sizes(min_samples_leaf=50))) < 60
    assert max(map(len, sizes(max_leaf_nodes=None, min_samples_leaf=1))) > n_rows / 10
    assert max(map(len, sizes(min_samples_leaf=10**30, max_leaf_nodes=10**30))) == 1


def test_a_leaf_is_a_shrunk_and_penalised_mean():
    x = np.repeat([[0], [1]], 50, axis=0)
    model = booster("squared_error", max_iter=1, learning_rate=0.3, l2_regularization=100.0)
    step = 0.3 * 5 * 150 / (150 + 100)
    assert_allclose(model.fit(x, 10 * x[:, 0], 3).predict([[0], [1]]), [5 - step, 5 + step])


@pytest.mark.parametrize("max_bins", [2, 5, 32])
def test_max_bins_cuts_at_quantiles(max_bins):
    x = np.exp(np.linspace(0, 9, 3_200))[:, None]
    model = booster("squared_error", max_bins=max_bins, max_leaf_nodes=None).fit(x, np.log(x[:, 0]))
    counts = np.unique(model.predict(x), return_counts=True)[1]
    assert_allclose(counts, np.full(max_bins, 3_200 / max_bins), atol=1)


@each_booster
def test_max_features_draws_by_the_seed(model):
    def fit(**settings):
        return variant(model, max_depth=1, **settings).fit(X, X[:, 0] > 0)

    assert fit().feature_importances_[0] > 0.99
    assert_array_equal(raw(fit(random_state=1), X), raw(fit(random_state=2), X))
    roots = [fit(max_features=0.25, max_iter=1, random_state=seed) for seed in range(30)]
    assert {root.feature_importances_.argmax() for root in roots} == {0, 1, 2, 3}
    first, second = (fit(max_features=0.25, random_state=np.random.RandomState(1)) for _ in "12")
    assert_array_equal(raw(first, X), raw(second, X))


@each_booster
@pytest.mark.parametrize("declared", [["code"], [1], [False, True]], ids=str)
def test_declared_categories_are_split_as_sets(model, declared):
    frame = pd.DataFrame({"noise": X[:, 0], "code": np.arange(600) % 10})
    is_odd = frame["code"] % 2
    model.set_params(max_iter=1, max_depth=1, learning_rate=1.0)
    assert model.fit(frame, is_odd).score(frame, is_odd) < 0.7
    model.set_params(categorical_features=declared)
    assert model.fit(frame, is_odd).score(frame, is_odd) == pytest.approx(1)


@each_size
@pytest.mark.parametrize("task", [*REGRESSION_LOSSES, "binary"])
@pytest.mark.parametrize(("sign", "missing_share"), [(1, 0), (1, 0.2), (-1, 0.2)])
def test_monotone_constraints_hold(task, n_rows, sign, missing_share):
    rng = np.random.default_rng(0)
    X = rng.uniform(-6, 6, (n_rows, 2))
    signal = sign * X[:, 0] / 4 + np.sin(2 * X[:, 0]) * X[:, 1] / 3 + rng.normal(0, 0.5, n_rows)
    X[rng.random(X.shape) < missing_share] = np.nan
    model = booster(task, monotonic_cst={"x": sign}, learning_rate=0.5)
    model.fit(pd.DataFrame(X, columns=["x", "other"]), target(task, signal))
    grid = pd.MultiIndex.from_product(
        [[np.nan, *range(-6, 7)], np.linspace(-7, 7, 200)], names=["other", "x"]
    )
    curves = sign * raw(model, grid.to_frame()[["x", "other"]]).reshape(-1, 200)
    assert np.diff(curves).min() >= 0
    assert np.ptp(curves, axis=1).min() > 0.3


@each_booster
@pytest.mark.parametrize(
    ("groups", "interacts"),
    [("no_interactions", False), ([[0, 1]], False), ([[1, 2]], True), ([[0]], True)],
)
def test_interaction_constraints(model, groups, interacts):
    model.set_params(interaction_cst=groups).fit(X, y)
    corners = raw(model, [[0, a, b, 0] for a in (-1, 1) for b in (-1, 1)])
    assert (abs(corners @ [1, -1, -1, 1]) > 1e-9) == interacts


@each_size
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.95])
def test_quantiles_cover_their_share(n_rows, quantile):
    X, _ = numbers(n_rows)
    y = X[:, 0] + np.random.default_rng(1).exponential(size=n_rows)
    model = booster("quantile", max_iter=30, max_depth=2, learning_rate=0.3)
    predicted = model.set_params(quantile=quantile).fit(X, y).predict(X)
    assert np.mean(y <= predicted) == pytest.approx(quantile, abs=0.03)


@pytest.mark.parametrize("task", ["absolute_error", "quantile"])
def test_weights_count_as_repeats_in_quantiles(task):
    signal, repeats = X[:, 0] + X[:, 3], np.arange(600) % 4
    model = booster(task, min_samples_leaf=1, max_depth=2, max_iter=2)
    coarse = X[:, :1].round()
    weighted = clone(model).fit(coarse, signal, repeats)
    model.fit(coarse.repeat(repeats, axis=0), signal.repeat(repeats))
    assert_allclose(weighted.predict(coarse), model.predict(coarse), atol=0.02)


@pytest.mark.parametrize("task", ["poisson", "gamma", "absolute_error"])
@pytest.mark.parametrize("scale", [1e-9, 1e25])
@each_size
def test_each_loss_follows_the_units_of_the_target(task, scale, n_rows):
    x = np.minimum(np.arange(n_rows)[:, None] % 4, 2)
    model = booster(task, max_iter=30, learning_rate=0.5).fit(x, (1 + x[:, 0]) * scale)
    assert_allclose(model.predict(x[:3]) / scale, [1, 2, 3], rtol=1e-3)


def test_steps_stay_bounded_where_hessians_vanish():
    model = booster("binary", max_iter=200, learning_rate=1.0, min_samples_leaf=1, max_depth=2)
    labels = X[:, 0] > 0
    labels[:3] ^= True
    assert model.fit(X, labels).score(X, labels) > 0.99
    assert abs(raw(model, X)).max() < 500


@each_task
def test_predictions_follow_from_raw_scores(task):
    model = booster(task).fit(X, target(task, X[:, 0]))
    scores = raw(model, X)
    if task == "binary":
        assert_allclose(output(model, X), expit(np.column_stack([-scores, scores])), rtol=1e-12)
    elif task == "multiclass":
        assert_allclose(output(model, X), softmax(scores, axis=1), rtol=1e-12)
    else:
        link = np.exp if task in ("poisson", "gamma") else np.asarray
        assert_allclose(output(model, X), link(scores), rtol=1e-12)
    if is_classifier(model):
        assert_array_equal(model.predict(X), output(model, X).argmax(axis=1))


@each_task
def test_stages_are_the_shorter_fits(task):
    frame, signal = mixed_table(600)
    fits = [booster(task, max_iter=n).fit(frame, target(task, signal)) for n in (1, 2, 3)]
    for method in ["predict", "predict_proba", "decision_function"]:
        if hasattr(fits[0], method):
            stages = list(getattr(fits[-1], f"staged_{method}")(frame))
            assert_array_equal(stages, [getattr(fit, method)(frame) for fit in fits])


@pytest.mark.parametrize(
    ("task", "shape"), [("gamma", (2,)), ("binary", (2, 1)), ("multiclass", (2, 3))]
)
def test_rows_in_the_same_leaves_get_the_same_score(task, shape):
    model = booster(task, max_iter=2, max_leaf_nodes=4).fit(X, target(task, X.sum(axis=1)))
    leaves = model.apply(X)
    assert leaves.shape == (600, *shape)
    assert np.unique(leaves).tolist() == [0, 1, 2, 3]
    together = np.column_stack([leaves.reshape(600, -1), raw(model, X)])
    n_groups = [len(np.unique(each, axis=0)) for each in (leaves, raw(model, X), together)]
    assert len(set(n_groups)) == 1


def test_importances_are_shares_of_the_gain():
    bits = np.arange(800)[:, None] >> np.arange(3) & 1
    model = booster("squared_error").fit(bits, bits @ [3, 0, 1])
    assert_allclose(model.feature_importances_, [0.9, 0, 0.1], atol=1e-6)


@each_task
@each_size
def test_a_warm_start_equals_one_fit(task, n_rows):
    frame, signal = mixed_table(n_rows)
    data = frame, target(task, signal), 1 + np.arange(n_rows) % 3
    whole = booster(task, max_iter=6, max_features=0.6).fit(*data)
    model = variant(whole, warm_start=True)
    for max_iter in (2, 2, 6):
        model.set_params(max_iter=max_iter).fit(*data)
    assert model.n_iter_ == 6
    assert_array_equal(raw(model, frame), raw(whole, frame))
    assert_array_equal(model.validation_score_, whole.validation_score_)
    assert_array_equal(model.feature_importances_, whole.feature_importances_)


@each_booster
def test_a_warm_start_on_other_rows_keeps_the_earlier_trees(model):
    before = output(model.set_params(warm_start=True).fit(X, y), X)
    model.set_params(max_iter=40).fit(X + 0.01, 1 - y)
    stages = model.staged_predict_proba(X) if is_classifier(model) else model.staged_predict(X)
    assert_array_equal(list(stages)[19], before)
    assert np.mean(model.predict(X + 0.01).round() == 1 - y) > 0.8


@pytest.mark.parametrize(
    ("task", "settings", "arguments", "cause"),
    [
        ("binary", {"max_bins": 256}, {}, "max_bins"),
        ("binary", {"max_leaf_nodes": 1}, {}, "max_leaf_nodes"),
        ("binary", {"learning_rate": 0}, {}, "learning_rate"),
        ("binary", {"max_features": 2}, {}, "max_features"),
        ("binary", {"n_jobs": 0}, {}, "n_jobs"),
        ("binary", {"categorical_features": [4]}, {}, "categorical_features"),
        ("binary", {"monotonic_cst": [1, 0]}, {}, "monotonic_cst has shape"),
        ("binary", {"monotonic_cst": [2, 0, 0, 0]}, {}, "monotonic_cst must be"),
        ("binary", {"monotonic_cst": {"a": 1}}, {}, "feature names"),
        ("binary", {"monotonic_cst": [1] * 4, "categorical_features": [0]}, {}, "Categorical"),
        ("multiclass", {"monotonic_cst": [1] * 4}, {}, "multiclass"),
        ("binary", {"interaction_cst": [0, 1]}, {}, "Interaction constraints"),
        ("binary", {"interaction_cst": [[4]]}, {}, "Interaction constraints"),
        ("binary", {"class_weight": {"0": 2}}, {}, "class_weight"),
        ("binary", {"early_stopping": True, "validation_fraction": 600}, {}, "validation_fraction"),
        ("binary", {"warm_start": True, "max_iter": 9}, {}, "max_iter=9"),
        ("binary", {"warm_start": True}, {"y": y + 1}, "unseen labels"),
        ("binary", {"warm_start": True}, {"X": X[:, :3]}, "3 features"),
        ("binary", {}, {"y": X[:, 0]}, "continuous"),
        ("binary", {}, {"X_val": X}, "y_val was not provided"),
        ("binary", {}, {"y_val": y}, "X_val was not provided"),
        ("binary", {}, {"X_val": X[:, :3], "y_val": y}, "3 features"),
        ("binary", {}, {"X_val": X, "y_val": y + 1}, "y_val contains previously unseen"),
        ("binary", {}, {"X_val": X, "y_val": y, "sample_weight_val": -y}, "sample_weight_val"),
        ("binary", {"early_stopping": False}, {"X_val": X, "y_val": y}, "early_stopping"),
        ("quantile", {"quantile": None}, {}, "quantile"),
        ("quantile", {"quantile": 1}, {}, "quantile"),
        ("poisson", {}, {"y": y - 1}, "non-negative y"),
        ("poisson", {}, {"y": 0 * y}, r"sum\(y\) > 0"),
        ("gamma", {}, {"y": y}, "strictly positive y"),
        ("gamma", {}, {"X_val": X, "y_val": y}, "strictly positive y_val"),
        ("gamma", {"warm_start": True, "loss": "squared_error"}, {}, "log link"),
        ("squared_error", {}, {"y": y * 1e200}, "Scale it down"),
        ("squared_error", {}, {"y": X}, "1d array"),
        pytest.param(
            *("squared_error", {"learning_rate": 1e300}, {}, "diverged.*learning_rate"),
            marks=pytest.mark.filterwarnings("ignore::RuntimeWarning"),
        ),
    ],
)
def test_a_mistake_is_named_and_leaves_the_model_usable(task, settings, arguments, cause):
    data = {"X": X, "y": target(task, X[:, 0])}
    model = booster(task).fit(**data)
    expected = output(model, X)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**settings).fit(**{**data, **arguments})
    assert_array_equal(output(model, X), expected)


@each_booster
@pytest.mark.parametrize("verbose", [0, 1, 2])
def test_verbose_draws_a_bar_and_leaves_no_thread(model, verbose, capsys):
    threads = set(threading.enumerate())
    model.set_params(verbose=verbose, early_stopping=True, max_iter=5).fit(X, y)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert ("5/5" in printed.err, "score=" in printed.err) == (verbose > 0, verbose > 1)
    assert set(threading.enumerate()) <= threads


def test_hundreds_of_meaningless_levels_do_not_crowd_out_the_signal():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=12_000), random.integers(0, 400, 12_000)])
    y = np.sin(2 * X[:, 0]) + random.normal(size=12_000)
    model = booster("squared_error", categorical_features=[1], max_iter=50, early_stopping=False)
    assert model.fit(X, y).feature_importances_[1] < 0.05


def test_a_wild_target_does_not_silence_a_feature_of_many_levels():
    random = np.random.default_rng(1)
    X = np.column_stack([random.integers(0, 300, 10_000), random.random(10_000)])
    truth = random.normal(size=300)[X[:, 0].astype(int)]
    y = truth + 1e3 * (np.arange(10_000) == 1)
    model = booster("squared_error", categorical_features=[0], max_iter=60).fit(X, y)
    assert np.median(abs(model.predict(X) - truth)) < 0.05


def test_a_warm_start_refuses_other_categorical_features():
    X = np.column_stack([np.arange(100) % 4, np.arange(100)])
    model = booster("squared_error", warm_start=True, max_iter=2).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="categorical_features differs"):
        model.set_params(categorical_features=[0], max_iter=4).fit(X, X[:, 0])
