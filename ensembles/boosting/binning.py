"""Decide each feature's bins from the training rows, and translate grown trees back to values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensembles._kernels.binning import Bins
from ensembles._kernels.columns import Columns
from ensembles._kernels.edges import choose_edges
from ensembles._kernels.leafwise import SPLIT_DTYPE
from ensembles._kernels.team import Team
from ensembles.boosting.rows import Rows
from ensembles.data import Schema
from ensembles.model.trees import Trees, starts

# Edges come from a quarter of the rows, within these limits: sorting them all would take a tenth
# of a fit, and place the edges no better.
MIN_SAMPLE_ROWS = 100_000
MAX_SAMPLE_ROWS = 200_000
MAX_FEW_LEVELS = 255  # up to here a categorical feature is treated as scikit-learn treats it
# In a feature with more levels, those with fewer rows than this could hardly ever be split off.
# They join the missing bin, which so learns what to predict for unseen levels.
MIN_LEVEL_ROWS = 10
COUNTED_ROWS = 1 << 20

Sample = tuple[np.ndarray, np.ndarray | None]  # sorted values, and their weights


class GrownTree(NamedTuple):
    """A tree in terms of bins."""

    splits: np.ndarray  # of the leaf-wise kernel's SPLIT_DTYPE
    routes: np.ndarray  # for each categorical split, whether each bin goes left
    value: np.ndarray  # (n_leaves, n_values)
    n_rows: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Binning:
    """`rules` holds a numeric feature's edges, or the bin of missing and of each level."""

    rules: list[np.ndarray]
    n_bins: np.ndarray  # with the missing bin, which is the last
    is_categorical: np.ndarray
    has_many_levels: np.ndarray

    @classmethod
    def fit(cls, team: Team, rows: Rows, schema: Schema, max_bins: int) -> "Binning":
        spread = rows.spread
        sample = rows.sample(min(max(spread.n_rows // 4, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS))
        columns, numbers = Columns(rows.table.columns), rows.numbers_at(sample)
        weights = None if rows.weights is None else _whole_numbers(rows.weights[sample])
        is_categorical, n_levels = schema.is_categorical, schema.n_levels

        def summarise(feature: int) -> Any:
            if is_categorical[feature]:
                return _count_levels(rows, feature, n_levels[feature])
            return _sorted(columns.take(feature, numbers), weights)

        def describe(feature: int, summaries: Sequence[Any]) -> tuple[np.ndarray, int, bool]:
            if not is_categorical[feature]:
                edges = _find_edges(summaries, max_bins)
                return edges, len(edges) + 2, False
            level_bins, are_many = _bin_levels(np.add.reduce(summaries))
            return level_bins, level_bins[0] + 1, are_many

        described = spread.describe_each(team, schema.n_features, summarise, describe)
        rules, n_bins, many = zip(*described, strict=True)
        return cls(list(rules), np.array(n_bins, np.intc), is_categorical, np.array(many))

    def apply(self, team: Team, rows: Rows) -> Bins:
        return Bins(team, Columns(rows.table.columns), rows.numbers, self.rules, self.n_bins)

    def to_trees(self, grown: list[GrownTree], n_values: int) -> Trees:
        # np.concatenate is slow on structured arrays, since it compares their fields.
        splits = np.frombuffer(b"".join(tree.splits.data for tree in grown), SPLIT_DTYPE)
        feature, has_set = splits["feature"].copy(), splits["route_start"] >= 0
        # The cut after a feature's last bin parts the missing values from all others.
        edges = [
            np.append([] if is_categorical else rule, np.inf)
            for rule, is_categorical in zip(self.rules, self.is_categorical, strict=True)
        ]
        first_edge = starts(np.array([len(some) for some in edges]))
        threshold = np.concatenate(edges)[first_edge[feature] + splits["bin"]]
        threshold[has_set] = np.arange(has_set.sum())
        sets = self._sets(feature[has_set], _joined([tree.routes for tree in grown], np.uint8))
        return Trees(
            split_start=starts(np.array([len(tree.splits) for tree in grown], np.int64)),
            feature=feature,
            threshold=threshold,
            missing_left=splits["missing_left"].astype(bool),
            left=splits["left"].copy(),
            right=splits["right"].copy(),
            gain=splits["gain"].copy(),
            value=_joined([tree.value.ravel() for tree in grown], float).reshape(-1, n_values),
            count=_joined([tree.n_rows for tree in grown], float).astype(np.uint32),
            weight=_joined([tree.weight for tree in grown], float),
            set_start=starts(np.array([len(levels) for levels in sets], np.int64)),
            set_levels=_joined(sets, np.int32),
        )

    def _sets(self, features: np.ndarray, routes: np.ndarray) -> list[np.ndarray]:
        """For each route, the levels that do not go the way of the missing bin."""
        level_of_bin = {
            feature: np.flatnonzero(self.rules[feature][1:] != self.rules[feature][0])
            for feature in set(features.tolist())
        }
        bounds = starts(self.n_bins[features]).tolist()
        return [
            level_of_bin[feature][routes[start : stop - 1] != routes[stop - 1]]
            for feature, start, stop in zip(features.tolist(), bounds, bounds[1:], strict=False)
        ]


def _joined(parts: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)


def _whole_numbers(weights: np.ndarray) -> np.ndarray:
    """Relative weights as integers, whose sums do not depend on how ties were sorted."""
    return np.clip(np.rint(weights * 2.0**12), 1, 2.0**32).astype(np.int64)


def _sorted(values: np.ndarray, weights: np.ndarray | None) -> Sample:
    if weights is None:
        values.sort()
        return values, None
    order = np.argsort(values)
    return values[order], weights[order]


def _find_edges(samples: Sequence[Sample], max_bins: int) -> np.ndarray:
    """From each worker's sorted sample."""
    values, weights = samples[0]
    if len(samples) > 1:
        all_values, all_weights = zip(*samples, strict=True)
        weights = None if weights is None else np.concatenate(all_weights)
        values, weights = _sorted(np.concatenate(all_values), weights)
    n_present = np.searchsorted(values, np.nan)
    weights = np.ones(n_present, np.int64) if weights is None else weights[:n_present]
    return choose_edges(values[:n_present], weights, max_bins)


def _count_levels(rows: Rows, feature: int, n_levels: int) -> np.ndarray:
    """Missing values first. Helper threads' arrays are never in files, hence the short runs."""
    column, counts = rows.table.columns[feature], np.zeros(n_levels + 1, np.intp)
    for start in range(0, len(rows), COUNTED_ROWS):
        run = slice(start, start + COUNTED_ROWS)
        codes = column[run if rows.numbers is None else rows.numbers[run]]
        counts += np.bincount(np.add(codes, 1, dtype=np.intp), minlength=n_levels + 1)
    return counts


def _bin_levels(counts: np.ndarray) -> tuple[np.ndarray, bool]:
    counts[0] = 0
    are_many = bool(np.count_nonzero(counts) > MAX_FEW_LEVELS)
    has_bin = counts >= (MIN_LEVEL_ROWS if are_many else 1)
    return np.where(has_bin, np.cumsum(has_bin) - 1, has_bin.sum()).astype(np.uint32), are_many
