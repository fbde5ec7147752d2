"""Decision trees as users meet them, and against scikit-learn's."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn import tree as sklearn_tree
from sklearn.base import is_classifier

import ensembles
from ensembles import DecisionTreeClassifier, DecisionTreeRegressor
from estimators.catalog import FORESTS, TREES, each, output

random = np.random.default_rng(0)
X = random.normal(size=(700, 4)).astype(np.float32)
SIGNAL = X[:, 0] + np.sin(3 * X[:, 1]) + random.normal(0, 0.5, 700)
WEIGHTS = random.exponential(size=700)


def pair(criterion, **settings):
    """Our tree and scikit-learn's, and a target for them."""
    has_classes = criterion in ("gini", "entropy")
    name = "DecisionTreeClassifier" if has_classes else "DecisionTreeRegressor"
    n_classes = 2 if "monotonic_cst" in settings else 3
    y = np.digitize(SIGNAL, [0, 1][: n_classes - 1]) if has_classes else np.exp(SIGNAL / 2)
    kinds = getattr(ensembles, name), getattr(sklearn_tree, name)
    return *(kind(criterion=criterion, random_state=0, **settings) for kind in kinds), y


@each([*TREES, *FORESTS])
def test_parameters_and_defaults_are_scikit_learns(model):
    name = type(model).__name__
    theirs = inspect.signature(getattr(ensemble, name, None) or getattr(sklearn_tree, name))
    ours = inspect.signature(type(model)).parameters
    for parameter in theirs.parameters.keys() - {"categorical_features"}:
        assert ours[parameter].default == theirs.parameters[parameter].default
        assert ours[parameter].kind == theirs.parameters[parameter].kind


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 150, "min_samples_leaf": 5},
        {"min_weight_fraction_leaf": 0.06},
        {"min_impurity_decrease": 0.01},
        {"ccp_alpha": 0.01},
        {"min_samples_leaf": 60, "monotonic_cst": [1, 0, -1, 0]},
    ],
    ids=str,
)
def test_without_ties_the_tree_is_scikit_learns(criterion, settings):
    ours, theirs, y = pair(criterion, **settings)
    trees = [model.fit(X, y, WEIGHTS).tree_ for model in (ours, theirs)]
    for name in ["children_left", "children_right", "feature", "n_node_samples", "max_depth"]:
        assert_array_equal(*(getattr(tree, name) for tree in trees))
    for name in ["threshold", "value", "impurity", "weighted_n_node_samples"]:
        assert_allclose(*(getattr(tree, name) for tree in trees), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    assert_allclose(ours.tree_.predict(X), theirs.tree_.predict(X), atol=1e-9)


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_best_first_growth_is_scikit_learns(criterion, n_outputs):
    ours, theirs, y = pair(criterion, max_leaf_nodes=12, min_samples_leaf=10)
    y = y if n_outputs == 1 else np.column_stack([y, X[:, 2] > 0])
    assert_allclose(*(model.fit(X, y, WEIGHTS).predict(X) for model in (ours, theirs)))
    assert ours.get_n_leaves() == 12


def test_the_pruning_path_is_scikit_learns():
    ours, theirs, y = pair("squared_error", min_samples_leaf=8)
    path, expected = (model.cost_complexity_pruning_path(X, y) for model in (ours, theirs))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas)
    assert_allclose(path.impurities, expected.impurities)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        errors = ours.set_params(ccp_alpha=alpha).fit(X, y).predict(X) - y
        assert np.mean(errors**2) == pytest.approx(impurity)


def test_a_stump_on_three_targets():
    stump = DecisionTreeRegressor(max_depth=1).fit([[0], [1], [2]], [192, 144, 91])
    root, *leaves = stump.tree_.value.ravel()
    assert_allclose([root, *(leaves - root)], [142.33, 25.67, -51.33], atol=0.005)


