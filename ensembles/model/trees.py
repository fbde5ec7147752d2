"""Fitted trees, as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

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

    After `compact`, an array of whole numbers may have any integer type that holds them.
    """

    split_start: np.ndarray  # (n_trees + 1,)

    feature: np.ndarray  # (n_splits,)
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    gain: np.ndarray

    value: np.ndarray  # (n_leaves, n_values), unless `value_row` says otherwise
    count: np.ndarray  # (n_leaves,) training rows
    weight: np.ndarray  # (n_leaves,) their total sample weight

    set_start: np.ndarray  # (n_sets + 1,) into set_levels; sets come in the order of their splits
    set_levels: np.ndarray  # codes of the schema's levels, ascending within a set

    # Only for trees that are grown by impurity. A gain is then a fall in weight times impurity.
    impurity: np.ndarray | None = None  # (n_leaves,)
    value_row: np.ndarray | None = None  # (n_leaves,) where leaves of a tree share rows of `value`
    # (n_splits, n_values), where a split's value is not the weighted mean of its leaves' values.
    split_value: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.split_start) - 1

    @property
    def leaf_values(self) -> np.ndarray:
        """Shaped (n_leaves, n_values)."""
        return self.value if self.value_row is None else self.value[self.value_row]

    @property
    def leaf_errors(self) -> np.ndarray:
        """Each leaf's weight times its impurity."""
        return self.weight * np.asarray(self.impurity, np.float64)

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
        fields = {name: getattr(self, name)[splits] for name in self._present(_SPLIT_FIELDS)}
        fields |= {name: getattr(self, name)[leaves] for name in self._present(_LEAF_FIELDS)}
        if self.value_row is not None:
            rows = fields["value_row"]
            fields["value"] = self.value[rows.min() : int(rows.max()) + 1]
            fields["value_row"] = rows - rows.min()
        return Trees(
            split_start=self.split_start[start : stop + 1] - first,
            threshold=threshold - first_set * has_set,
            set_start=set_start - set_start[0],
            set_levels=self.set_levels[set_start[0] : set_start[-1]],
            **fields,
        )

    @staticmethod
    def join(parts: "list[Trees]", is_categorical: np.ndarray) -> "Trees":
        """The trees of all `parts`, in order."""
        names = parts[0]._present((*_SPLIT_FIELDS, *_LEAF_FIELDS, "threshold", "set_levels"))
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        if "value_row" in joined:
            offsets = starts(np.array([len(part.value) for part in parts]))
            offsets = offsets.astype(np.min_scalar_type(offsets[-1]))
            shifts = np.repeat(offsets[:-1], [len(part.count) for part in parts])
            joined["value_row"] = narrowest(joined["value_row"].astype(offsets.dtype) + shifts)
        if is_categorical.any():
            has_set = is_categorical[joined["feature"]]
            joined["threshold"][has_set] = np.arange(has_set.sum())
        for name in ("split_start", "set_start"):
            joined[name] = starts(np.concatenate([np.diff(getattr(part, name)) for part in parts]))
        return Trees(**joined)

    def compact(self) -> "Trees":
        """The same trees in narrow types. Gains and impurities are rounded to single precision."""
        exact = self._present(("feature", "count", "weight", "value_row"))
        fields: dict[str, Any] = {name: narrowest(getattr(self, name)) for name in exact}
        fields |= {name: _single(getattr(self, name)) for name in self._present(_ROUNDED_FIELDS)}
        child_type = np.min_scalar_type(~int(np.diff(self.split_start).max()))
        left, right = self.left.astype(child_type), self.right.astype(child_type)
        return replace(self, left=left, right=right, **fields)

    def _present(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def importances(self, n_features: int) -> np.ndarray:
        """Each feature's share of the total gain; all zero if there is no split."""
        gains = np.bincount(self.feature, self.gain, minlength=n_features)
        return gains / (gains.sum() or 1.0)


def starts(lengths: np.ndarray) -> np.ndarray:
    """Where each of several consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def narrowest(numbers: np.ndarray) -> np.ndarray:
    """Numbers that are not negative, in the smallest type that holds them exactly."""
    highest = numbers.max(initial=0)
    if highest >= 2**32:
        return numbers
    whole = numbers.astype(np.min_scalar_type(int(highest)))
    return whole if numbers.dtype.kind != "f" or np.array_equal(whole, numbers) else numbers


def _single(numbers: np.ndarray) -> np.ndarray:
    """Each number rounded to single precision, unless it is beyond that type's range."""
    if not numbers.any():
        return numbers.astype(np.uint8)
    limits = np.finfo(np.float32)
    is_beyond = (numbers > limits.max) | ((numbers < limits.tiny) & (numbers != 0))
    with np.errstate(over="ignore", under="ignore"):
        rounded = numbers.astype(np.float32)
    return np.where(is_beyond, numbers, rounded) if is_beyond.any() else rounded


_SPLIT_FIELDS = ("feature", "missing_left", "left", "right", "gain", "split_value")
_LEAF_FIELDS = ("value", "count", "weight", "impurity", "value_row")
_ROUNDED_FIELDS = ("gain", "impurity")
