"""Random forests and extra trees, with each library's default settings.

scikit-learn-intelex has no categorical splits, so every library gets categories as ordinal codes.
"""

import pickle
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import ClassVar

import numpy as np

from bench.case import Rows
from bench.contender import OURS, Call, Contender, Family

TREES = 100


class _Forest(Contender):
    module: ClassVar[str]

    def __init__(self, kind: str, *arguments: object) -> None:
        super().__init__(*arguments)
        self.kind = kind

    def fit(self, rows: Rows, size: int) -> None:
        name = self.kind + ("Classifier" if self.case.is_classification else "Regressor")
        estimator = getattr(import_module(self.module), name)
        self.model = estimator(n_estimators=size, n_jobs=self.threads, random_state=0)
        self.model.fit(rows.X, rows.y, sample_weight=rows.weight)

    def calls(self) -> list[Call]:
        name = "predict_proba" if self.case.is_classification else "predict"
        return [Call(name, getattr(self.model, name))]

    def leaves_per_tree(self) -> float | None:
        return float(np.mean([tree.get_n_leaves() for tree in self.model.estimators_]))

    def note(self) -> str:
        return f"{len(pickle.dumps(self.model, protocol=5)) / 1e6:.1f} MB pickled"


class Ensembles(_Forest):
    distribution = module = "ensembles"


class ScikitLearn(_Forest):
    distribution, module = "scikit-learn", "sklearn.ensemble"


class Intelex(_Forest):
    """It hands tables with missing values to scikit-learn, so it gets them filled in, untimed."""

    distribution, module = "scikit-learn-intelex", "sklearnex.ensemble"

    def convert(self, rows: Rows) -> Rows:
        return replace(rows, X=self.convert_test(rows.X))

    def convert_test(self, X: np.ndarray) -> np.ndarray:
        return self.case.filled(X)

    def leaves_per_tree(self) -> None:
        return None  # it would first convert every tree to scikit-learn's form

    def note(self) -> str:
        return "missing values filled in" if np.isnan(self.case.train.X).any() else ""


def _family(kind: str) -> Family:
    contenders = {OURS: Ensembles, "scikit-learn": ScikitLearn, "intelex": Intelex}
    return Family(
        settings=f"{kind}, {TREES} trees, default settings, categories as ordinal codes",
        size=TREES,
        reference="scikit-learn",
        contenders={name: partial(contender, kind) for name, contender in contenders.items()},
    )


RANDOM_FORESTS = _family("RandomForest")
EXTRA_TREES = _family("ExtraTrees")
