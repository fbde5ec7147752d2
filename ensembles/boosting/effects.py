"""Target statistics: what the training rows say of each level, or combination of levels.

A level's effect is its rows' mean target less the overall mean, shrunk towards zero. A model
predicts with the effects of all rows. But a row must never be described by its own target, so a
member trains on effects from its other folds, and validates on those of its training rows alone.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ensembles.boosting.losses import Loss
from ensembles.boosting.rows import Rows
from ensembles.data import Table
from ensembles.data.derived import COUNT, DerivedSchema, Lookup

PRIOR_ROWS = 10.0  # of typical weight and no effect, added to each level; 1 to 20 do as well
N_FOLDS = 5  # more folds come closer to leaving one row out, from which trees can read its target

Sources = tuple[int, ...]
Fold = tuple[Rows, Rows | None]  # what a member trains on, and what it leaves out


def keys_of(rows: Rows, sources: Sources, n_levels: np.ndarray) -> np.ndarray:
    """Each row's key, as a `Lookup` defines it."""
    keys = np.zeros(len(rows), np.int64)
    for source in sources:
        keys = keys * (int(n_levels[source]) + 1) + rows.among(rows.table.columns[source]) + 1
    return keys


class Cells:
    """The combinations of some columns' levels that the rows have."""

    def __init__(self, rows: Rows, n_levels: np.ndarray, sources: Sources) -> None:
        keys, places = np.unique(keys_of(rows, sources, n_levels), return_inverse=True)
        self.sources, self.keys = sources, rows.spread.combine(keys, np.union1d)
        self._cell_of = _by_table_row(rows, np.searchsorted(self.keys, keys)[places], np.int32)

    def of(self, rows: Rows) -> np.ndarray:
        return rows.among(self._cell_of)

    def sums(self, rows: Rows, values: np.ndarray | None = None) -> np.ndarray:
        return rows.spread.add(np.bincount(self.of(rows), values, len(self.keys)))

    def sums_by_fold(self, rows: Rows, folds: np.ndarray, values: np.ndarray) -> np.ndarray:
        places = self.of(rows) + folds * len(self.keys)
        sums = np.bincount(places, values, N_FOLDS * len(self.keys))
        return rows.spread.add(sums).reshape(N_FOLDS, -1)


def learn_lookups(rows: Rows, loss: Loss, cells: Sequence[Cells], n_effects: int) -> list[Lookup]:
    """For each of `cells`, its counts and its effects on some scores."""
    rows, lookups = rows.normalised(), []
    scores = leading_scores(rows, loss, n_effects)
    deviations, weights = [_deviations(rows, loss, score) for score in scores], _weights(rows)
    for each in cells:
        lookups.append(Lookup(each.sources, COUNT, each.keys, each.sums(rows).astype(float), 0.0))
        totals = each.sums(rows, weights) + PRIOR_ROWS
        for score, values in zip(scores, deviations, strict=True):
            effects = each.sums(rows, values) / totals
            lookups.append(Lookup(each.sources, score, each.keys, effects, 0.0))
    return lookups


def leading_scores(rows: Rows, loss: Loss, limit: int) -> list[int]:
    """The first outputs, or the commonest classes."""
    if rows.targets.ndim == 2:
        return list(range(min(rows.targets.shape[1], limit)))
    if not _is_multiclass(rows, loss):
        return [0]
    counts = rows.spread.add(np.bincount(rows.targets, minlength=loss.n_scores))
    return sorted(np.argsort(-counts, kind="stable")[:limit].tolist())


def cross_fitted(
    schema: DerivedSchema, loss: Loss, rows: Rows, folds: Iterable[Fold], seed: int
) -> Iterator[Fold]:
    """Move each member's rows to a table of its own. That of `rows` has the derived columns."""
    lookups = {
        feature: each
        for feature, each in enumerate(schema.derived, schema.source.n_features)
        if isinstance(each, Lookup)
    }
    cells = cache(partial(Cells, rows, schema.n_levels))
    counts = {
        feature: _by_table_row(rows, _count_others(rows, cells(each.sources)))
        for feature, each in lookups.items()
        if each.statistic == COUNT
    }
    for number, (train, held) in enumerate(folds):
        table = rows.table
        if lookups:
            columns = counts | _effects(lookups, cells, loss, train, held, seed + number)
            table = Table(table.n_rows, [columns.get(*pair) for pair in enumerate(table.columns)])
        yield replace(train, table=table), None if held is None else replace(held, table=table)


def _effects(
    lookups: dict[int, Lookup],
    cells_of: Callable[[Sources], Cells],
    loss: Loss,
    train: Rows,
    held: Rows | None,
    seed: int,
) -> dict[int, np.ndarray]:
    train, columns = train.normalised(), {}
    folds, weights = _folds(train, seed), _weights(train)
    deviations = cache(partial(_deviations, train, loss))
    for feature, lookup in lookups.items():
        if lookup.statistic == COUNT:
            continue
        cells = cells_of(lookup.sources)
        sums = cells.sums_by_fold(train, folds, deviations(lookup.statistic))
        totals = cells.sums_by_fold(train, folds, weights)
        all_sums, all_totals = sums.sum(axis=0), totals.sum(axis=0)
        effects = (all_sums - sums) / (all_totals - totals + PRIOR_ROWS)
        columns[feature] = _by_table_row(train, effects[folds, cells.of(train)])
        if held is not None:
            effects = all_sums / (all_totals + PRIOR_ROWS)
            columns[feature][held.numbers] = effects[cells.of(held)]
    return columns


def _folds(rows: Rows, seed: int) -> np.ndarray:
    if rows.groups is None:
        return rows.spread.folds(N_FOLDS, seed).astype(np.intp)
    ids, groups = np.unique(rows.groups, return_inverse=True)
    return (np.random.RandomState(seed % 2**32).permutation(len(ids)) % N_FOLDS)[groups]


def _count_others(rows: Rows, cells: Cells) -> np.ndarray:
    """A new row's count holds neither itself nor its group, so a training row's must not."""
    counts = cells.sums(rows)[cells.of(rows)]
    if rows.groups is None:
        return counts - 1
    pairs = rows.groups.astype(np.int64) * len(cells.keys) + cells.of(rows)
    _, places, own = np.unique(pairs, return_inverse=True, return_counts=True)
    return counts - own[places]


def _deviations(rows: Rows, loss: Loss, score: int) -> np.ndarray:
    """Weighted, and on a grid where their sums are exact."""
    targets = rows.targets == score if _is_multiclass(rows, loss) else rows.targets_of(score)
    deviations = targets - rows.spread.exact_sum(targets, rows.weights) / rows.total_weight
    deviations = deviations * rows.all_weights
    step = math.ldexp(1, max(math.frexp(rows.spread.exact_sum(np.abs(deviations)))[1] - 50, -1000))
    return np.rint(deviations / step) * step


def _weights(rows: Rows) -> np.ndarray:
    return np.rint(rows.all_weights / rows.weight_step) * rows.weight_step


def _is_multiclass(rows: Rows, loss: Loss) -> bool:
    return loss.is_for_classes and loss.n_scores > 1 and rows.targets.ndim == 1


def _by_table_row(rows: Rows, values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    column: np.ndarray = np.zeros(rows.table.n_rows, dtype)
    column[slice(None) if rows.numbers is None else rows.numbers] = values
    return column
