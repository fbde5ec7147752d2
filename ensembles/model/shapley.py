"""Shapley values of any model whose outputs are sums of trees."""

import math
from dataclasses import dataclass, replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import roots_legendre

from ensembles._kernels.columns import Columns
from ensembles._kernels.shap import Shapley
from ensembles.data import Schema, Table
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.model.trees import Trees
from ensembles.threads import thread_team

# Preparing trees takes longer than explaining a row, so it is done once while they live.
_KERNELS: WeakKeyDictionary[Trees, Shapley] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TreeSum:
    """The outputs are `baseline` plus `scale` times the sums of the trees' values."""

    schema: Schema
    trees: Trees
    baseline: np.ndarray  # (n_outputs,)
    scale: float = 1.0
    has_two_shares: bool = False  # of two classes: they add up to one, which halves the work

    @classmethod
    def of(cls, model: AdditiveModel | AveragedModel, are_shares: bool = False) -> "TreeSum":
        if isinstance(model, AdditiveModel):
            return cls(model.schema, model.trees, model.baseline)
        zeros, has_two_shares = np.zeros(sum(model.widths)), are_shares and model.widths == (2,)
        return cls(model.schema, model.trees, zeros, 1 / len(model.trees), has_two_shares)

    def expected(self) -> np.ndarray:
        """The outputs when no feature is known."""
        expected = self.scale * self._kernel().expected
        return (
            np.append(1 - expected, expected) if self.has_two_shares else self.baseline + expected
        )

    def contributions(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Shaped (n_rows, n_features, n_outputs)."""
        kernel = self._kernel()
        with thread_team(n_jobs, table.n_rows * kernel.row_work) as team:
            values = kernel.explain(team, Columns(table.columns))
        if self.scale != 1:
            values *= self.scale
        return values * [-1.0, 1.0] if self.has_two_shares else values

    def _kernel(self) -> Shapley:
        if (kernel := _KERNELS.get(self.trees)) is None:
            trees, n_outputs = self.trees, len(self.baseline)
            if self.has_two_shares:
                trees, n_outputs = replace(trees, value=trees.value[:, 1:]), 1
            kernel = _KERNELS[self.trees] = Shapley(trees, self.schema, n_outputs, quadrature)
        return kernel


@cache
def quadrature(n_features: int) -> np.ndarray:
    """Gauss-Legendre points on [0, 1], then their weights, for a path with so many features.

    Half as many points as features are exact. The integrand is a product of probabilities, so
    the error of n points also falls as exp(-2 n^2 / n_features). Beyond 80 features, fewer points
    therefore already leave an error below rounding.
    """
    n_points = math.ceil(min(n_features / 2, math.sqrt(20 * n_features)))
    points, weights = roots_legendre(max(n_points, 1))
    return np.concatenate([(points + 1) / 2, weights / 2])
