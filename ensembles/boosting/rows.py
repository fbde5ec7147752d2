"""The rows that a fit learns from, or is validated on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.model_selection import train_test_split

from ensembles.boosting.spread import Spread
from ensembles.data import Table

MAX_RELATIVE_WEIGHT = 2.0**40  # keeps gradients within float32, however fast weights decay


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table, all of positive weight, with their targets. X is never copied.

    Weights are kept relative to a typical one, so that their scale affects nothing but the
    penalties; equal weights are the same as none. On a cluster the arrays and `len` are those of
    one worker's rows, and `spread` knows of the others.
    """

    table: Table
    numbers: np.ndarray | None  # the rows' numbers in the table; None for all of them
    targets: np.ndarray  # (n_rows,) or (n_rows, n_outputs)
    weights: np.ndarray | None
    typical_weight: float
    spread: Spread
    offsets: np.ndarray | None = None  # added to each of a row's raw scores
    groups: np.ndarray | None = None  # codes of queries, or of rows that are held out together

    @classmethod
    def of(
        cls,
        table: Table,
        targets: np.ndarray,
        weights: np.ndarray | None,
        offsets: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        spread: Spread | None = None,
    ) -> "Rows":
        spread = spread or Spread.whole(len(targets))
        rows = cls(table, None, targets, weights, 1.0, spread, offsets, groups)
        if weights is not None and spread.any(not weights.all()):
            return rows.take(np.flatnonzero(weights))
        return rows

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, places: np.ndarray) -> "Rows":
        weights, offsets, groups = (
            None if array is None else array[places]
            for array in (self.weights, self.offsets, self.groups)
        )
        numbers, targets = self.numbers_at(places), self.targets[places]
        typical, spread = self.typical_weight, self.spread.take(places)
        return Rows(self.table, numbers, targets, weights, typical, spread, offsets, groups)

    def split(self, is_held: np.ndarray) -> "tuple[Rows, Rows]":
        """Training rows and validation rows, both in table order."""
        return self.take(np.flatnonzero(~is_held)), self.take(np.flatnonzero(is_held))

    def targets_of(self, output: int) -> np.ndarray:
        """One score's targets, contiguous."""
        return self.targets if self.targets.ndim == 1 else self.targets[:, output].copy()

    def numbers_at(self, places: np.ndarray) -> np.ndarray:
        return places if self.numbers is None else self.numbers[places]

    def among(self, array: np.ndarray) -> np.ndarray:
        """These rows of an array that has all the table's."""
        return array if self.numbers is None else array[self.numbers]

    def normalised(self) -> "Rows":
        """The same rows with a typical weight of one."""
        if self.weights is None:
            return self
        places, (lowest, highest) = self.sample(1001), self.spread.extremes(self.weights)
        median = np.quantile(self.spread.gather(self.weights[places], places), 0.5, method="higher")
        typical = max(float(median), float(highest) / MAX_RELATIVE_WEIGHT)
        weights = None if lowest == highest else self.weights / typical
        return replace(self, weights=weights, typical_weight=self.typical_weight * typical)

    def sample(self, size: int) -> np.ndarray:
        """One place from each of `size` even stretches, so that sorted rows are no trap."""
        return self.spread.sample(size)

    @cached_property
    def all_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        if self.weights is None:
            return self.spread.n_rows
        # Python 3.11's cached_property would wait for other workers under a lock that all share.
        if "_total_weight" not in (cache := vars(self)):
            cache["_total_weight"] = self.spread.exact_sum(self.weights)
        return cache["_total_weight"]

    @property
    def weight_step(self) -> float:
        """A power of two, such that sums of weights rounded to its multiples are exact."""
        return math.ldexp(1, math.frexp(self.total_weight)[1] - 50)

    def hold_out(self, size: float, stratify: bool, seed: int) -> "tuple[Rows, Rows]":
        """Training rows, and a random share or number of validation rows."""
        is_held = np.zeros(len(self), bool)
        is_held[_draw(self.targets, size, stratify, seed)] = True
        return self.split(is_held)


def count_held(size: float, n_rows: int) -> int:
    n_held = int(size) if size >= 1 else math.ceil(size * n_rows)
    if n_held >= n_rows:
        raise ValueError(
            f"validation_fraction={size} leaves none of the n_samples={n_rows} rows to train "
            "on. Lower it, or turn early stopping off."
        )
    return n_held


def _draw(targets: np.ndarray, size: float, stratify: bool, seed: int) -> np.ndarray:
    n_held = count_held(size, len(targets))
    places, labels = np.arange(len(targets)), None
    if stratify:
        counts = np.bincount(targets)
        if (counts == 1).any() and counts[counts > 1].sum() > n_held:
            places = places[counts[targets] > 1]  # a class of one row stays in training
        n_classes = np.count_nonzero(counts > 1)
        if counts[counts > 1].sum() == len(places) and n_classes <= min(
            n_held, len(places) - n_held
        ):
            labels = targets[places]
    return train_test_split(places, test_size=n_held, stratify=labels, random_state=seed)[1]
