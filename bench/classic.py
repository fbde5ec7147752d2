"""Bagged trees, AdaBoost and classic gradient boosting, with each library's default settings.

scikit-learn's boosters take neither categories nor missing values, so both libraries get ordinal
codes and filled gaps. They also run on one thread, however many they are offered.
"""

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import ClassVar

import numpy as np

from bench.case import Rows
from bench.contender import OURS, Call, Contender, Family
from bench.generated import generate

# Small, since scikit-learn takes a second for every few thousand rows.
CASES = {
    "binary_20k_20": partial(generate, "binary", 20_000, 20),
    "regression_20k_20": partial(generate, "regression", 20_000, 20),
    "mixed_30k_20": partial(generate, "binary", 30_000, 20, mixed=True),
}
TABLES = (
    "adult",
    "bank_marketing",
    "bike_sharing",
    "california_housing",
    "credit_default",
    "magic_telescope",
    "protein_structure",
)


class _Ensemble(Contender):
    module: ClassVar[str]

    def __init__(self, kind: str, *arguments: object) -> None:
        super().__init__(*arguments)
        self.kind = kind

    def convert(self, rows: Rows) -> Rows:
        return replace(rows, X=self.convert_test(rows.X))

    def convert_test(self, X: np.ndarray) -> np.ndarray:
        return X if self.kind == "Bagging" else self.case.filled(X)

    def fit(self, rows: Rows, size: int) -> None:
        name = self.kind + ("Classifier" if self.case.is_classification else "Regressor")
        self.model = getattr(import_module(self.module), name)(n_estimators=size, random_state=0)
        if hasattr(self.model, "n_jobs"):
            self.model.n_jobs = self.threads
        self.model.fit(rows.X, rows.y, sample_weight=rows.weight)

    def calls(self) -> list[Call]:
        name = "predict_proba" if self.case.is_classification else "predict"
        return [Call(name, getattr(self.model, name))]

    def leaves_per_tree(self) -> float:
        trees = np.ravel(self.model.estimators_)
        return float(np.mean([tree.get_n_leaves() for tree in trees]))


class Ensembles(_Ensemble):
    distribution = module = "ensembles"


class ScikitLearn(_Ensemble):
    distribution, module = "scikit-learn", "sklearn.ensemble"


def _family(kind: str, size: int) -> Family:
    return Family(
        settings=f"{kind}, {size} members, default settings, categories as ordinal codes",
        size=size,
        reference="scikit-learn",
        contenders={OURS: partial(Ensembles, kind), "scikit-learn": partial(ScikitLearn, kind)},
        cases=CASES,
        tables=TABLES,
    )


BAGGING = _family("Bagging", 10)
ADABOOST = _family("AdaBoost", 50)
GRADIENT_BOOSTING = _family("GradientBoosting", 100)
