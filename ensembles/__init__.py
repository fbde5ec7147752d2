"""Fast, reproducible tree ensembles for scikit-learn."""

from ensembles.estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from ensembles.estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from ensembles.estimators.hist_gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from ensembles.estimators.random_forest import RandomForestClassifier, RandomForestRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
__version__ = "0.1.0.dev0"
