"""Decide each feature's bins from the training rows, and translate grown trees back to values."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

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
        sample = rows.sample(min(max(len(rows) // 4, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS))
        find_edges = partial(
            _find_edges,
            Columns(rows.table.columns),
            rows.numbers_at(sample),
            None if rows.weights is None else _whole_numbers(rows.weights[sample]),
            max_bins,
        )
        is_categorical, n_levels = schema.is_categorical, schema.n_levels

        def describe(feature: int) -> tuple[np.ndarray, int, bool]:
            if not is_categorical[feature]:
                edges = find_edges(feature)
                return edges, len(edges) + 2, False
            level_bins, are_many = _bin_levels(rows, feature, n_levels[feature])
            return level_bins, level_bins[0] + 1, are_many

        rules, n_bins, many = zip(*team.map(describe, range(schema.n_features)), strict=True)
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


def _find_edges(
    table: Columns, rows: np.ndarray, weights: np.ndarray | None, max_bins: int, feature: int
) -> np.ndarray:
    values = table.take(feature, rows)
    if weights is None:
        values.sort()
        weights = np.ones(len(values), np.int64)
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    n_present = np.searchsorted(values, np.nan)
    return choose_edges(values[:n_present], weights[:n_present], max_bins)


def _bin_levels(rows: Rows, feature: int, n_levels: int) -> tuple[np.ndarray, bool]:
    codes = rows.table.columns[feature]
    codes = codes if rows.numbers is None else codes[rows.numbers]
    counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=n_levels + 1)
    counts[0] = 0
    are_many = bool(np.count_nonzero(counts) > MAX_FEW_LEVELS)
    has_bin = counts >= (MIN_LEVEL_ROWS if are_many else 1)
    return np.where(has_bin, np.cumsum(has_bin) - 1, has_bin.sum()).astype(np.uint32), are_many
