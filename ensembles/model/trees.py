"""Fitted trees, as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Trees:
    """A sequence of binary trees.

    Tree ``t`` owns the splits ``split_start[t]:split_start[t + 1]`` and one leaf more than that,
    from leaf ``split_start[t] + t`` on. Its first split is its root; with none, it is one leaf.
    A child is numbered within its tree: ``n >= 0`` is split ``n``, which comes after its parent,
    and ``n < 0`` is leaf ``~n``.

    At a numeric split a row goes left if its value is at most the threshold. At a categorical
    split the threshold is the number of a set of levels: the levels in the set go one way, and all
    others go the way of missing values.
    """

    split_start: np.ndarray  # (n_trees + 1,)

    feature: np.ndarray  # (n_splits,)
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    gain: np.ndarray

    value: np.ndarray  # (n_leaves, n_values)
    count: np.ndarray  # (n_leaves,) training rows
    weight: np.ndarray  # (n_leaves,) their total sample weight

    set_start: np.ndarray  # (n_sets + 1,) into set_levels; sets come in the order of their splits
    set_levels: np.ndarray  # codes of the schema's levels, ascending within a set

    def __len__(self) -> int:
        return len(self.split_start) - 1

    def levels_of(self, split: int) -> np.ndarray:
        """The set of a categorical split."""
        number = int(self.threshold[split])
        return self.set_levels[self.set_start[number] : self.set_start[number + 1]]

    def splits_by_feature(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each feature that is used, with its splits."""
        order = np.argsort(self.feature, kind="stable")
        features, firsts = np.unique(self.feature[order], return_index=True)
        return zip(features.tolist(), np.split(order, firsts)[1:], strict=True)

    def select(self, start: int, stop: int, is_categorical: np.ndarray) -> "Trees":
        """Trees `start` to `stop` - 1."""
        first, last = self.split_start[start], self.split_start[stop]
        splits, leaves = slice(first, last), slice(first + start, last + stop)
        has_set = is_categorical[self.feature[splits]]
        threshold = self.threshold[splits]
        first_set = int(threshold[has_set][0]) if has_set.any() else 0
        set_start = self.set_start[first_set : first_set + has_set.sum() + 1]
        return Trees(
            split_start=self.split_start[start : stop + 1] - first,
            threshold=threshold - first_set * has_set,
            set_start=set_start - set_start[0],
            set_levels=self.set_levels[set_start[0] : set_start[-1]],
            **{name: getattr(self, name)[splits] for name in _SPLIT_FIELDS},
            **{name: getattr(self, name)[leaves] for name in _LEAF_FIELDS},
        )

    @staticmethod
    def join(parts: "list[Trees]", is_categorical: np.ndarray) -> "Trees":
        """The trees of all `parts`, in order."""
        joined = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_SPLIT_FIELDS, *_LEAF_FIELDS, "threshold", "set_levels")
        }
        has_set = is_categorical[joined["feature"]]
        joined["threshold"][has_set] = np.arange(has_set.sum())
        for name in ("split_start", "set_start"):
            joined[name] = starts(np.concatenate([np.diff(getattr(part, name)) for part in parts]))
        return Trees(**joined)

    def importances(self, n_features: int) -> np.ndarray:
        """Each feature's share of the total gain; all zero if there is no split."""
        gains = np.bincount(self.feature, self.gain, minlength=n_features)
        return gains / (gains.sum() or 1.0)


def starts(lengths: np.ndarray) -> np.ndarray:
    """Where each of several consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


_SPLIT_FIELDS = ("feature", "missing_left", "left", "right", "gain")
_LEAF_FIELDS = ("value", "count", "weight")
