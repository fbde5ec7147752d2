"""Scouts rule features out, and must leave every tree as the plain search grows it."""

from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ensembles import DecisionTreeRegressor
from ensembles._kernels.criteria import Criterion
from ensembles.bagging.cart import CartGrower
from ensembles.data import Schema
from ensembles.estimators.cart_fit import cart_settings, rank
from ensembles.threads import thread_team


def table(rng, n_rows):
    """Features of every width, with gaps, copies, and some that are nearly all zero."""
    sizes = rng.choice([1, 2, 3, 10, 255, 256, 257, 5_000], rng.integers(3, 30))
    X = rng.integers(sizes, size=(n_rows, len(sizes))).astype(float)
    X[(rng.random(X.shape) < 0.2) & (rng.random(len(sizes)) < 0.3)] = np.nan
    is_entry = rng.random((n_rows, rng.integers(9))) < 0.05
    entries = X[:, rng.integers(len(sizes), size=is_entry.shape[1])] - 1
    return np.column_stack([X, X[:, :2], np.where(is_entry, entries, 0)])


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("seed", range(40))
def test_the_same_tree(seed):
    rng = np.random.default_rng(seed)
    X = table(rng, n_rows := rng.choice([300, 4_000]))
    schema, columns = Schema.fit(X, [1] if seed % 5 == 0 else None)
    y = np.isnan(X[:, 1]) + np.nan_to_num(X[:, 0]) % 2 + rng.integers(3, size=n_rows)
    y += np.isnan(X[:, -1]) + 2 * (X[:, -1] > 0) + 2 * (X[:, -2] < 0)
    weights = [None, rng.integers(3, size=n_rows), rng.random(n_rows) ** 40][seed % 3]
    tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=rng.choice([1, 1, 1, 30]))
    if seed % 7 == 0:
        tree.monotonic_cst = [0, 0, 1] + [0] * (X.shape[1] - 3)
    settings = cart_settings(tree, schema, n_rows, (1,))
    if seed % 4 == 1:
        y, n_classes = y % (2 + seed % 3), 2 + seed % 3
        settings = replace(settings, criterion=Criterion.GINI, n_values=n_classes)
    ranked = rank(columns, schema, None, 1)
    expected = CartGrower(ranked, settings).grow(y, weights, seed=seed)
    for n_threads in (1, 3):
        with thread_team(n_threads, work=n_threads) as team:
            grower = CartGrower(ranked, settings)
            grower.enlist(team)
            found = grower.grow(y, weights, seed=seed)
        for field in fields(found):
            assert_array_equal(getattr(found, field.name), getattr(expected, field.name))
