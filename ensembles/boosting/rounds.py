"""The round loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from ensembles._kernels.team import Team
from ensembles.boosting.losses import Loss, Units
from ensembles.boosting.rows import Rows
from ensembles.boosting.scores import Scores, best_constants
from ensembles.boosting.stopping import ModelSoFar, Stopping
from ensembles.data import Schema
from ensembles.model.additive import AdditiveModel
from ensembles.model.trees import Trees


class Grower(Protocol):
    def add_round(self, number: int, gradients: np.ndarray) -> None:
        """Fit trees to all scores' gradients and hessians, and add them to the running scores."""

    def trees(self) -> Trees:
        """All trees so far."""


GrowerType = TypeVar("GrowerType", bound=Grower)


@dataclass(frozen=True, eq=False)
class Problem:
    schema: Schema
    loss: Loss
    train: Rows
    validation: Rows | None
    earlier: AdditiveModel | None  # to continue from
    offsets: np.ndarray | None = None  # (n_table_rows, n_scores), in place of a baseline
    is_precise: bool = False  # whether the grower takes the gradient kernel's float64 layout


class Booster(Generic[GrowerType]):
    """One fit. `make_grower` takes the gradients' units and the running scores."""

    def __init__(
        self,
        team: Team,
        problem: Problem,
        make_grower: Callable[[Units, Scores, Scores | None], GrowerType],
        stopping: Stopping | None,
    ) -> None:
        loss, earlier, held = problem.loss, problem.earlier, problem.validation
        self._team, self._problem, self._stopping = team, problem, stopping
        if earlier or problem.offsets is not None:
            self._baseline = earlier.baseline if earlier else np.zeros(loss.n_scores)
        else:
            self._baseline = best_constants(team, loss, problem.train)
        self.n_rounds = earlier.n_rounds if earlier else 0
        start = earlier or self._baseline, problem.offsets
        self._train = Scores(team, loss, problem.train, *start)
        self._units = self._train.units()
        at_start = self._scores_of(self._baseline) if earlier else self._train
        self._worst_misfit = at_start.worst_misfit()
        self._validation = None if held is None else Scores(team, loss, held, *start)
        self._grower = make_grower(self._units, self._train, self._validation)
        if problem.is_precise:
            self._gradients = np.empty((loss.n_scores, 2, len(problem.train)))
        else:
            self._gradients = np.empty((loss.n_scores, len(problem.train), 2), np.float32)
        if stopping and not stopping.watched:
            self._record(stopping)

    def add_round(self) -> bool:
        """Add a tree for each score, and say whether early stopping ends the fit here."""
        self._train.differentiate(self._gradients, self._units)
        self._grower.add_round(self.n_rounds, self._gradients)
        self.n_rounds += 1
        return self._stopping is not None and self._record(self._stopping)

    def has_diverged(self, kept: AdditiveModel | None = None) -> bool:
        """Whether the training rows end up worse off; under `kept`, an earlier stage, too."""
        if self._train.misfit() <= self._worst_misfit:
            return False
        return kept is None or self._scores_of(kept).misfit() > self._worst_misfit

    def _scores_of(self, start: np.ndarray | AdditiveModel) -> Scores:
        problem = self._problem
        return Scores(self._team, problem.loss, problem.train, start, problem.offsets)

    def _record(self, stopping: Stopping) -> bool:
        return stopping.record(self._train, self._validation, ModelSoFar(self.model, self.n_rounds))

    @property
    def validation(self) -> Scores | None:
        return self._validation

    @property
    def grower(self) -> GrowerType:
        return self._grower

    def model(self) -> AdditiveModel:
        schema, earlier, trees = self._problem.schema, self._problem.earlier, self._grower.trees()
        if earlier:
            trees = Trees.join([earlier.trees, trees], schema.is_categorical)
        return AdditiveModel(schema, trees, self._baseline)
