"""A table with each value replaced by its rank, made once and shared by any number of trees."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from ensembles._kernels.columns import Columns
from ensembles._kernels.distinct import distinct, rank_columns
from ensembles._kernels.float_keys import find_plain_features, write_keys
from ensembles._kernels.ranks import Ranks
from ensembles._kernels.team import Team
from ensembles.data.limits import check_table
from ensembles.data.table import Table
from ensembles.model.trees import starts

# A feature with at most one entry in this many rows lists them, whatever form it came in. Any
# other has a dense column, which then takes at most a few times the memory of its entries.
ROWS_PER_LISTED_ENTRY = 16
RANKING_WORK = 30  # rough CPU cycles for one cell
CELLS_PER_TASK = 1 << 17  # enough to hide the cost of its memory
CACHE_LINE = 64
FLOAT_LANES = 8  # in the widest vector


class _Ranked(NamedTuple):
    """Some consecutive features. The arrays of sizes have one number for each."""

    values: np.ndarray
    n_values: np.ndarray
    dense: np.ndarray
    dense_size: np.ndarray
    entry_rows: np.ndarray
    entry_ranks: np.ndarray
    n_entries: np.ndarray
    zero_rank: np.ndarray


class Floats(NamedTuple):
    """The features that random cuts can be drawn for a vector at a time."""

    keys: np.ndarray  # (n_rows, n_lanes) float32, rounded up
    lane_of: np.ndarray  # for each feature; -1 if it has none
    is_rounded: np.ndarray  # for each lane


@dataclass(frozen=True, eq=False)
class RankedTable:
    """A value's rank is its place among its feature's distinct values; missing comes after them.

    Each ``*_start`` array has an offset for every feature and one for the end.
    """

    n_rows: int
    is_categorical: np.ndarray
    values: np.ndarray  # ascending within a feature; for a categorical one, its codes
    value_start: np.ndarray
    dense: np.ndarray  # bytes: columns of 8, 16 or 32-bit ranks, padded to a multiple of 4 rows
    dense_start: np.ndarray
    entry_rows: np.ndarray  # the rows that are not zero, for the features that list them
    entry_ranks: np.ndarray
    entry_start: np.ndarray
    zero_rank: np.ndarray  # -1 for a feature that lists nothing

    @classmethod
    def of(
        cls, team: Team, table: Table, is_categorical: np.ndarray, rows: np.ndarray | None = None
    ) -> "RankedTable":
        """Rank the given rows of `table`, or all of them."""
        n_rows = table.n_rows if rows is None else len(rows)
        check_table(n_rows, len(is_categorical))
        if issparse(table.columns):
            matrix: csr_array = table.columns
            parts: list[Any] = [_rank_sparse(matrix if rows is None else matrix[:, rows])]
        else:
            rows = np.arange(n_rows) if rows is None else rows
            marks, most_listed = is_categorical.view(np.uint8), n_rows // ROWS_PER_LISTED_ENTRY
            rank = partial(rank_columns, Columns(table.columns), rows, marks, most_listed)
            features, step = range(len(marks)), max(1, CELLS_PER_TASK // n_rows)
            parts = team.map(rank, [features[first : first + step] for first in features[::step]])
        joined = _Ranked(*map(np.concatenate, zip(*parts, strict=True)))
        return cls(
            n_rows=n_rows,
            is_categorical=is_categorical,
            values=joined.values,
            value_start=starts(joined.n_values),
            dense=joined.dense,
            dense_start=starts(joined.dense_size),
            entry_rows=joined.entry_rows,
            entry_ranks=joined.entry_ranks,
            entry_start=starts(joined.n_entries),
            zero_rank=joined.zero_rank,
        )

    @cached_property
    def floats(self) -> Floats:
        """Made of the dense numeric features that have neither gaps nor extremes."""
        ranks = Ranks(self)
        features, lane_of = find_plain_features(ranks), np.full(len(self.zero_rank), -1, np.int32)
        lane_of[features] = np.arange(len(features))
        keys = _aligned_floats(self.n_rows, -(-len(features) // FLOAT_LANES) * FLOAT_LANES)
        return Floats(keys, lane_of, write_keys(ranks, features, keys))


def _aligned_floats(n_rows: int, width: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    block = np.zeros(4 * n_rows * width + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + 4 * n_rows * width].view(np.float32).reshape(n_rows, width)


def _padded(n_rows: int) -> int:
    return -(-n_rows // 4) * 4


def _is_listed(n_entries: Any, n_rows: int) -> Any:
    return n_entries * ROWS_PER_LISTED_ENTRY <= n_rows


def _dense_column(n_rows: int, ranks: np.ndarray, n_ranks: int) -> np.ndarray:
    column = np.zeros(_padded(n_rows), np.min_scalar_type(n_ranks - 1))
    column[:n_rows] = ranks
    return column.view(np.uint8)


def _rank_sparse(matrix: csr_array) -> _Ranked:
    """Rank all features in one sort, in which each that has a zero gets one more entry for it."""
    n_features, n_rows = matrix.shape
    matrix.sort_indices()
    n_entries = np.diff(matrix.indptr).astype(np.int64)
    has_zero = np.flatnonzero(n_entries < n_rows)
    features = np.concatenate([np.repeat(np.arange(n_features), n_entries), has_zero])
    numbers, places = distinct(np.concatenate([matrix.data, np.zeros(len(has_zero))]))
    pairs, ranks = np.unique(features * len(numbers) + places, return_inverse=True)
    owners, values = pairs // len(numbers), numbers[pairs % len(numbers)]
    n_ranks = np.bincount(owners, minlength=n_features)
    ranks = (ranks - starts(n_ranks)[features]).astype(np.int32)
    zero_rank = np.zeros(n_features, np.int64)
    zero_rank[has_zero], ranks = ranks[matrix.nnz :], ranks[: matrix.nnz]

    is_listed = _is_listed(n_entries, n_rows)
    dense, dense_size = [np.empty(0, np.uint8)], np.zeros(n_features, np.int64)
    for feature in np.flatnonzero(~is_listed):
        entries = slice(matrix.indptr[feature], matrix.indptr[feature + 1])
        column = np.full(n_rows, zero_rank[feature])
        column[matrix.indices[entries]] = ranks[entries]
        dense.append(_dense_column(n_rows, column, int(n_ranks[feature])))
        dense_size[feature] = len(dense[-1])
    is_kept, is_value = np.repeat(is_listed, n_entries), ~np.isnan(values)
    return _Ranked(
        values=values[is_value],
        n_values=np.bincount(owners[is_value], minlength=n_features),
        dense=np.concatenate(dense),
        dense_size=dense_size,
        entry_rows=matrix.indices[is_kept].astype(np.int32),
        entry_ranks=ranks[is_kept],
        n_entries=n_entries * is_listed,
        zero_rank=np.where(is_listed, zero_rank, -1),
    )
