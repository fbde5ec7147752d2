"""Meinshausen's quantile regression forest: the training targets that share a row's leaves.

A leaf whose targets are all equal, as nearly all of a full-grown tree's are, already holds them as
its value. Only the other leaves keep a sample.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ensembles._kernels.leaf_samples import pooled_quantiles, sample_leaves
from ensembles.model.trees import Trees, narrowest, starts

# Each leaf keeps one target, or more if the whole forest then has no more than this many.
AUTO_SAMPLES = 16_384
_GOLDEN = 0.6180339887498949  # its multiples, less their whole part, spread evenly

# Which of a tree's leaves are sampled, the most targets in each, their codes and their weights.
TreeSample = tuple[np.ndarray, int, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class LeafSamples:
    """A sampled leaf has as many entries as it has rows, up to its tree's size."""

    is_sampled: np.ndarray  # packed bits, one for each leaf
    sizes: np.ndarray  # (n_trees,)
    targets: np.ndarray  # the values that occur
    codes: np.ndarray  # (n_entries,) into `targets`, leaf after leaf
    weights: np.ndarray | None  # (n_entries,); None if all are equal

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.is_sampled, self.sizes, self.targets, self.codes, self.weights)

    def counts(self, trees: Trees) -> np.ndarray:
        """Each leaf's entries. `trees` may go on beyond those that were sampled."""
        sizes = np.repeat(self.sizes, np.diff(trees.split_start[: len(self.sizes) + 1]) + 1)
        is_sampled = np.unpackbits(self.is_sampled, count=len(sizes))
        return np.minimum(trees.count[: len(sizes)], sizes).astype(np.int64) * is_sampled

    def followed_by(self, later: "LeafSamples", trees: Trees) -> "LeafSamples":
        """For a warm start. `trees` are those of both."""
        n_first, pair = len(self.counts(trees)), (self, later)
        bits = (
            np.unpackbits(self.is_sampled, count=n_first),
            np.unpackbits(later.is_sampled, count=len(trees.count) - n_first),
        )
        targets, places = np.unique(np.append(self.targets, later.targets), return_inverse=True)
        codes = places[self.codes], places[len(self.targets) :][later.codes]
        weights = [np.ones(len(p.codes)) if p.weights is None else p.weights for p in pair]
        parts = bits, (self.sizes, later.sizes), codes, weights
        return _compact(targets, *map(np.concatenate, parts))

    def pool(self, trees: Trees) -> "Pool":
        """Built on first use. `trees` are always the same."""
        if "_pool" not in vars(self):
            vars(self)["_pool"] = Pool.of(self, trees)
        return vars(self)["_pool"]


@dataclass(frozen=True, eq=False)
class Pool:
    """The samples as the kernel reads them."""

    leaf_values: np.ndarray
    starts: np.ndarray | None
    values: np.ndarray
    shares: np.ndarray
    most: int  # that one row's leaves can hold

    @classmethod
    def of(cls, samples: LeafSamples, trees: Trees) -> "Pool":
        leaf_values, values = trees.value.ravel(), samples.targets[samples.codes].astype(float)
        if not len(values):
            return cls(leaf_values, None, values, values, len(trees))
        counts = samples.counts(trees)
        bounds, is_sampled = starts(counts), counts > 0
        weights = np.ones(len(values)) if samples.weights is None else samples.weights.astype(float)
        totals = np.add.reduceat(weights, bounds[:-1][is_sampled])
        shares = weights / np.repeat(totals, counts[is_sampled])
        largest = np.maximum.reduceat(counts, trees.split_start[:-1] + np.arange(len(trees)))
        return cls(leaf_values, bounds, values, shares, int(np.maximum(largest, 1).sum()))

    def quantiles(self, leaves: np.ndarray, rising: np.ndarray) -> np.ndarray:
        parts = self.leaf_values, self.starts, self.values, self.shares, self.most
        return pooled_quantiles(leaves, *parts, rising)


@dataclass(frozen=True, eq=False)
class LeafSampler:
    """Samples each tree as it is grown, while the grower still knows its leaves' rows."""

    targets: np.ndarray  # of the grower's rows
    numbers: dict[int, int]  # of the trees, by their seeds
    n_trees: int
    max_samples: int | str | None  # in a leaf
    is_clamped: bool  # whether a monotone constraint may move a value away from its targets

    @cached_property
    def _coded(self) -> tuple[np.ndarray, np.ndarray]:
        values, codes = np.unique(self.targets, return_inverse=True)
        return values, codes.astype(float)

    def __call__(self, tree: Trees, rows: Any, weights: np.ndarray | None, seed: int) -> TreeSample:
        is_sampled = np.asarray(tree.impurity) > (-1 if self.is_clamped else 0)
        leaves = is_sampled.nonzero()[0]
        if not len(leaves):
            return is_sampled, 1, _NOTHING, _NOTHING
        size = self.max_samples or len(self.targets)
        if isinstance(size, str):
            size = max(1, AUTO_SAMPLES // (self.n_trees * len(leaves)))
        size = min(int(size), len(self.targets))
        # Each tree takes other quantiles of its leaves, so that together they miss none.
        offset = (0.5 + self.numbers[seed] * _GOLDEN) % 1
        entries = sample_leaves(rows, tree.count, leaves, self._coded[1], weights, size, offset)
        return is_sampled, size, entries[0].astype(np.uint32), _single_if_exact(entries[1])

    def join(self, samples: list[TreeSample]) -> LeafSamples:
        bits, sizes, codes, weights = zip(*samples, strict=True)
        values = self._coded[0] if any(map(len, codes)) else np.empty(0)
        parts = np.concatenate(bits), np.array(sizes), *map(np.concatenate, (codes, weights))
        return _compact(values, *parts)


_NOTHING = np.empty(0, np.uint8)


def _compact(
    targets: np.ndarray, bits: np.ndarray, sizes: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> LeafSamples:
    occurs = np.zeros(len(targets), bool)
    occurs[codes] = True
    return LeafSamples(
        np.packbits(bits),
        narrowest(sizes),
        _single_if_exact(targets[occurs]),
        narrowest(np.cumsum(occurs) - occurs)[codes],
        None if (weights == 1).all() else narrowest(weights),
    )


def _single_if_exact(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        single = numbers.astype(np.float32)
    return single if (single == numbers).all() else numbers