def test_a_split_without_gain_is_made_for_those_below_it():
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert DecisionTreeClassifier().fit(corners, [0, 1, 1, 0]).score(corners, [0, 1, 1, 0]) == 1


def test_one_wild_target_costs_the_other_rows_nothing():
    y = np.append(1e9, SIGNAL[1:])
    ours, theirs, _ = pair("squared_error", max_depth=12)
    errors = [np.std((model.fit(X, y).predict(X) - y)[1:]) for model in (ours, theirs)]
    assert errors[0] <= 1.01 * errors[1]


@each([*TREES, *FORESTS])
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("sign", [-1, 1])
def test_monotone_constraints_hold(model, has_gaps, sign):
    table = np.where(has_gaps & (WEIGHTS[:, None] > [2, 9, 1.5, 9]), np.nan, X[:, [1, 0, 2, 3]])
    y = SIGNAL > 0 if is_classifier(model) else np.exp(SIGNAL / 2)
    criteria = ["gini", "entropy"] if is_classifier(model) else ["poisson", "absolute_error"]
    grid = np.repeat(table[:20], 50, axis=0)
    grid[:, 0] = np.tile(np.linspace(-3, 3, 50), 20)
    for criterion in {model.criterion, *criteria}:
        model.set_params(criterion=criterion, monotonic_cst=[sign, 0, 0, 0]).fit(table, y)
        steps = sign * np.diff(output(model, grid).reshape(20, 50, -1)[..., -1])
        assert steps.min() >= -1e-15
        assert steps.max() > 0


def test_outputs_with_labels_of_different_kinds():
    y = pd.DataFrame({"word": np.where(X[:, 0] > 0, "up", "down"), "size": (X[:, 1] > 0) * 7})
    model = DecisionTreeClassifier().fit(X, y)
    assert model.predict(X).tolist() == y.to_numpy().tolist()
    assert [shares.shape for shares in model.predict_proba(X)] == [(700, 2), (700, 2)]


def test_a_categorical_split_names_its_levels():
    frame = pd.DataFrame({"colour": ["red", "green", "blue", "grey"] * 5})
    tree = DecisionTreeRegressor(max_depth=1).fit(frame, [1, 5, 1, 6] * 5).tree_
    assert tree.left_levels(0) == ["blue", "red"]
    assert np.isnan(tree.threshold[0])
    with pytest.raises(ValueError, match="read-only"):
        tree.value[0] = 0


def test_a_tree_thousands_of_levels_deep():
    x = np.arange(3000.0)[:, None]
    model = DecisionTreeClassifier().fit(x, np.arange(3000) % 2)
    assert model.get_depth() == 2999
    assert_array_equal(model.predict(x), np.arange(3000) % 2)


@pytest.mark.parametrize(
    ("settings", "y", "weights", "cause"),
    [
        ({"criterion": "poisson"}, -SIGNAL, None, "negative"),
        ({"criterion": "poisson"}, 0 * SIGNAL, None, "Sum of y"),
        ({}, SIGNAL * 1e200, None, "y reaches"),
        ({}, SIGNAL, WEIGHTS * 1e305, "sample_weight adds up"),
        ({"monotonic_cst": [1, 0, 0, 0]}, X[:, :2], None, "multiple outputs"),
    ],
)
def test_what_cannot_be_fitted_is_named(settings, y, weights, cause):
    with pytest.raises(ValueError, match=cause):
        DecisionTreeRegressor(**settings).fit(X, y, weights)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_the_order_of_growth_and_the_scale_of_weights_change_nothing(splitter):
    model = DecisionTreeClassifier(splitter=splitter, max_features=2, random_state=0)
    y, weights = np.digitize(SIGNAL, [0, 1]), np.ceil(WEIGHTS)
    expected = model.fit(X, y, weights).tree_.threshold
    model.set_params(max_leaf_nodes=700).fit(X, y, weights / 3)
    assert_array_equal(model.tree_.threshold, expected)
