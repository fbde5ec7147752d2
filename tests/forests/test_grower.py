"""The CART kernels against a brute-force search in NumPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from ensembles import DecisionTreeClassifier, DecisionTreeRegressor
from ensembles._kernels.criteria import Criterion
from ensembles._kernels.distinct import distinct
from ensembles._kernels.team import Team
from ensembles.bagging.bootstrap import Sampling
from ensembles.bagging.cart import CartGrower, CartSettings
from ensembles.data import Schema
from ensembles.data.ranks import RankedTable
from ensembles.model.averaged import AveragedModel

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]


def error(criterion, y, weights):
    """Weight times impurity, averaged over the outputs."""
    total = 0
    for column in y.T:
        if criterion in ("gini", "entropy"):
            shares = np.bincount(column.astype(int), weights) / weights.sum()
            shares = shares[shares > 0]
            each = 1 - shares if criterion == "gini" else -np.log2(shares)
            total += weights.sum() * (shares @ each)
        elif criterion == "absolute_error":
            order = np.argsort(column)
            middle = order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
            total += weights @ np.abs(column - column[middle])
        else:
            mean = weights @ column / weights.sum()
            each = (
                column * np.log(column / mean) if criterion == "poisson" else (column - mean) ** 2
            )
            total += weights @ each
    return total / y.shape[1]


def gain(criterion, y, weights, goes_left):
    sides = [error(criterion, y[side], weights[side]) for side in (goes_left, ~goes_left)]
    return error(criterion, y, weights) - sum(sides)


def best_gain(criterion, X, y, weights, min_rows):
    gains = [-np.inf]
    for column in X.T:
        is_missing = np.isnan(column)
        for value in np.unique(column[~is_missing]):
            for left in [column <= value, (column <= value) | is_missing][: 1 + is_missing.any()]:
                if min_rows <= left.sum() <= len(left) - min_rows:
                    gains.append(gain(criterion, y, weights, left))
    return max(gains)


def problem(random, criterion, n_rows, n_outputs=1, n_classes=2):
    X = random.standard_normal((n_rows, 4))
    signal = X @ random.standard_normal((4, n_outputs))
    signal += 2 * random.standard_normal(signal.shape)
    X[:, 1] = X[:, 1].round()
    X[:, 2] *= random.random(n_rows) < 0.05
    X[random.random(X.shape) < [0, 0.1, 0.005, 0.2]] = np.nan
    if criterion in ("gini", "entropy"):
        return X, np.digitize(signal, np.linspace(-2, 2, n_classes + 1)[1:-1])
    return X, np.exp(signal / 4)


def tree_for(criterion, **parameters):
    kind = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **parameters)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("n_rows", "n_outputs", "n_classes", "min_rows"),
    [(12, 1, 2, 1), (60, 1, 4, 3), (90, 2, 3, 1), (350, 1, 2, 1), (350, 1, 3, 40)],
)
def test_every_split_is_the_best(criterion, n_rows, n_outputs, n_classes, min_rows):
    random = np.random.default_rng(n_rows + min_rows)
    X, y = problem(random, criterion, n_rows, n_outputs, n_classes)
    weights = random.exponential(size=n_rows)
    model = tree_for(criterion, max_depth=2, min_samples_leaf=min_rows).fit(X, y, weights)
    tree, passes = model.tree_, model.decision_path(X).toarray().astype(bool).T
    for node, rows in enumerate(passes):
        expected = error(criterion, y[rows], weights[rows]) / weights[rows].sum()
        assert tree.impurity[node] == pytest.approx(expected, abs=1e-9)
        assert tree.n_node_samples[node] == rows.sum() >= min_rows
        if tree.children_left[node] >= 0:
            found = gain(criterion, y[rows], weights[rows], passes[tree.children_left[node]][rows])
            best = best_gain(criterion, X[rows], y[rows], weights[rows], min_rows)
            assert found == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_refining_cells_finds_the_exact_cut(seed):
    random = np.random.default_rng(seed)
    n_rows, min_rows = int(10 ** random.uniform(2.5, 4.3)), [1, 1, 100][seed % 3]
    x = random.standard_normal(n_rows)
    y = [random.standard_cauchy(n_rows), x / 9 + random.random(n_rows) > 0.5][seed % 2]
    weights = random.exponential(size=n_rows) ** (seed % 4)
    model = DecisionTreeRegressor(max_depth=1, min_samples_leaf=min_rows)
    model.fit(x[:, None], y, weights)

    order = np.argsort(x)
    left = np.cumsum(weights[order])[:-1]
    excess = np.cumsum((weights * (y - np.average(y, weights=weights)))[order])[:-1]
    scores = (excess**2 / left / (weights.sum() - left))[min_rows - 1 : n_rows - min_rows]
    assert model.tree_.n_node_samples[1] == scores.argmax() + min_rows


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("seed", range(3))
def test_a_categorical_split_is_the_best_subset(criterion, seed):
    random = np.random.default_rng(seed)
    _, y = problem(random, criterion, 80)
    codes, weights = random.integers(7, size=80), random.exponential(size=80)
    X = np.where(codes == seed * 4, np.nan, codes)[:, None]
    model = tree_for(criterion, max_depth=1, categorical_features=[0]).fit(X, y, weights)
    subsets = (subset for size in (1, 2, 3) for subset in combinations(range(7), size))
    best = max(gain(criterion, y, weights, np.isin(codes, subset)) for subset in subsets)
    assert gain(criterion, y, weights, model.apply(X) == 1) == pytest.approx(best)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_training_rows_reach_the_leaves_that_counted_them(criterion, splitter, n_outputs):
    random = np.random.default_rng(0)
    X, y = problem(random, criterion, 600, n_outputs, 3)
    X = np.column_stack([X, random.integers(50, size=600), random.choice([1, 2, np.nan], 600)])
    X[:9, 0] = np.inf, -np.inf, 0.0, -0.0, 5e-324, 1e308, -1e308, 1.0, np.nextafter(1, 2)
    model = tree_for(criterion, splitter=splitter, categorical_features=[4, 5]).fit(X, y)
    tree = model.tree_
    np.testing.assert_array_equal(model.decision_path(X).sum(axis=0).A1, tree.n_node_samples)
    np.testing.assert_allclose(model.predict(X).reshape(y.shape), y)
    falls = tree.compute_feature_importances(normalize=False).sum()
    assert falls == pytest.approx(error(criterion, y, np.ones(600)) / 600)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_ranks_follow_the_values(as_sparse):
    random = np.random.default_rng(0)
    X, _ = problem(random, "gini", 1001)
    X = np.column_stack([X, np.zeros(1001), np.full(1001, np.nan), random.integers(-5, 256, 1001)])
    rows = np.flatnonzero(random.random(1001) < 0.9)
    schema, table = Schema.fit(sparse.csr_array(X) if as_sparse else X)
    ranked = RankedTable.of(Team(), table, schema.is_categorical, rows)
    for feature, column in enumerate(X[rows].T):
        values, dense, entries = (
            slice(*start[feature : feature + 2])
            for start in (ranked.value_start, ranked.dense_start, ranked.entry_start)
        )
        assert (np.diff(ranked.values[values]) > 0).all()
        value_of = np.append(ranked.values[values], np.nan)
        if size := len(ranked.dense[dense]) // len(rows):
            ranks = ranked.dense[dense].view(f"u{size}")[: len(rows)]
            np.testing.assert_array_equal(value_of[ranks], column)
        if not size or ranked.zero_rank[feature] >= 0:
            ranks = np.full(len(rows), ranked.zero_rank[feature])
            ranks[ranked.entry_rows[entries]] = ranked.entry_ranks[entries]
            np.testing.assert_array_equal(value_of[ranks], column)


def test_a_grower_is_reused_with_new_targets_weights_and_features():
    random = np.random.default_rng(0)
    X, _ = problem(random, "gini", 500)
    X = np.column_stack([X, random.integers(40, size=500)])
    schema, table = Schema.fit(X, [4])
    ranked = RankedTable.of(Team(), table, schema.is_categorical)
    settings = CartSettings(Criterion.SQUARED_ERROR, 1, 1, np.zeros(5, np.int8), 5, max_depth=6)
    grower, leaves = CartGrower(ranked, settings), np.empty(500, np.int32)
    for seed in range(6):
        y, counts = random.standard_normal(500), random.poisson(1, 500) + seed % 2
        arguments = {"seed": seed, "features": random.permutation(5)[:3]}
        tree = grower.grow(y, counts, leaves=leaves, **arguments)
        assert set(tree.feature) <= set(arguments["features"])
        predicted = AveragedModel(schema, tree, (1,)).predict(table, 1)
        np.testing.assert_array_equal(tree.value[leaves], predicted)
        fresh = CartGrower(ranked, settings).grow(y, counts, **arguments)
        np.testing.assert_array_equal(fresh.threshold, tree.threshold)


def test_a_bootstrap_sample_holds_63_percent_of_the_rows():
    sampling = Sampling(100_000, None, None, 100_000)
    counts = sampling.member_weights(7)
    np.testing.assert_array_equal(counts, np.bincount(sampling.rows(7), minlength=100_000))
    assert np.mean(counts > 0) == pytest.approx(0.632, abs=0.005)


def test_rows_are_drawn_in_proportion_to_their_weights():
    sampling = Sampling(6, np.array([0, 2, 3, 4, 5]), np.array([1, 2, 3, 1, 3]) * 1e-8, 100_000)
    shares = np.bincount(sampling.rows(0)) / 100_000
    np.testing.assert_allclose(shares, [0.1, 0, 0.2, 0.3, 0.1, 0.3], atol=0.005)


@pytest.mark.parametrize("seed", range(12))
def test_a_glance_rules_out_no_winner(seed):
    """With few values a forest's search is exact, but only it glances at small nodes."""
    random = np.random.default_rng(seed)
    n_features, has_classes = [2, 5, 8, 19][seed % 4], seed % 3 == 0
    X = random.integers(random.choice([1, 2, 9, 250], n_features), size=(500, n_features)) * 1.0
    X[random.random(X.shape) < random.choice([0, 0, 0.1], n_features)] = np.nan
    y = random.integers(2, size=500) if has_classes else random.standard_t(2, 500).round(seed)
    schema, table = Schema.fit(X, [0] if seed % 2 else None)
    ranked = RankedTable.of(Team(), table, schema.is_categorical)
    criterion = Criterion.GINI if has_classes else Criterion.SQUARED_ERROR
    shared = criterion, 1, 1 + has_classes, np.zeros(n_features), n_features - seed % 2
    weights = random.poisson(1 + seed % 5, 500)
    exact, glanced = (
        CartGrower(ranked, CartSettings(*shared, is_exact=is_exact)).grow(y, weights, seed=seed)
        for is_exact in (True, False)
    )
    np.testing.assert_array_equal(glanced.feature, exact.feature)
    np.testing.assert_array_equal(glanced.threshold, exact.threshold)


