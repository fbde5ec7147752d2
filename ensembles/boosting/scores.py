"""The running raw scores of some rows, and the loss at them."""

import numpy as np

from ensembles._kernels.gradients import Objective
from ensembles._kernels.team import Team
from ensembles.boosting.losses import Loss
from ensembles.boosting.rows import Rows
from ensembles.model.additive import AdditiveModel


class Scores:
    """`values` is (n_scores, n_rows). It starts from a baseline, or from an earlier model."""

    def __init__(
        self, team: Team, loss: Loss, rows: Rows, start: np.ndarray | AdditiveModel
    ) -> None:
        self.loss, self.rows = loss, rows
        self.values = np.empty((loss.n_scores, len(rows)))
        if isinstance(start, AdditiveModel):
            scores = start.scores(rows.table, n_jobs=1)
            self.values[:] = (scores if rows.numbers is None else scores[rows.numbers]).T
        else:
            self.values[:] = start[:, None]
        self.objective = Objective(
            team, loss.kind, loss.quantile, rows.targets, rows.weights, self.values
        )

    def mean_loss(self) -> float:
        return self.loss.multiplier * self.objective.total_loss() / self.rows.total_weight
