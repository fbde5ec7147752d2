"""The losses that classic gradient boosting reports for each round, and its rule for stopping."""

import math
from dataclasses import dataclass, field

from ensembles._kernels.gradients import LossKind
from ensembles.boosting.exact import ExactGrower
from ensembles.boosting.rounds import Booster

_REPORTED_AS_DEVIANCE = (LossKind.SQUARED, LossKind.LOGISTIC)  # which is twice the loss


@dataclass(frozen=True)
class Record:
    """The out-of-bag lists have a zero for a round that used all rows."""

    is_subsampled: bool
    patience: int | None
    tolerance: float
    train: list[float] = field(default_factory=list)
    out_of_bag: list[float] = field(default_factory=list)
    improvements: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    def add_round(self, booster: Booster[ExactGrower]) -> bool:
        """Run one round and note its losses. Says whether early stopping ends the fit here."""
        grower = booster.grower
        train, held = grower.train, grower.validation
        factor = 2 if train.loss.kind in _REPORTED_AS_DEVIANCE else 1
        in_bag, before, after = None, 0.0, 0.0
        if self.is_subsampled:
            in_bag = grower.bag_weights(booster.n_rounds)
            left_out = train.rows.all_weights - in_bag
            before = self.out_of_bag[-1] if self.out_of_bag else 0.0
            if not before:
                train.adapt_loss()
                before = factor * train.mean_loss(left_out)
        booster.add_round()
        if self.is_subsampled:
            after = factor * train.mean_loss(left_out)
        self.train.append(factor * train.mean_loss(in_bag))
        self.out_of_bag.append(after)
        self.improvements.append(before - after)
        if held is None or self.patience is None:
            return False

        held.objective.huber_delta = train.objective.huber_delta
        recent = self.validation[-self.patience :]
        to_beat = max(recent) if len(recent) == self.patience else math.inf
        self.validation.append(factor * held.mean_loss())
        return not self.validation[-1] + self.tolerance < to_beat
