"""Which rows each member of a fit holds out."""

import math
from collections.abc import Iterator

import numpy as np

from ensembles.boosting.rows import Rows, count_held


def random_folds(
    rows: Rows, size: float, n_folds: int, stratify: bool, seed: int
) -> Iterator[np.ndarray]:
    """Masks of a share or number of the rows. Shares of 1 / k take turns and do not overlap.

    Groups are held out whole. Otherwise `stratify` gives each class its share of each fold.
    """
    n_held = count_held(size, rows.spread.n_rows)
    if rows.groups is not None:
        yield from _group_folds(rows.groups, n_held, n_folds, np.random.RandomState(seed))
        return
    spread, classes = rows.spread, rows.targets if stratify else None
    n_parts = round(min(1 / size, spread.n_rows))
    if n_folds == 1 or not math.isclose(n_parts * size, 1) or not 1 < n_parts <= spread.n_rows / 4:
        yield from (spread.hold_out(n_held, seed + fold, classes) for fold in range(n_folds))
        return
    can_leave = np.True_
    if classes is not None:  # a class of one row stays in training
        n_classes = int(spread.extremes(classes)[1]) + 1
        can_leave = (spread.add(np.bincount(classes, minlength=n_classes)) > 1)[classes]
    for fold in range(n_folds):
        if fold % n_parts == 0:
            parts = spread.folds(n_parts, seed + fold, classes)
        yield (parts == fold % n_parts) & can_leave


def _group_folds(
    groups: np.ndarray, n_held: int, n_folds: int, random: np.random.RandomState
) -> Iterator[np.ndarray]:
    sizes = np.bincount(groups)
    order = random.permutation(np.flatnonzero(sizes))
    if len(order) < 2:
        raise ValueError(
            "groups has only one group, so none can be held out. Pass X_val, or set "
            "early_stopping=False and n_members=1."
        )
    for _ in range(n_folds):
        n_groups = int(np.abs(np.cumsum(sizes[order[:-1]]) - n_held).argmin()) + 1
        yield np.isin(groups, order[:n_groups])
        order = np.roll(order, -n_groups)
