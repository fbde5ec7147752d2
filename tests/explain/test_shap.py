import math
from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import ensembles
from ensembles.model import shapley
from ensembles.model.origins import Origins
from estimators.catalog import ESTIMATORS, each, mixed_table, numbers, output, variant

each_sum = each([m for m in ESTIMATORS if not isinstance(m, ensembles.AdaBoostRegressor)])


def explained_output(model, X):
    for method in ("decision_function", "predict_raw"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    return output(model, X)


def assert_adds_up(model, X, atol=1e-11):
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    expected = explained_output(model, X)
    assert total.shape == expected.shape
    np.testing.assert_allclose(total, expected, rtol=0, atol=atol)


def weight_and_mean(tree, schema, row, known, node):
    """A node's training weight, and its expected value when only `known` features are."""
    if node < 0:
        return float(tree.weight[~node]), tree.leaf_values[~node]
    (left_weight, left), (right_weight, right) = (
        weight_and_mean(tree, schema, row, known, int(side[node]))
        for side in (tree.left, tree.right)
    )
    feature, weight = tree.feature[node], left_weight + right_weight
    if feature not in known:
        return weight, (left_weight * left + right_weight * right) / weight
    if schema.is_categorical[feature]:
        goes_left = (row[feature] in tree.levels_of(node)) != tree.missing_left[node]
    elif np.isnan(row[feature]):
        goes_left = tree.missing_left[node]
    else:
        goes_left = row[feature] <= tree.threshold[node]
    return weight, left if goes_left else right


def brute_force(tree_sum, row):
    """Shapley values by their definition, shaped (n_features, n_outputs)."""
    schema, n, n_outputs = tree_sum.schema, len(row), len(tree_sum.baseline)
    worth = {s: np.zeros(n_outputs) for k in range(n + 1) for s in combinations(range(n), k)}
    for number in range(len(tree_sum.trees)):
        tree = tree_sum.trees.select(number, number + 1, schema.is_categorical)
        outputs = [number % n_outputs] if tree.value.shape[1] == 1 else slice(None)
        for known, total in worth.items():
            total[outputs] += weight_and_mean(tree, schema, row, known, -(not len(tree.left)))[1]
    values = np.zeros((n, n_outputs))
    for known, total in worth.items():
        for feature in set(range(n)) - set(known):
            gain = worth[tuple(sorted((*known, feature)))] - total
            values[feature] += gain / (n * math.comb(n - 1, len(known)))
    return values * tree_sum.scale


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        ensembles.DecisionTreeRegressor(max_leaf_nodes=40),
        ensembles.RandomForestClassifier(2, max_leaf_nodes=25),
        ensembles.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=8),
        ensembles.AdaBoostClassifier(ensembles.DecisionTreeClassifier(max_depth=3), n_estimators=3),
    ],
    indirect=True,
    ids=lambda model: type(model).__name__,
)
def test_values_are_shapley_values(model, n_classes):
    X, signal = mixed_table(150, n_levels=40, seed=n_classes)
    X = X.drop(columns=["twin", "flag"])
    y = np.digitize(signal, [0, 0.8][: n_classes - 1]) if is_classifier(model) else signal
    model.set_params(random_state=0).fit(X, y, np.random.default_rng(0).uniform(0.5, 3, len(y)))
    rows = X[:4].assign(shop=["unseen", None, "shop 1", "shop 2"], smooth=[0, np.inf, np.nan, 1])
    encoded = np.column_stack(model._encode(rows).columns).astype(float)
    expected = np.array([brute_force(model._tree_sum(), row) for row in encoded])
    np.testing.assert_allclose(
        model.shap_values(rows).reshape(expected.shape), expected, atol=1e-12
    )


@each_sum
@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.7]])
def test_a_row_adds_up_to_its_output(model, cuts):
    X, signal = mixed_table(300)
    model.fit(X, np.digitize(signal, cuts))
    assert_adds_up(model, mixed_table(130, n_levels=15, seed=1)[0])


@each_sum
def test_an_unfitted_model_says_so(model):
    assert not hasattr(model, "expected_value_")
    with pytest.raises(NotFittedError):
        model.shap_values(np.zeros((1, 4)))


def test_values_do_not_depend_on_threads_or_on_other_rows(eight_cores):
    X, y = mixed_table(300, n_levels=60)
    model = ensembles.RandomForestRegressor(5, random_state=0, n_jobs=1).fit(X, y)
    values = model.shap_values(X)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).shap_values(X), values)
    np.testing.assert_array_equal(model.shap_values(X[7:8]), values[7:8])


def test_sparse_rows_get_the_values_of_dense_ones():
    X, y = numbers(200)
    X[X < 0] = 0
    model = ensembles.ExtraTreesClassifier(3, random_state=0).fit(csr_array(X), y)
    np.testing.assert_array_equal(model.shap_values(csr_array(X)), model.shap_values(X))


def test_deep_trees_stay_accurate(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.eye(300)
    rare = rng.random((500, 150)) < 0.02
    forest = ensembles.RandomForestClassifier(3, random_state=0).fit(rare, rng.random(500) < 0.5)
    assert_adds_up(forest, rare[:50], atol=1e-13)

    chain = ensembles.DecisionTreeRegressor(random_state=0).fit(X, rng.normal(size=300))
    assert chain.get_depth() == 299
    rows = np.vstack([X[:3], np.zeros(300), np.ones(300)])
    assert_adds_up(chain, rows, atol=1e-12)
    values, exact_rule = chain.shap_values(rows), shapley.quadrature(300**2 // 80)
    assert len(exact_rule) >= 299
    monkeypatch.setattr(shapley, "quadrature", lambda _: exact_rule)
    np.testing.assert_allclose(values, deepcopy(chain).shap_values(rows), rtol=0, atol=1e-12)


def test_several_outputs_get_a_last_axis():
    X, y = numbers(200)
    targets = np.column_stack([y, np.digitize(X[:, 3], [-1, 1])])
    assert_adds_up(ensembles.RandomForestRegressor(3, random_state=0).fit(X, targets), X)
    model = ensembles.RandomForestClassifier(3, random_state=0).fit(X, targets)
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(total, np.hstack(model.predict_proba(X)), atol=1e-12)


@each_sum
def test_a_model_without_splits_credits_nothing(model):
    model.fit(np.zeros((40, 2)), np.arange(40) % 4 == 0)
    assert not model.shap_values(np.ones((3, 2))).any()
    assert_adds_up(model, np.ones((3, 2)))


@pytest.mark.parametrize("init", ["zero", DummyRegressor(strategy="median")])
def test_a_constant_init_is_part_of_the_expected_value(init):
    X, y = numbers(200)
    assert_adds_up(ensembles.GradientBoostingRegressor(n_estimators=3, init=init).fit(X, y + 5), X)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ensembles.AdaBoostRegressor(), "weighted median"),
        (ensembles.BaggingRegressor(LinearRegression()), "LinearRegression"),
        (ensembles.GradientBoostingRegressor(init=LinearRegression()), "constant init"),
    ],
)
def test_what_is_no_sum_of_trees_is_refused_before_reading_x(model, reason):
    model = variant(model, n_estimators=2).fit(*numbers(100))
    assert not hasattr(model, "expected_value_")
    with pytest.raises(ValueError, match=reason):
        model.shap_values(None)


def test_a_derived_feature_is_shared_among_its_columns():
    origins = Origins(("a", "b"), (("a - b", (0, 1)), ("mean by b", (1,))))
    assert origins.by_column(np.array([[1.0, 2, 4, 8]]), axis=1).tolist() == [[3, 12]]
