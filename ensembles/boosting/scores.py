"""The running raw scores of some rows, and the loss at them."""

import numpy as np

from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.gradients import LossKind, Objective
from ensembles._kernels.quantiles import quantile_of
from ensembles._kernels.team import Team
from ensembles.boosting.losses import Loss, Units
from ensembles.boosting.rows import Rows
from ensembles.model.additive import AdditiveModel


class Scores:
    """`values` is (n_scores, n_rows). It starts from a baseline, or from an earlier model.

    `offsets` are added to that. They are (n_rows, n_scores), for all the rows of the table.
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
        if isinstance(start, AdditiveModel):
            self.values[:] = rows.among(start.scores(rows.table, n_jobs=1)).T
        else:
            self.values[:] = start[:, None]
        if offsets is not None:
            self.values += rows.among(offsets).T
        self.objective = Objective(
            team, loss.kind, loss.quantile, rows.targets, rows.weights, self.values
        )

    def adapt_loss(self) -> None:
        """Move the point where the Huber loss turns linear to its quantile of the errors."""
        rows, loss = self.rows, self.loss
        if loss.kind == LossKind.HUBER:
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
