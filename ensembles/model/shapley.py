"""Shapley values of any model whose outputs are sums of trees."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import roots_legendre

from ensembles._kernels.columns import Columns
from ensembles._kernels.shap import Shapley
from ensembles.data import Schema, Table
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.model.trees import Trees
from ensembles.threads import thread_team


@dataclass(frozen=True, eq=False)
class TreeSum:
    """The outputs are `baseline` plus `scale` times the sums of the trees' values."""

    schema: Schema
    trees: Trees
    baseline: np.ndarray  # (n_outputs,)
    scale: float = 1.0

    @classmethod
    def of(cls, model: AdditiveModel | AveragedModel) -> "TreeSum":
        if isinstance(model, AdditiveModel):
            return cls(model.schema, model.trees, model.baseline)
        return cls(model.schema, model.trees, np.zeros(sum(model.widths)), 1 / len(model.trees))

    def expected(self) -> np.ndarray:
        """The outputs when no feature is known."""
        return self.baseline + self.scale * self._kernel().expected

    def contributions(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Shaped (n_rows, n_features, n_outputs)."""
        kernel = self._kernel()
        with thread_team(n_jobs, table.n_rows * kernel.row_work) as team:
            values = kernel.explain(team, Columns(table.columns))
        values *= self.scale
        return values

    def contributions_to_two_shares(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """The same in half the time, for two outputs that add up to one in every leaf."""
        trees = replace(self.trees, value=self.trees.value[:, 1:])
        second = replace(self, trees=trees, baseline=self.baseline[1:])
        return second.contributions(table, n_jobs) * [-1.0, 1.0]

    def _kernel(self) -> Shapley:
        return Shapley(self.trees, self.schema, len(self.baseline), quadrature)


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
