"""The running raw scores of some rows, and the loss at them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.gradients import LossKind, Objective
from ensembles._kernels.quantiles import quantile_of
from ensembles._kernels.ranking import LambdaRank
from ensembles._kernels.team import Team
from ensembles.boosting.custom import CallableObjective
from ensembles.boosting.losses import Loss, Units
from ensembles.boosting.rows import Rows
from ensembles.model.additive import AdditiveModel

_SEARCH_STEPS = [4.0**power for power in range(50)]  # far enough for any sensible raw score
# A fit with nothing to learn stays far closer to its start than this share of the loss.
DIVERGED_RISE = 0.01
DIVERGED_GROWTH = 8  # of a callable's gradients


class Scores:
    """`values` is (n_scores, n_rows). It starts from a baseline, or from an earlier model.

    The rows' own offsets are added to that, and so are `offsets`, which are (n_rows, n_scores), for
    all the rows of the table.
    """

    def __init__(
        self,
        team: Team,
        loss: Loss,
        rows: Rows,
        start: np.ndarray | AdditiveModel,
        offsets: np.ndarray | None = None,
    ) -> None:
        self.loss, self.rows = loss, rows
        self.values = np.empty((loss.n_scores, len(rows)))
        if not isinstance(start, AdditiveModel):
            self.values[:] = start[:, None]
        elif len(rows):
            self.values[:] = rows.among(start.scores(rows.table, n_jobs=1)).T
        if offsets is not None:
            self.values += rows.among(offsets).T
        if rows.offsets is not None:
            self.values += rows.offsets
        self.objective = _objective(team, loss, rows, self.values)

    def units(self) -> Units:
        if self.loss.kind != LossKind.CALLABLE:
            return self.loss.units(self.rows)
        derivatives = np.empty((self.loss.n_scores, 2, len(self.rows)))
        self.objective.residuals(derivatives)
        return Units.of(self.rows, derivatives)

    def adapt_loss(self) -> None:
        """Move the point where the Huber loss turns linear to its quantile of the errors."""
        rows, loss = self.rows, self.loss
        if loss.kind == LossKind.HUBER and loss.delta is None:
            errors = np.abs(rows.targets - self.values[0])
            delta = quantile_of(errors, rows.all_weights, rows.weight_step, loss.quantile)
            self.objective.huber_delta = delta

    def differentiate(self, out: np.ndarray, units: Units) -> None:
        """Fill either of the gradient kernel's layouts, as the dtype of `out` says."""
        self.adapt_loss()
        if out.dtype == np.float64:
            self.objective.residuals(out)
        else:
            self.objective.gradients(out, units.gradient, units.hessian)

    def mean_loss(self, weights: np.ndarray | None = None) -> float:
        """Under the rows' own weights or those given; NaN if these are all zero."""
        total = self.rows.total_weight if weights is None else exact_sum(weights)
        return self.loss.multiplier * self.objective.total_loss(weights) / (total or np.nan)

    def misfit(self) -> float:
        """The loss. A callable gives none, so the size of its gradients stands in."""
        if self.loss.function is not None:
            return self.units().gradient
        self.adapt_loss()
        return self.mean_loss()

    def worst_misfit(self) -> float:
        """The misfit past which a fit that starts from these scores has diverged."""
        misfit = self.misfit()
        if self.loss.function is not None:
            return DIVERGED_GROWTH * misfit
        return misfit + DIVERGED_RISE * max(abs(misfit), self.loss.has_log_scores)


def _objective(team: Team, loss: Loss, rows: Rows, scores: np.ndarray) -> Any:
    ranking = None
    if loss.kind == LossKind.LAMBDARANK:
        ranking = LambdaRank(team, rows.targets, rows.groups, rows.weights, scores[0], loss.ndcg_at)
    if loss.function is not None:
        return CallableObjective(loss.function, rows, scores, ranking)
    if ranking is not None:
        return ranking
    objective = Objective(team, loss.kind, loss.shapes, rows.targets, rows.weights, scores)
    objective.huber_delta, objective.rests_at_ties = loss.delta or 0.0, loss.rests_at_ties
    objective.add_parts = rows.spread.add
    return objective


def best_constants(team: Team, loss: Loss, rows: Rows) -> np.ndarray:
    """The scores to start from. Where no formula gives them, the gradients are searched."""
    start = loss.baseline(rows)
    if not loss.needs_search(rows):
        return start
    scores, derivatives = Scores(team, loss, rows, start), np.empty((loss.n_scores, 2, len(rows)))
    origin = scores.values.copy()

    def descent(output: int, shift: float) -> float:
        np.add(origin, shift, out=scores.values)
        scores.differentiate(derivatives, Units())
        return rows.spread.exact_sum(derivatives[output, 0], rows.weights)

    return start + np.array([_root(partial(descent, output)) for output in range(loss.n_scores)])


def _root(descent: Callable[[float], float]) -> float:
    """Where a falling function crosses zero; zero if it never does."""
    near, direction = 0.0, float(np.sign(descent(0.0)))
    for step in _SEARCH_STEPS if direction else ():
        if descent(direction * step) * direction <= 0:
            return float(brentq(descent, near, direction * step, xtol=1e-300, disp=False))
        near = direction * step
    return 0.0
