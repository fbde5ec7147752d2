"""AdaBoost's round loop, and the two kinds of member that it can fit."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ensembles._kernels.bootstrap import count_draws, draw_rows
from ensembles._kernels.gradients import portable_log
from ensembles._kernels.reweight import RowWeights
from ensembles.bagging.cart import CartGrower, CartSettings
from ensembles.bagging.foreign import seeded_copy
from ensembles.data import take_rows
from ensembles.model.trees import Trees

CHANCE_TOLERANCE = 1e-12  # an error that is exactly chance's may be rounded to just below it


class Learner(Protocol):
    def fit(self, weights: np.ndarray, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """A new member, and `values` and `leaves` such that it predicts ``values[leaves]``."""


@dataclass(frozen=True, eq=False)
class Rounds:
    """The arrays have a place for every round that was asked for, as in scikit-learn."""

    members: list[Any]
    weights: np.ndarray
    errors: np.ndarray


def boost(
    learner: Learner, rows: RowWeights, seeds: list[int], rate: float, n_classes: int | None
) -> Rounds:
    """SAMME for `n_classes` classes, or AdaBoost.R2, whose arithmetic is that of two classes."""
    rounds = Rounds([], np.zeros(len(seeds)), np.ones(len(seeds)))
    n_wrong_answers = max((n_classes or 2) - 1, 1)
    for number, seed in enumerate(seeds):
        member, values, leaves = learner.fit(rows.weights, seed)
        error = rows.error(values, leaves)
        if error >= n_wrong_answers / (n_wrong_answers + 1) - CHANCE_TOLERANCE:
            if number == 0 and n_classes:
                raise ValueError(
                    f"The first member's weighted error is {error:.3g}, which is no better than "
                    "chance or worse than random, so the ensemble can not be fit. Use a stronger "
                    "estimator, such as a deeper tree."
                )
            if number == 0:
                rounds.members.append(member)  # a regressor that is alone needs no weight
            break
        rounds.members.append(member)
        if error == 0:
            rounds.weights[number], rounds.errors[number] = 1, 0
            break
        weight = rate * portable_log((1 - error) / error * n_wrong_answers)
        if not math.isfinite(weight * len(seeds)):
            raise ValueError(f"The members' weights overflow. Lower learning_rate={rate}.")
        rounds.weights[number], rounds.errors[number] = weight, error
        rows.update(weight)
    return rounds


def counting_draws(settings: CartSettings, n_draws: int) -> CartSettings:
    """For a sample given as counts: a row fills a node as often as it was drawn.

    Later rounds draw a few rows many times, and leaves of distinct rows would grow ever coarser.
    """
    # Half a draw less, so that rounding cannot matter.
    share = (settings.min_rows - 0.5) / n_draws if settings.min_rows > 1 else 0
    return replace(
        settings,
        min_rows=1,
        min_split_rows=2,
        min_split_weight=settings.min_split_rows,
        min_weight_share=max(settings.min_weight_share, min(share, 1.0)),
    )


class TreeLearner:
    """Grows this package's trees on one ranked table. `factors` are the tree's class weights."""

    def __init__(
        self, grower: CartGrower, targets: np.ndarray, factors: np.ndarray | None, resamples: bool
    ) -> None:
        self._grower, self._targets, self._factors = grower, targets, factors
        self._resamples, self._leaves = resamples, np.empty(len(targets), np.int32)

    def fit(self, weights: np.ndarray, seed: int) -> tuple[Trees, np.ndarray, np.ndarray]:
        if self._resamples:
            weights = count_draws(seed, len(weights), len(weights), np.cumsum(weights))
        elif self._factors is not None:
            weights = weights * self._factors
        tree = self._grower.grow(self._targets, weights, seed=seed, leaves=self._leaves)
        values = tree.leaf_values
        predicted = values[:, 0] if self._resamples else values.argmax(axis=1).astype(float)
        return tree, predicted, self._leaves


@dataclass(frozen=True, eq=False)
class ForeignLearner:
    """Fits copies of any estimator: a classifier under the weights, a regressor on a sample."""

    estimator: Any
    X: Any
    y: np.ndarray  # numbers, or positions in `classes`
    classes: np.ndarray | None

    def fit(self, weights: np.ndarray, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        member, n_rows = seeded_copy(self.estimator, seed), len(weights)
        if self.classes is None:
            rows = draw_rows(seed, n_rows, n_rows, np.cumsum(weights))
            member.fit(take_rows(self.X, rows), self.y[rows])
        else:
            member.fit(self.X, self.classes[self.y], sample_weight=weights.copy())
        predicted = as_numbers(member.predict(self.X), self.classes)
        if predicted.shape != (n_rows,) or not np.isfinite(predicted).all():
            raise ValueError(f"{type(member).__name__} must predict one finite value for each row.")
        return member, predicted, np.arange(n_rows, dtype=np.int32)


def as_numbers(predicted: Any, classes: np.ndarray | None) -> np.ndarray:
    """A member's predictions, with each label replaced by its position in `classes`."""
    predicted = np.ravel(predicted)
    if classes is None:
        return predicted.astype(float)
    codes = np.searchsorted(classes, predicted).clip(max=len(classes) - 1)
    if (classes[codes] != predicted).any():
        raise ValueError("A member predicts values that are not in classes_. Use a classifier.")
    return codes.astype(float)
