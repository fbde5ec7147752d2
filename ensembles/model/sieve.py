"""Build the tables with which the sieve kernel predicts one row."""

from dataclasses import dataclass

import numpy as np

from ensembles._kernels.sieve import MAX_FEATURES, Sieve, order_leaves
from ensembles.model.planes import MAX_THRESHOLDS
from ensembles.model.trees import Trees

MAX_LEAVES = 32  # the bits of a word
MAX_TABLE_BYTES = 1 << 23  # the tables grow with trees times thresholds, and must stay in cache
_ALL = np.uint32(0xFFFFFFFF)


@dataclass(frozen=True, eq=False)
class Mesh:
    """One feature's `masks`, shaped (entries, trees). The last entry is for missing values."""

    feature: int
    masks: np.ndarray
    thresholds: np.ndarray | None = None  # a number's entry is how many of these it exceeds
    entries: np.ndarray | None = None  # the entry of missing, then of each level


def make_sieve(trees: Trees, is_categorical: np.ndarray, n_levels: np.ndarray) -> Sieve | None:
    """None for a model that the sieve does not fit."""
    n_splits, by_feature = np.diff(trees.split_start), list(trees.splits_by_feature())
    if n_splits.max(initial=0) >= MAX_LEAVES or len(by_feature) > MAX_FEATURES:
        return None
    if trees.value.shape[1] > 1:
        return None
    masks, places = order_leaves(trees)
    tree_of_split = np.repeat(np.arange(len(trees)), n_splits)
    meshes: list[Mesh] = []
    room = MAX_TABLE_BYTES // (4 * len(trees))
    for feature, splits in by_feature:
        is_numeric = not is_categorical[feature]
        sets = [] if is_numeric else [trees.levels_of(split) for split in splits]
        keys = np.unique(trees.threshold[splits] if is_numeric else np.concatenate(sets))
        if is_numeric:
            keys = keys[keys < np.inf]  # nothing exceeds it; its splits only part missing values
        room -= len(keys) + 2
        if room < 0 or (is_numeric and len(keys) > MAX_THRESHOLDS):
            return None
        table = np.full((len(keys) + 2, len(trees)), _ALL)
        owners, missing_left = tree_of_split[splits], trees.missing_left[splits]
        if is_numeric:
            ranks = np.searchsorted(keys, trees.threshold[splits])
            np.bitwise_and.at(table, (ranks + 1, owners), masks[splits])
            table[-1] = _ALL
            np.bitwise_and.accumulate(table[:-1], out=table[:-1])
            np.bitwise_and.at(table[-1], owners, np.where(missing_left, _ALL, masks[splits]))
            meshes.append(Mesh(feature, table, thresholds=keys))
            continue
        entries = np.full(n_levels[feature] + 1, len(table) - 1)
        entries[keys + 1] = np.arange(len(keys))
        for split, tree, levels in zip(splits, owners, sets, strict=True):
            goes_right = np.full(len(table), not trees.missing_left[split])
            goes_right[entries[levels + 1]] ^= True
            table[goes_right, tree] &= masks[split]
        meshes.append(Mesh(feature, table, entries=entries))

    values = np.zeros((len(trees), MAX_LEAVES))
    values[np.repeat(np.arange(len(trees)), n_splits + 1), places] = trees.value[:, 0]
    return Sieve(meshes, values)
