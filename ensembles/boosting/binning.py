"""A table's bins: from values to bins for a grower, and from its trees back to values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ensembles._kernels.binning import Bins
from ensembles._kernels.columns import Columns
from ensembles._kernels.leafwise import SPLIT_DTYPE
from ensembles._kernels.team import Team
from ensembles.boosting.bin_rules import BYTE_BINS, fit_rules, sparse_part
from ensembles.boosting.rows import Rows
from ensembles.data import Schema
from ensembles.model.trees import Trees, starts

MIN_LISTED = 32  # mostly-zero features; fewer are added up faster as bytes


class GrownTree(NamedTuple):
    """A tree in terms of bins."""

    splits: np.ndarray  # of the leaf-wise kernel's SPLIT_DTYPE
    routes: np.ndarray  # for each categorical split, whether each bin goes left
    value: np.ndarray  # (n_leaves, n_values)
    n_rows: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Binning:
    """The grower's features are the table's `features`, and the other fields are by those."""

    features: np.ndarray
    rules: list[np.ndarray]  # a numeric feature's edges, or the bin of missing and of each level
    n_bins: np.ndarray  # with the missing bin, which is the last
    is_categorical: np.ndarray
    has_many_levels: np.ndarray
    is_listed: np.ndarray  # kept as a list of non-zeros, which affects speed only

    @classmethod
    def fit(cls, team: Team, rows: Rows, schema: Schema, max_bins: int, min_rows: int) -> "Binning":
        by_feature = fit_rules(team, rows, schema, max_bins, min_rows)
        rules, *others = zip(*by_feature.values(), strict=True)
        n_bins, has_many_levels, is_mostly_zero = map(np.array, others)
        features, is_listed = np.array(list(by_feature)), is_mostly_zero & (n_bins <= BYTE_BINS + 1)
        is_listed &= np.count_nonzero(is_listed) >= MIN_LISTED
        is_categorical, n_bins = schema.is_categorical[features], n_bins.astype(np.intc)
        return cls(features, list(rules), n_bins, is_categorical, has_many_levels, is_listed)

    def without(self, features: tuple[int, ...]) -> "Binning":
        """Less some of the table's features, unless none would be left."""
        kept = np.flatnonzero(~np.isin(self.features, features))
        if len(kept) in (0, len(self.features)):
            return self
        arrays = {name: array[kept] for name, array in vars(self).items() if name != "rules"}
        return Binning(rules=[self.rules[place] for place in kept], **arrays)

    def apply(self, team: Team, rows: Rows) -> Bins:
        columns, numbers = rows.table.columns, rows.numbers
        if isinstance(columns, csr_array):
            columns, numbers = sparse_part(columns, self.features, numbers), None
        elif len(self.features) < len(columns):
            columns = [columns[feature] for feature in self.features]
        return Bins(team, Columns(columns), numbers, self.rules, self.n_bins, self.is_listed)

    def to_trees(self, grown: list[GrownTree], n_values: int) -> Trees:
        # np.concatenate is slow on structured arrays, since it compares their fields.
        splits = np.frombuffer(b"".join(tree.splits.data for tree in grown), SPLIT_DTYPE)
        feature, has_set = splits["feature"], splits["route_start"] >= 0
        # The cut after a feature's last bin parts the missing values from all others.
        used, places = np.unique(feature, return_inverse=True)
        edges = [
            np.append([] if self.is_categorical[at] else self.rules[at], np.inf) for at in used
        ]
        first_edge = starts(np.array([len(some) for some in edges], np.int64))
        threshold = _joined(edges, float)[first_edge[places] + splits["bin"]]
        threshold[has_set] = np.arange(has_set.sum())
        sets = self._sets(feature[has_set], _joined([tree.routes for tree in grown], np.uint8))
        return Trees(
            split_start=starts(np.array([len(tree.splits) for tree in grown], np.int64)),
            feature=self.features[feature].astype(np.int32),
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
