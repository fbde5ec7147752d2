"""Decide each feature's bins from the training rows. Dense and sparse input get the same ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ensembles._kernels.columns import Columns
from ensembles._kernels.edges import choose_edges
from ensembles._kernels.team import Team
from ensembles.boosting.rows import Rows
from ensembles.data import Schema

# Edges come from a quarter of the rows, within these limits: sorting them all would take a tenth
# of a fit, and place the edges no better.
MIN_SAMPLE_ROWS = 100_000
MAX_SAMPLE_ROWS = 200_000
MAX_FEW_LEVELS = 255  # up to here a categorical feature is treated as scikit-learn treats it
# In a feature with more levels, those with fewer rows than this could hardly ever be split off.
# They join the missing bin, which so learns what to predict for unseen levels.
MIN_LEVEL_ROWS = 10
COUNTED_ROWS = 1 << 20
MAX_NONZERO_SHARE = 1 / 8  # of a mostly-zero feature; with more, a byte a row is the quicker
# Past this many features, most of a fit would go into scanning bins of a row or two. So there a
# mostly-zero feature gets a bin for each smallest leaf that its non-zeros could fill.
MAX_FEW_FEATURES = 1000
BYTE_BINS = 255


class Rule(NamedTuple):
    table: np.ndarray  # a numeric feature's edges, or the bin of missing and of each level
    n_bins: int  # with the missing bin, which is the last
    has_many_levels: bool = False
    is_mostly_zero: bool = False


class _Sample(NamedTuple):
    values: np.ndarray  # sorted
    weights: np.ndarray | None
    n_nonzero: int


def fit_rules(
    team: Team, rows: Rows, schema: Schema, max_bins: int, min_rows: int
) -> dict[int, Rule]:
    """By feature, in order. One with too few non-zeros for a leaf of `min_rows` may be left out."""
    spread, is_categorical, n_levels = rows.spread, schema.is_categorical, schema.n_levels
    n_sampled = min(max(spread.n_rows // 4, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS, spread.n_rows)
    places = rows.sample(n_sampled)
    weights = None if rows.weights is None else _whole_numbers(rows.weights[places])
    are_many, most_nonzeros = schema.n_features > MAX_FEW_FEATURES, MAX_NONZERO_SHARE * n_sampled

    def count_leaves(n_nonzero: Any) -> Any:
        return n_nonzero * spread.n_rows // (n_sampled * min(min_rows, spread.n_rows))

    if isinstance(rows.table.columns, csr_array):
        matrix = sparse_part(rows.table.columns, None, rows.numbers_at(places))
        is_needed = count_leaves(np.diff(matrix.indptr).astype(np.int64)) >= are_many
        features = np.flatnonzero(is_needed)
        take: Any = _SparseSamples(matrix[features], weights)
    else:
        features = np.arange(schema.n_features)
        take = _DenseSamples(Columns(rows.table.columns), rows.numbers_at(places), weights)

    def summarise(item: int) -> Any:
        if is_categorical[feature := int(features[item])]:
            return _count_levels(rows, feature, n_levels[feature])
        return take(item)

    def describe(item: int, summaries: Sequence[Any]) -> Rule | None:
        if is_categorical[features[item]]:
            return _bin_levels(np.sum(summaries, axis=0))
        sample, most_bins = _joined(summaries), max_bins
        n_leaves, is_mostly_zero = count_leaves(sample.n_nonzero), sample.n_nonzero <= most_nonzeros
        if are_many and not n_leaves:
            return None
        if are_many and is_mostly_zero:
            most_bins = min(max_bins, BYTE_BINS, 2 + n_leaves)
        edges = _find_edges(sample, most_bins)
        return Rule(edges, len(edges) + 2, is_mostly_zero=is_mostly_zero)

    described = spread.describe_each(team, len(features), summarise, describe)
    rules = {at: rule for at, rule in zip(features.tolist(), described, strict=True) if rule}
    return rules or {0: Rule(np.empty(0), 2)}


def sparse_part(matrix: csr_array, features: np.ndarray | None, rows: np.ndarray | None) -> Any:
    """Some rows of a sparse table's columns; None stands for all."""
    matrix = matrix if features is None or len(features) == matrix.shape[0] else matrix[features]
    if rows is not None and not np.array_equal(rows, np.arange(matrix.shape[1])):
        matrix = matrix[:, rows]
        matrix.sort_indices()
    return matrix


