"""Early stopping: the scores after each round, and when they have stalled."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ensembles.boosting.scores import Scores
from ensembles.model.additive import AdditiveModel

DEFAULT_TOLERANCE = 1e-7


class ModelSoFar:
    """Stands in for the model of a fit in progress, which is built only if somebody uses it."""

    def __init__(self, build: Callable[[], AdditiveModel], n_rounds: int) -> None:
        self._build, self.n_rounds = cache(build), n_rounds

    def __getattr__(self, name: str) -> Any:
        return getattr(self._build(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._build().__reduce__()


Judge = Callable[[Scores, ModelSoFar], float]  # rates some rows; higher is better


def negative_loss(scores: Scores, model: ModelSoFar) -> float:
    return -scores.mean_loss()


@dataclass(frozen=True)
class Stopping:
    """The lists get one entry for the starting point and one for each round."""

    judge_train: Judge
    judge_validation: Judge
    patience: int
    tolerance: float
    train_scores: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)

    def record(self, train: Scores, validation: Scores | None, model: ModelSoFar) -> bool:
        """Judge the model as it stands, and say whether to stop."""
        self.train_scores.append(self.judge_train(train, model))
        if validation is not None:
            self.validation_scores.append(self.judge_validation(validation, model))
        return self._has_stalled(self.watched)

    @property
    def watched(self) -> list[float]:
        return self.validation_scores or self.train_scores

    def _has_stalled(self, scores: list[float]) -> bool:
        if len(scores) <= self.patience:
            return False
        tolerance = self.tolerance
        if tolerance <= DEFAULT_TOLERANCE:
            # With targets in tiny units the whole loss is below this, and every fit would stop.
            tolerance *= min(1.0, abs(scores[0]))
        to_beat = scores[-self.patience - 1] + tolerance
        return not any(score > to_beat for score in scores[-self.patience :])
