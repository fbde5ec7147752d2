"""The local scale of a forest's errors: how far the targets in a row's leaves scatter."""

import math
from dataclasses import dataclass

import numpy as np

from ensembles.model.trees import Trees

# A share of the mean scatter is added to each row's. It grows as the trees get fewer than this,
# since a few may agree by chance, above all the third of them that left a row out.
FEW_TREES = 16
_LEAST_FLOOR = 0.05


@dataclass(frozen=True, eq=False)
class Votes:
    """What the trees say of each of some rows."""

    n_trees: np.ndarray
    means: np.ndarray
    between: np.ndarray  # the variance of the trees' values
    impurities: np.ndarray  # the mean of their leaves'

    @classmethod
    def of_all(cls, trees: Trees, leaves: np.ndarray) -> "Votes":
        """`leaves` is shaped (n_rows, n_trees)."""
        values, n_trees = trees.value.ravel().take(leaves), leaves.shape[1]
        means = values.mean(axis=1)
        values -= means[:, np.newaxis]
        between = np.square(values, out=values).sum(axis=1) / max(n_trees - 1, 1)
        impurities = np.asarray(trees.impurity).take(leaves).mean(axis=1, dtype=float)
        return cls(np.full(len(means), n_trees), means, between, impurities)

    @classmethod
    def of_some(cls, trees: Trees, rows: np.ndarray, leaves: np.ndarray, n_rows: int) -> "Votes":
        """From pairs of a row and one of its leaves. A row with no pair gets zeros."""
        values, counts = trees.value.ravel().take(leaves), np.bincount(rows, minlength=n_rows)
        means = np.bincount(rows, values, n_rows) / np.maximum(counts, 1)
        squares = np.bincount(rows, np.square(values - means.take(rows)), n_rows)
        impurities = np.bincount(rows, np.asarray(trees.impurity).take(leaves), n_rows)
        between = squares / np.maximum(counts - 1, 1)
        return cls(counts, means, between, impurities / np.maximum(counts, 1))

    @classmethod
    def join(cls, parts: "list[Votes]") -> "Votes":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def at(self, rows: np.ndarray) -> "Votes":
        return Votes(*(field[rows] for field in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Scatter:
    """The standard deviation among and within the leaves, plus a floor."""

    criterion: str
    floor: float

    @classmethod
    def learn(cls, criterion: str, votes: Votes, n_trees: int) -> "Scatter":
        typical = float(cls(criterion, 0.0).of(votes).mean())
        scarcity = FEW_TREES / n_trees
        return cls(criterion, typical * (_LEAST_FLOOR + scarcity * math.sqrt(scarcity)) or 1.0)

    def of(self, votes: Votes) -> np.ndarray:
        within = votes.impurities
        if self.criterion == "absolute_error":
            within = np.square(within) * (np.pi / 2)  # as for normal noise
        elif self.criterion == "poisson":
            within = 2 * within * np.abs(votes.means)  # half the deviance is about this
        return np.sqrt(votes.between + within) + self.floor
