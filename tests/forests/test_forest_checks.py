"""scikit-learn's estimator checks, and its signatures."""

import inspect

import pytest
from sklearn import ensemble, tree
from sklearn.utils.estimator_checks import parametrize_with_checks

import ensembles

TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
FORESTS = [
    kind + task for kind in ("RandomForest", "ExtraTrees") for task in ("Classifier", "Regressor")
]


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    reason = "a bootstrap of weighted rows equals one of repeated rows only in distribution"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    [getattr(ensembles, name)() for name in TREES]
    + [getattr(ensembles, name)(n_estimators=5) for name in FORESTS],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_parameters_and_defaults_are_scikit_learns(name):
    theirs = inspect.signature(getattr(tree if name in TREES else ensemble, name)).parameters
    ours = inspect.signature(getattr(ensembles, name)).parameters
    for parameter in theirs.keys() - {"categorical_features"}:
        assert ours[parameter].default == theirs[parameter].default
        assert ours[parameter].kind == theirs[parameter].kind
