"""Early stopping: the scores after each round, and when they have stalled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ensembles._kernels.gradients import LossKind
from ensembles._kernels.team import Team
from ensembles.boosting.scores import Scores
from ensembles.model.additive import AdditiveModel

DEFAULT_TOLERANCE = 1e-7
# The loss of all training rows takes up to a sixth of a round.
MAX_WHOLE_ROWS, SAMPLED_ROWS = 100_000, 20_000


class ModelSoFar:
    """Stands in for the model of a fit in progress, which is built only if somebody uses it."""

    def __init__(self, build: Callable[[], AdditiveModel], n_rounds: int) -> None:
        self._build, self.n_rounds = build, n_rounds

    @cached_property
    def _built(self) -> AdditiveModel:
        return self._build()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._built, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._built.__reduce__()


Judge = Callable[[Scores, ModelSoFar], float]  # rates some rows; higher is better


def negative_loss(scores: Scores, model: ModelSoFar) -> float:
    return -scores.mean_loss()


class SampledLoss:
    """`negative_loss`, on a fixed sample if the rows are many."""

    _sample: Scores | None = None

    def __call__(self, scores: Scores, model: ModelSoFar) -> float:
        rows, loss = scores.rows, scores.loss
        # These two reuse their work for the next gradients.
        is_free = loss.function is not None or loss.kind == LossKind.LAMBDARANK
        if is_free or rows.spread.n_rows <= MAX_WHOLE_ROWS:
            return -scores.mean_loss()
        if self._sample is None:
            self._places = rows.sample(SAMPLED_ROWS)
            self._sample = Scores(Team(), loss, rows.take(self._places), np.zeros(loss.n_scores))
        self._sample.values[:] = scores.values.take(self._places, axis=1)
        return -self._sample.mean_loss()


@dataclass(eq=False)
class Stopping:
    """The lists get one entry for the starting point and one for each round.

    This is scikit-learn's rule: the fit ends once `patience` rounds have not beaten the score
    before them, and keeps them all. With no patience, the scores are only recorded.
    """

    judge_train: Judge
    judge_validation: Judge
    patience: int | None
    tolerance: float
    train_scores: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)

    def record(self, train: Scores, validation: Scores | None, model: ModelSoFar) -> bool:
        """Judge the model as it stands, and say whether to stop."""
        self.train_scores.append(self.judge_train(train, model))
        if validation is not None:
            self.validation_scores.append(self.judge_validation(validation, model))
        return self.patience is not None and self._has_stalled(self.patience, model.n_rounds)

    @property
    def watched(self) -> list[float]:
        return self.validation_scores or self.train_scores

    @property
    def n_surplus(self) -> int:
        """How many of the last rounds to drop."""
        return 0

    @property
    def _margin(self) -> float:
        if self.tolerance > DEFAULT_TOLERANCE:
            return self.tolerance
        # With targets in tiny units the whole loss is below this, and every fit would stop.
        return self.tolerance * min(1.0, abs(self.watched[0]))

    def _has_stalled(self, patience: int, n_rounds: int) -> bool:
        scores = self.watched
        if len(scores) <= patience:
            return False
        to_beat = scores[-patience - 1] + self._margin
        return not any(score > to_beat for score in scores[-patience:])


@dataclass(eq=False)
class BestRound(Stopping):
    """Ends the fit `patience` rounds after its last real progress, and keeps the best round."""

    _best: int = 0  # a place in the lists
    _progress: int = 0  # the last score that beat the progress before it by the tolerance
    _is_waiting: bool = True  # for a classifier's score to move at all
    _loss: float = math.inf  # the lowest while waiting

    def record(self, train: Scores, validation: Scores | None, model: ModelSoFar) -> bool:
        """A score of labels is flat until some row changes class. Until then the loss decides."""
        has_stalled, scores = super().record(train, validation, model), validation or train
        self._is_waiting &= scores.loss.is_for_classes and self.watched[-1] == self.watched[0]
        if self._is_waiting and (loss := scores.mean_loss()) < self._loss - DEFAULT_TOLERANCE:
            self._loss, self._best = loss, len(self.watched) - 1
            self._progress, has_stalled = self._best, False
        return has_stalled

    @property
    def n_surplus(self) -> int:
        return 0 if self.patience is None else len(self.watched) - 1 - self._best

    def _has_stalled(self, patience: int, n_rounds: int) -> bool:
        scores, last = self.watched, len(self.watched) - 1
        if math.isnan(scores[last]):
            raise ValueError(
                f"The score that early stopping watches is NaN after {n_rounds} rounds. Choose "
                "another `scoring`, or other validation rows."
            )
        if n_rounds == 1 or scores[last] > scores[self._best]:  # a model has at least one round
            self._best = last
        if n_rounds == 1 or scores[last] > scores[self._progress] + self._margin:
            self._progress = last
        return last - self._progress >= patience