@pytest.mark.parametrize("n_rows", [1, 7, 8, 200, 1_024, 1_025, 9_000])
@pytest.mark.parametrize("n_values", [1, 9, 25, 257, 10**6])
def test_distinct_values(n_rows, n_values):
    random = np.random.default_rng(0)
    special = np.array([np.nan, 0.0, -0.0, -np.nan, np.inf, -np.inf, 5e-324])
    picks = random.integers(n_values, size=n_rows)
    column = np.where(picks < len(special), special[picks % len(special)], picks / 3)
    values, places = distinct(column)
    expected_values, expected_places = np.unique(column, return_inverse=True)
    np.testing.assert_array_equal(values, expected_values)
    np.testing.assert_array_equal(places, expected_places)


def test_float_keys_are_the_values_rounded_up():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 12)) * [1, 1e-46, 1e-40, 1e30, 1e38, 1, 1, 1, 1, 1, 1, 1]
    X[:, 5], X[7, 6], X[9:, 7] = X[:, 5].round(), np.nan, 0
    schema, table = Schema.fit(X)
    floats = RankedTable.of(Team(), table, schema.is_categorical).floats
    assert floats.lane_of.tolist() == [0, 1, 2, 3, -1, 4, -1, -1, 5, 6, 7, 8]
    assert np.flatnonzero(~floats.is_rounded).tolist() == [4]
    keys, values = floats.keys[:, :9], X[:, floats.lane_of >= 0]
    assert (keys >= values).all()
    assert (np.nextafter(keys, np.float32(-np.inf)) < values).all()
