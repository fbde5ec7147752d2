"""Early stopping: the scores after each round, and when they have stalled."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ensembles.boosting.scores import Scores
from ensembles.model.additive import AdditiveModel

DEFAULT_TOLERANCE = 1e-7

# Rates some rows, higher being better. It may ask for the model so far, which takes time to build.
Judge = Callable[[Scores, Callable[[], AdditiveModel]], float]


def negative_loss(scores: Scores, model: Callable[[], AdditiveModel]) -> float:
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

    def record(
        self, train: Scores, validation: Scores | None, model: Callable[[], AdditiveModel]
    ) -> bool:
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
