"""Which rows a member sees. A sample is redrawn from its seed whenever it is needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ensembles._kernels.bootstrap import count_draws, draw_rows


@dataclass(frozen=True, eq=False)
class Sampling:
    """Draws from the rows of positive weight, in proportion to their weights.

    With `n_draws` None there is no drawing: every member gets all these rows with their weights.
    """

    n_rows: int  # in the user's table
    kept: np.ndarray | None  # the rows of positive weight; None if that is all of them
    weights: np.ndarray | None  # of the kept rows
    n_draws: int | None

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.n_rows, self.kept, self.weights, self.n_draws)

    @property
    def n_kept(self) -> int:
        return self.n_rows if self.kept is None else len(self.kept)

    @cached_property
    def _cumulative(self) -> np.ndarray | None:
        weights = self.weights
        if weights is None or (weights == weights[0]).all():
            return None
        return np.cumsum(weights / weights.max())

    def member_weights(self, seed: int) -> np.ndarray | None:
        """What the grower takes: a number for each kept row."""
        if self.n_draws is None:
            return self.weights
        return count_draws(seed, self.n_draws, self.n_kept, self._cumulative)

    def rows(self, seed: int) -> np.ndarray:
        """The member's rows of the user's table, in the order drawn and with repeats."""
        if self.n_draws is None:
            places = np.arange(self.n_kept, dtype=np.int32)
        else:
            places = draw_rows(seed, self.n_draws, self.n_kept, self._cumulative)
        return places if self.kept is None else self.kept[places].astype(np.int32)

    def in_bag(self, seed: int) -> np.ndarray:
        """A bit for each row of the user's table, as `AveragedModel.predict` takes them."""
        is_drawn = np.zeros(self.n_rows, bool)
        is_drawn[self.rows(seed)] = True
        return np.packbits(is_drawn, bitorder="little")


def balance(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Weights under which each class that occurs weighs the same, for (n_rows, n_outputs) codes."""
    balanced = np.ones(len(codes)) if weights is None else weights.copy()
    for output in codes.T:
        totals = np.bincount(output, weights)
        occurs = totals > 0
        balanced *= (totals.sum() / occurs.sum() / np.where(occurs, totals, np.inf))[output]
    return balanced


def balanced_draw(sampling: Sampling, codes: np.ndarray, seed: int) -> np.ndarray:
    """`member_weights`, balanced within the member's own sample."""
    return balance(codes, sampling.member_weights(seed))
