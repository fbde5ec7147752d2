"""Sparse input gives the model and the predictions of the same matrix in dense form."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

from ensembles import DecisionTreeClassifier, RandomForestClassifier
from estimators.catalog import ESTIMATORS, FORESTS, TREES, each, output

random = np.random.default_rng(0)
DENSE = random.normal(size=(900, 24)).round(3)
DENSE[:, ::3] = DENSE[:, ::3].round()
DENSE[random.random(DENSE.shape) < 0.01] = np.nan
DENSE[random.random(DENSE.shape) > np.geomspace(0.002, 1.5, 24)] = 0
SIGNAL = np.nan_to_num(DENSE, nan=1) @ np.geomspace(9, 0.1, 24) + random.normal(0, 0.1, 900)
WEIGHTS = random.integers(4, size=900) / 3


def untidy():
    """Unsorted 64-bit indices, stored zeros, and each entry as two halves."""
    rows, columns = np.nonzero((DENSE != 0) | (random.random(DENSE.shape) < 0.05))
    order = np.lexsort((random.random(2 * len(rows)), np.tile(rows, 2)))
    starts = 2 * np.searchsorted(rows, np.arange(901))
    data, indices = np.tile(DENSE[rows, columns] / 2, 2)[order], np.tile(columns, 2)[order]
    return sparse.csr_array((data, indices, starts), DENSE.shape)


@each([*TREES, *FORESTS])
@pytest.mark.parametrize("variant", range(3))
def test_sparse_equals_dense(model, variant):
    y = np.digitize(SIGNAL, [0, 1][: 1 + variant]) if is_classifier(model) else np.exp(SIGNAL / 9)
    criteria = ["gini", "gini", "entropy"] if is_classifier(model) else []
    criterion = (criteria or ["squared_error", "poisson", "absolute_error"])[variant]
    model.set_params(criterion=criterion, min_samples_leaf=1 + 3 * variant)
    weights = WEIGHTS if variant else None
    expected = output(clone(model).fit(DENSE, y, weights), DENSE)
    matrix = [sparse.csr_matrix(DENSE), sparse.csc_array(DENSE), untidy()][variant]
    before = matrix.copy()
    assert_array_equal(output(model.fit(matrix, y, weights), DENSE), expected)
    assert_array_equal(output(model, matrix), expected)
    assert_array_equal(output(model, matrix[5:7].tocoo()), expected[5:7])
    assert_array_equal(model.apply(matrix.copy().tolil()), model.apply(DENSE))
    assert_array_equal(matrix.indices, before.indices)
    assert_array_equal(matrix.data, before.data)


def test_sparse_input_is_never_filled_in():
    size = 30_000
    X = sparse.eye_array(size, format="csr")
    model = RandomForestClassifier(2, max_depth=3, oob_score=False, random_state=0)
    tracemalloc.start()
    try:
        model.fit(X, np.arange(size) % 2).predict(X)
        assert tracemalloc.get_traced_memory()[1] < size * size / 20
    finally:
        tracemalloc.stop()


def test_sparse_input_that_is_refused():
    X, y = sparse.csr_array(DENSE), SIGNAL > 0
    with pytest.raises(NotImplementedError, match="Categorical"):
        DecisionTreeClassifier(categorical_features=[0]).fit(X, y)
    with pytest.raises(NotImplementedError, match="Categorical"):
        DecisionTreeClassifier(categorical_features=[0]).fit(DENSE, y).predict(X)
    with pytest.raises(ValueError, match="Complex"):
        DecisionTreeClassifier().fit(X * 1j, y)
    X.indices[0] = 99
    with pytest.raises(ValueError, match="ind"):
        DecisionTreeClassifier().fit(X, y)


@each([model for model in ESTIMATORS if model not in [*TREES, *FORESTS]])
def test_untidy_sparse_input_equals_dense_for_the_other_estimators(model):
    expected = output(clone(model).fit(DENSE, SIGNAL > 0), DENSE)
    assert_array_equal(output(model.fit(untidy(), SIGNAL > 0), untidy()), expected)


def test_wild_weights_give_the_same_tree_in_either_form():
    y = np.digitize(SIGNAL, [0, 1])
    weights = np.random.default_rng(1).lognormal(0, 20, 900)
    dense, listed = (
        DecisionTreeClassifier(random_state=0).fit(X, y, weights).tree_
        for X in (DENSE, sparse.csr_array(DENSE))
    )
    assert_array_equal(dense.threshold, listed.threshold)
