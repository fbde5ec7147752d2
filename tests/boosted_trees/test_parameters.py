"""Every parameter has its effect, and other libraries' names are answered with ours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boosted_trees.problems import data, each_task, fitted, make, raw
from ensembles import BoostedTreesRegressor, HistGradientBoostingRegressor
from ensembles.estimators.foreign_names import OUR_NAMES

X, y = data("squared").values()
STEP = np.repeat([[0.0], [1.0]], [30, 70], axis=0), np.repeat([-7.0, 3.0], [30, 70])

# Each changes the model from that of the one before it.
CHANGES = {
    "n_estimators": 6,
    "learning_rate": 0.3,
    "min_samples_leaf": 5,
    "max_leaf_nodes": 12,
    "grow_policy": "depthwise",
    "max_depth": 3,
    "max_bins": 16,
    "l1_regularization": 0.5,
    "l2_regularization": 5.0,
    "max_delta_step": 0.2,
    "max_features": 0.7,
    "max_features_per_tree": 0.7,
    "random_state": 1,
    "subsample": 0.6,
    "sampling": "goss",
    "interaction_cst": "no_interactions",
    "n_members": 2,
    "validation_fraction": 0.3,
    "min_split_gain": 3.0,
    "min_child_weight": 150.0,
}


@each_task
def test_each_parameter_changes_each_losses_model(task):
    settings = {"early_stopping": False, "multi_strategy": "one_output_per_tree"}
    before = raw(fitted(task, **settings))
    for name, value in CHANGES.items():
        settings[name] = value
        model = fitted(task, **settings)
        assert not np.array_equal(before, before := raw(model)), name
        assert model.settings_.get(name, value) == value
        if name == "min_split_gain":  # which may have left no split to forbid
            del settings[name]
            before = raw(fitted(task, **settings))


def test_explicit_settings_give_the_drop_ins_model():
    model = fitted("squared", n_estimators=30, learning_rate=0.1, early_stopping=False, n_members=1)
    assert model.n_iter_ == 30
    assert_array_equal(raw(model), raw(HistGradientBoostingRegressor(max_iter=30).fit(X, y)))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [-7, 3]),
        ({"l2_regularization": 60}, [-420 / 120, 420 / 200]),
        ({"l1_regularization": 120}, [-300 / 60, 300 / 140]),
        ({"max_delta_step": 4}, [-4, 3]),
        ({"min_child_weight": 59.9}, [-7, 3]),
        ({"min_child_weight": 60.1}, [0, 0]),
        ({"min_split_gain": 4199}, [-7, 3]),
        ({"min_split_gain": 4201}, [0, 0]),
        ({"min_samples_leaf": 31}, [0, 0]),
    ],
)
@pytest.mark.parametrize("task", ["squared", "callable"])
def test_penalties_are_in_the_users_units(task, settings, expected):
    model = make(task, n_estimators=1, learning_rate=1, **settings).fit(*STEP, np.full(100, 2))
    assert_allclose(model.predict([[0], [1]]), expected, atol=1e-6)


def test_many_bins_tell_many_values_apart():
    x = np.arange(1000.0)[:, None]
    settings = {"n_estimators": 1, "learning_rate": 1, "min_samples_leaf": 1}
    errors = [
        np.abs(
            make("squared", max_bins=bins, **settings).fit(x, x == 502).predict(x) - (x == 502).T
        )
        for bins in (255, 65_535)
    ]
    assert errors[0].max() > 0.5
    assert errors[1].max() < 1e-6


def test_depthwise_trees_are_level():
    model = fitted("squared", grow_policy="depthwise", max_leaf_nodes=4, max_depth=None)
    assert_allclose(raw(model), raw(fitted("squared", max_depth=2)))


@pytest.mark.parametrize("sampling", ["uniform", "goss", "mvs"])
@pytest.mark.parametrize("task", ["squared", "classes", "quantiles", "ranking"])
def test_sampling_costs_little(task, sampling):
    scores = [
        fitted(task, 3000, n_estimators=20, sampling=sampling, subsample=share).score(
            **data(task, 3000, seed=1)
        )
        for share in (1.0, 0.4)
    ]
    assert scores[0] != scores[1] > scores[0] - 0.03


@each_task
@pytest.mark.parametrize(
    "settings", [{}, {"subsample": 0.5, "n_members": 2, "multi_strategy": "multi_output_tree"}]
)
def test_monotone_constraints_hold(task, settings):
    model = make(task, monotonic_cst=[0, 1, 0, 0, 0], learning_rate=0.4, **settings)
    if task == "classes":
        with pytest.raises(ValueError, match="multiclass"):
            model.fit(**data(task))
        return
    grid = np.repeat(X[:20], 30, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 30), 20)
    steps = np.diff(raw(model.fit(**data(task)), grid).reshape(20, 30, -1), axis=1)
    assert steps.min() >= -1e-12
    assert steps.max() > 0


def test_class_weights_are_sample_weights_in_validation_rows_too():
    X, y = data("binary").values()
    weights, parts = np.where(y, 5, 1), {"X_val": X[:200], "y_val": y[:200]}
    by_class = make("binary", class_weight={True: 5}).fit(X, y, **parts)
    by_row = make("binary").fit(X, y, weights, sample_weight_val=weights[:200], **parts)
    assert_array_equal(by_class.validation_score_, by_row.validation_score_)


@pytest.mark.parametrize("task", ["squared", "huber", "tweedie", "labels", "ranking"])
@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("sampling", ["uniform", "goss", "mvs"])
def test_any_number_of_threads_gives_the_same_bytes(task, sampling):
    settings = {"n_members": 2, "early_stopping": True, "subsample": 0.6, "max_features": 0.6}
    one, three = (
        fitted(task, 20_000, n_estimators=3, sampling=sampling, n_jobs=n, **settings)
        for n in (1, 3)
    )
    assert_array_equal(raw(one), raw(three))
    assert_array_equal(one.validation_score_, three.validation_score_)


def test_other_libraries_names_are_answered_with_ours():
    with pytest.raises(TypeError, match=r"'num_leaves', use max_leaf_nodes; .* use l2_reg"):
        BoostedTreesRegressor(num_leaves=3, reg_lambda=1)
    with pytest.raises(ValueError, match="use n_iter_no_change"):
        BoostedTreesRegressor().set_params(early_stopping_rounds=3)
    with pytest.raises(ValueError, match="X_val and y_val"):
        BoostedTreesRegressor().fit(X, y, eval_set=[(X, y)])


@pytest.mark.parametrize("task", ["squared", "binary", "ranking"])
def test_no_name_of_ours_is_taken_for_theirs(task):
    assert not make(task).get_params().keys() & OUR_NAMES.keys()
