"""What holds for any estimator, parameters and table, however degenerate."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from estimators.catalog import output, variant
from estimators.random_problems import EXTREMES, NAMES, problem

pytestmark = pytest.mark.filterwarnings("ignore:When fitting Bagging", "ignore:The fit .* diverged")
# The only reasons for which one of these problems may be refused.
REFUSALS = re.compile("no better than chance|leaves none of the|only one group")


def check_values(case, fitted, rows):
    model, predicted = fitted, output(fitted, rows)
    assert np.isfinite(predicted).all()
    if is_classifier(model):
        assert predicted.min() >= 0
        assert_allclose(predicted.sum(axis=1), 1)
        chosen = np.searchsorted(model.classes_, model.predict(rows))
        assert_allclose(predicted[np.arange(len(rows)), chosen], predicted.max(axis=1))
    elif not re.search("Boosting|Boosted", type(model).__name__):
        assert case.y.min() * (1 - 1e-9) <= predicted.min()
        assert predicted.max() <= case.y.max() * (1 + 1e-9)
    importances = model.feature_importances_
    assert importances.min() >= 0
    assert importances.sum() == pytest.approx(float(importances.any()))


def check_ways_to_predict(fitted, rows):
    expected = output(fitted, rows)
    assert_array_equal(output(pickle.loads(pickle.dumps(fitted)), rows), expected)
    assert_array_equal(output(fitted, np.asfortranarray(rows)[::-1]), expected[::-1])
    for few in [slice(1), slice(-3, None), slice(-25, None)]:
        assert_array_equal(output(fitted, rows[few]), expected[few])
        assert_array_equal(output(fitted, rows[few].tolist()), expected[few])
    staged = "staged_predict_proba" if is_classifier(fitted) else "staged_predict"
    if hasattr(fitted, staged):
        *_, last = getattr(fitted, staged)(rows)
        assert_allclose(last, expected, atol=1e-9 * abs(expected).max())


def check_ways_to_fit(case, expected, rows):
    model, X, y, arguments = case.model, case.X, case.y, case.arguments
    assert_array_equal(output(variant(model, n_jobs=3).fit(X, y, **arguments), rows), expected)
    base = getattr(model, "estimator", None)
    has_levels = case.categorical or isinstance(getattr(base, "categorical_features", ""), list)
    if get_tags(model).input_tags.sparse and not has_levels:
        fitted = clone(model).fit(csr_array(X), y, **arguments)
        assert_array_equal(output(fitted, csr_array(rows)), expected)
    if arguments["sample_weight"] is not None:
        twice = {name: np.tile(value, 2) for name, value in arguments.items()}
        twice["sample_weight"][: len(y)] = 0
        fitted = clone(model).fit(np.vstack([X / 3, X]), np.append(y[::-1], y), **twice)
        assert_array_equal(output(fitted, rows), expected)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("seed", range(5 * len(NAMES)))
def test_a_random_problem(seed):
    case = problem(seed)
    try:
        fitted = clone(case.model).fit(case.X, case.y, **case.arguments)
    except ValueError as error:
        if REFUSALS.search(str(error)):
            return
        raise
    strangers = np.random.default_rng(seed).choice([*EXTREMES, np.nan], (30, case.X.shape[1]))
    rows = np.vstack([case.X[:300], strangers])
    check_values(case, fitted, rows)
    check_ways_to_predict(fitted, rows)
    check_ways_to_fit(case, output(fitted, rows), rows)
