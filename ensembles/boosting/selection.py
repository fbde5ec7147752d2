"""Exact quantiles of values that lie on several workers, as the quantile kernel defines them.

A quantile's 64 bits are found a byte at a time, from the workers' counts of each next byte.
"""

from dataclasses import dataclass

import numpy as np

from ensembles._kernels.leaves import Leaves
from ensembles._kernels.quantiles import quantile_of
from ensembles.boosting.rows import Rows
from ensembles.boosting.spread import Spread

_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True, eq=False)
class SpreadQuantiles:
    """Takes the place of the kernel `LeafQuantiles`, for one output."""

    leaves: Leaves
    rows: Rows
    output: int
    quantile: float

    def compute(self, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
        residuals, leaves = self.rows.targets_of(self.output) - scores, self.leaves.of_rows()
        return group_quantiles(self.rows, residuals, leaves, len(counts), self.quantile)


def quantile_over(rows: Rows, values: np.ndarray, quantile: float) -> float:
    """Of one value for each row, under the rows' weights."""
    if rows.spread.link is None:
        return quantile_of(values, rows.weights, rows.weight_step, quantile)
    return float(group_quantiles(rows, values, np.zeros(len(rows), np.intp), 1, quantile)[0])


def group_quantiles(
    rows: Rows, values: np.ndarray, groups: np.ndarray, n_groups: int, quantile: float
) -> np.ndarray:
    """One for each group, of which each has a row on some worker."""
    spread, weights, groups = rows.spread, rows.weights, groups.astype(np.intp, copy=False)
    if weights is not None:
        weights = np.rint(weights / rows.weight_step) * rows.weight_step
    totals = spread.add(np.bincount(groups, weights, n_groups))
    if weights is not None:
        return _select(spread, values, groups, weights, quantile * totals)
    position = (totals - 1) * quantile
    lower = _select(spread, values, groups, None, np.floor(position) + 1)
    is_above, above = values > lower[groups], np.full(n_groups, np.inf)
    np.minimum.at(above, groups, np.where(is_above, values, np.inf))
    n_above = spread.add(np.bincount(groups, is_above, n_groups))
    is_tied = totals - n_above > np.floor(position) + 1
    above, fraction = spread.combine(above, np.minimum), position - np.floor(position)
    return lower + (np.where(is_tied | (fraction == 0), lower, above) - lower) * fraction


def _select(
    spread: Spread,
    values: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray | None,
    wanted: np.ndarray,
) -> np.ndarray:
    """Each group's smallest value at which the running weight reaches `wanted`."""
    bits = (values + 0.0).view(np.uint64)  # with no -0.0
    keys = bits ^ ((bits.view(np.int64) >> 63).view(np.uint64) | _SIGN)  # in the values' order
    each, found = np.arange(len(wanted)), np.zeros(len(wanted), np.uint64)
    passed, starts = np.zeros(len(wanted)), groups << 8
    for shift in range(56, -8, -8):
        cells = starts + (keys >> shift).astype(np.uint8)
        counts = np.bincount(cells, None, 256 * len(wanted))
        sums = counts if weights is None else np.bincount(cells, weights, len(counts))
        counts, sums = spread.add(np.array([counts, sums], float)).reshape(2, -1, 256)
        running = passed[:, None] + sums.cumsum(axis=1)
        byte = ((running >= wanted[:, None]) & (counts > 0)).argmax(axis=1)
        passed = running[each, byte] - sums[each, byte]
        found |= byte.astype(np.uint64) << shift
        kept = np.flatnonzero((np.arange(256) == byte[:, None]).ravel()[cells])
        keys, starts, weights = keys[kept], starts[kept], None if weights is None else weights[kept]
    return np.where(found >= _SIGN, found ^ _SIGN, ~found).view(np.float64)
