"""Fast, reproducible tree ensembles for scikit-learn."""

from importlib import import_module
from types import ModuleType

from ensembles import export, inspection, plot
from ensembles.data.batches import Batches
from ensembles.distillation import distill
from ensembles.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from ensembles.estimators.bagging import BaggingClassifier, BaggingRegressor
from ensembles.estimators.boosted_ranker import BoostedTreesRanker
from ensembles.estimators.boosted_trees import (
    BoostedTreesClassifier,
    BoostedTreesRegressor,
)
from ensembles.estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from ensembles.estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from ensembles.estimators.gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from ensembles.estimators.hist_gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from ensembles.estimators.random_forest import RandomForestClassifier, RandomForestRegressor
from ensembles.estimators.saving import load

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "Batches",
    "BoostedTreesClassifier",
    "BoostedTreesRanker",
    "BoostedTreesRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "distill",
    "export",
    "inspection",
    "load",
    "plot",
]
__version__ = "0.1.0.dev0"


def __getattr__(name: str) -> ModuleType:
    if name == "dask":  # which needs an extra, and is slow to import
        return import_module("ensembles.dask")
    raise AttributeError(f"module 'ensembles' has no attribute {name!r}")
