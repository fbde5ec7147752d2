"""Express every split of a model as a test on one byte a row, for the replay kernel.

A plane holds one byte for each row of a block, and a split sends a row right where
``(byte & mask) > threshold``, as signed bytes. A numeric feature's byte is its rank among the
thresholds that the model uses; it has two planes, with NaN last and with NaN first. A categorical
feature's bytes hold the outcomes of its splits, a bit each, looked up by level.
"""

from dataclasses import dataclass

import numpy as np

from ensembles.model.trees import Trees

MAX_LEAVES = 256  # a row's place in a tree is one byte
MAX_THRESHOLDS = 254  # with NaN, their ranks fill a byte
BITS_PER_PLANE = 7  # the eighth is the sign
MAX_PLANES = 1 << 15  # 8 MB a thread; past this, and MAX_TABLE_BYTES, walking is the better way
MAX_TABLE_BYTES = 1 << 26


@dataclass(frozen=True, eq=False)
class Encoder:
    """Makes some consecutive planes from one feature."""

    feature: int
    first_plane: int
    table: np.ndarray  # sorted thresholds, or bytes shaped (planes, entries)
    entries: np.ndarray | None = None  # the entry of missing, then of each level


class Planes:
    """`tests` is (n_splits, 3): each split's plane, mask and threshold."""

    def __init__(self, n_splits: int) -> None:
        self.encoders: list[Encoder] = []
        self.n_planes = 0
        self.tests = np.empty((n_splits, 3), np.int32)

    def add_numeric(self, trees: Trees, feature: int, splits: np.ndarray) -> None:
        thresholds, ranks = np.unique(trees.threshold[splits], return_inverse=True)
        pair, rank = np.divmod(ranks, MAX_THRESHOLDS)
        missing_left = trees.missing_left[splits]
        self.tests[splits, 0] = self.n_planes + 2 * pair + missing_left
        self.tests[splits, 1] = -1
        self.tests[splits, 2] = rank + missing_left - 128
        for start in range(0, len(thresholds), MAX_THRESHOLDS):
            table = thresholds[start : start + MAX_THRESHOLDS]
            self.encoders.append(Encoder(feature, self.n_planes, table))
            self.n_planes += 2

    def add_categorical(
        self, trees: Trees, feature: int, splits: np.ndarray, n_levels: int
    ) -> bool:
        """Returns False if the feature's tables would be too large."""
        distinct: dict[tuple[bytes, bool], int] = {}
        numbers = [
            distinct.setdefault((trees.levels_of(split).tobytes(), missing_left), len(distinct))
            for split, missing_left in zip(splits, trees.missing_left[splits].tolist(), strict=True)
        ]
        sets = [np.frombuffer(levels, trees.set_levels.dtype) for levels, _ in distinct]
        listed = np.unique(np.concatenate(sets))
        n_planes = -(-len(sets) // BITS_PER_PLANE)
        if n_planes * len(listed) > MAX_TABLE_BYTES:
            return False

        entries = np.zeros(n_levels + 1, np.int32)  # entry 0 serves all levels in no set
        entries[listed + 1] = np.arange(1, len(listed) + 1)
        table = np.zeros((n_planes, len(listed) + 1), np.uint8)
        for number, (levels, (_, missing_left)) in enumerate(zip(sets, distinct, strict=True)):
            plane, bit = divmod(number, BITS_PER_PLANE)
            if not missing_left:
                table[plane] ^= 1 << bit
            table[plane, entries[levels + 1]] ^= 1 << bit
        planes, bits = np.divmod(numbers, BITS_PER_PLANE)
        self.tests[splits] = np.column_stack([self.n_planes + planes, 1 << bits, 0 * bits])
        self.encoders.append(Encoder(feature, self.n_planes, table, entries))
        self.n_planes += n_planes
        return True


def plan_planes(trees: Trees, is_categorical: np.ndarray, n_levels: np.ndarray) -> Planes | None:
    """None for a model that replay does not fit."""
    if np.diff(trees.split_start).max(initial=0) >= MAX_LEAVES:
        return None
    planes = Planes(len(trees.feature))
    for feature, splits in trees.splits_by_feature():
        if not is_categorical[feature]:
            planes.add_numeric(trees, feature, splits)
        elif not planes.add_categorical(trees, feature, splits, n_levels[feature]):
            return None
    return planes if planes.n_planes <= MAX_PLANES else None