class _DenseSamples:
    def __init__(self, columns: Columns, rows: np.ndarray, weights: np.ndarray | None) -> None:
        self._columns, self._rows, self._weights = columns, rows, weights

    def __call__(self, feature: int) -> _Sample:
        values = self._columns.take(feature, self._rows)
        return _sorted(values, self._weights, int(np.count_nonzero(values != 0)))


class _SparseSamples:
    """A column's zeros are one value, with the weight of them all."""

    def __init__(self, matrix: csr_array, weights: np.ndarray | None) -> None:
        weights = np.ones(matrix.shape[1], np.int64) if weights is None else weights
        bounds, sizes = matrix.indptr.astype(np.int64), np.diff(matrix.indptr)
        entry_weights, has_zeros = weights[matrix.indices], sizes < matrix.shape[1]
        of_zeros = weights.sum() - np.diff(np.append(0, np.cumsum(entry_weights))[bounds])
        self._values = np.insert(matrix.data, bounds[1:][has_zeros], 0)
        self._weights = np.insert(entry_weights, bounds[1:][has_zeros], of_zeros[has_zeros])
        self._bounds, self._sizes = [0, *np.cumsum(sizes + has_zeros).tolist()], sizes.tolist()

    def __call__(self, feature: int) -> _Sample:
        run = slice(self._bounds[feature], self._bounds[feature + 1])
        return _sorted(self._values[run], self._weights[run], self._sizes[feature])


def _whole_numbers(weights: np.ndarray) -> np.ndarray:
    """Relative weights as integers, whose sums do not depend on how ties were sorted."""
    return np.clip(np.rint(weights * 2.0**12), 1, 2.0**32).astype(np.int64)


def _sorted(values: np.ndarray, weights: np.ndarray | None, n_nonzero: int) -> _Sample:
    if weights is None:
        values.sort()
        return _Sample(values, None, n_nonzero)
    order = values.argsort()
    return _Sample(values[order], weights[order], n_nonzero)


def _joined(samples: Sequence[_Sample]) -> _Sample:
    """All workers' samples as one."""
    if len(samples) == 1:
        return samples[0]
    values, weights, counts = zip(*samples, strict=True)
    all_weights = None if weights[0] is None else np.concatenate(weights)
    return _sorted(np.concatenate(values), all_weights, sum(counts))


def _find_edges(sample: _Sample, max_bins: int) -> np.ndarray:
    n_present = sample.values.searchsorted(np.nan)
    weights = np.ones(n_present, np.int64) if sample.weights is None else sample.weights[:n_present]
    return choose_edges(sample.values[:n_present], weights, max_bins)


def _count_levels(rows: Rows, feature: int, n_levels: int) -> np.ndarray:
    """Missing values first. Helper threads' arrays are never in files, hence the short runs."""
    column, counts = rows.table.columns[feature], np.zeros(n_levels + 1, np.intp)
    for start in range(0, len(rows), COUNTED_ROWS):
        run = slice(start, start + COUNTED_ROWS)
        codes = column[run if rows.numbers is None else rows.numbers[run]]
        counts += np.bincount(np.add(codes, 1, dtype=np.intp), minlength=n_levels + 1)
    return counts


def _bin_levels(counts: np.ndarray) -> Rule:
    counts[0] = 0
    are_many = bool(np.count_nonzero(counts) > MAX_FEW_LEVELS)
    has_bin = counts >= (MIN_LEVEL_ROWS if are_many else 1)
    level_bins = np.where(has_bin, np.cumsum(has_bin) - 1, has_bin.sum()).astype(np.uint32)
    return Rule(level_bins, int(level_bins[0]) + 1, are_many)
