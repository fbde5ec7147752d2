"""Past a limit, a fit is refused before it does the work."""

import numpy as np
import pytest
from scipy.sparse import coo_array

import ensembles.data.column
from ensembles.data import Schema
from ensembles.data.limits import MAX_CLASSES, MAX_FEATURES, MAX_ROWS
from estimators.catalog import each_classifier, each_estimator


@each_estimator
@pytest.mark.parametrize(
    ("shape", "cause"),
    [((MAX_ROWS + 1, 2), "1,073,741,825 rows"), ((2, MAX_FEATURES + 1), "16,777,217 features")],
)
def test_too_large_a_table(model, shape, cause):
    with pytest.raises(ValueError, match=f"{cause}, but at most"):
        model.fit(np.broadcast_to(0.0, shape), np.broadcast_to(0, shape[0]))


def test_a_sparse_matrix_is_refused_before_it_is_converted():
    with pytest.raises(ValueError, match="features, but at most"):
        Schema.fit(coo_array((2, 2**60)))


@each_classifier
def test_too_many_classes(model):
    y = np.arange(MAX_CLASSES + 1)
    with pytest.raises(ValueError, match=r"65,537 classes, but at most.*use a regressor"):
        model.fit(y[:, None], y)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(ensembles.data.column, "MAX_LEVELS", 2)
    with pytest.raises(ValueError, match="Column 1 of X has 3 levels, but at most 2"):
        Schema.fit([["a", "a"], ["b", "b"], ["a", "c"]])
