"""scikit-learn's checks of its conventions."""

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from estimators.catalog import ESTIMATORS, each_estimator

# By class name: the name of each check that must fail, and why.
EXPECTED_FAILURES = {
    "HistGradientBoostingClassifier": {
        f"check_sample_weight_equivalence_on_{form}_data": (
            "Gradients are float32, so a weight and a repeated row agree to 4e-7, not to 1e-7."
        )
        for form in ("dense", "sparse")
    },
    **{
        name: {
            f"check_sample_weight_equivalence_on_{form}_data": (
                "min_samples_leaf counts rows, whatever their weights."
            )
            for form in ("dense", "sparse")
        }
        for name in ("BoostedTreesClassifier", "BoostedTreesRegressor")
    },
    **{
        name: {
            f"check_sample_weight_equivalence_on_{form}_data": (
                "Bootstraps of weighted rows and of repeated rows agree only in distribution."
            )
            for form in ("dense", "sparse")
        }
        for name in (
            "RandomForestClassifier",
            "RandomForestRegressor",
            "BaggingClassifier",
            "BaggingRegressor",
            "AdaBoostRegressor",
        )
    },
}


@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model).__name__, {})
)
def test_conventions(estimator, check):
    check(estimator)


@each_estimator
def test_column_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)
