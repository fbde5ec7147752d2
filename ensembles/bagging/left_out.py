"""Where the rows that each tree left out of its bag end up in that tree."""

from collections.abc import Iterator

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.routes import Routes
from ensembles.bagging.bootstrap import Sampling
from ensembles.boosting.spread import Spread
from ensembles.data import Table
from ensembles.model.averaged import AveragedModel
from ensembles.threads import thread_team

MAX_CURVE_ROWS = 20_000
MAX_CURVE_CELLS = 1 << 20  # of rows and values
_ROW_WORK, _DRAW_WORK = 60, 8  # rough CPU cycles, for one tree
_TASK_SPLITS = 1 << 16

Bag = tuple[Sampling, int]  # how a member's rows were drawn, and its seed


def some_rows(sampling: Sampling, size: int) -> np.ndarray:
    """Some of the rows that have weight, from all over the table."""
    places = Spread.whole(sampling.n_kept).sample(size)
    return places if sampling.kept is None else sampling.kept[places]


def is_drawn(sampling: Sampling, seed: int) -> np.ndarray:
    """For each row of the user's table."""
    weights = sampling.member_weights(seed)
    drawn = np.ones(sampling.n_kept, bool) if weights is None else weights > 0
    if sampling.kept is None:
        return drawn
    mask = np.zeros(sampling.n_rows, bool)
    mask[sampling.kept] = drawn
    return mask


def was_grown_on(model: AveragedModel, number: int, bag: Bag, table: Table) -> bool:
    """Whether the rows that a tree drew from this table fill its leaves as they did in fit."""
    if table.n_rows != bag[0].n_rows:
        return False
    trees = model.trees
    routes = Routes(trees, number, number + 1, model.schema.is_categorical, Columns(table.columns))
    first, last = trees.split_start[number] + number, trees.split_start[number + 1] + number
    leaves = routes.leaves(number, np.flatnonzero(is_drawn(*bag))) - first
    return bool(
        (np.bincount(leaves, minlength=last + 1 - first) >= trees.count[first : last + 1]).all()
    )


def left_out_leaves(
    model: AveragedModel, bags: list[Bag], table: Table, rows: np.ndarray, n_jobs: int | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each tree, the places in `rows` that it left out, and their leaves among all trees'."""
    trees, columns = model.trees, Columns(table.columns)
    is_categorical = model.schema.is_categorical

    def walk(numbers: range) -> list[tuple[np.ndarray, np.ndarray]]:
        routes = Routes(trees, numbers.start, numbers.stop, is_categorical, columns)
        places = [(~is_drawn(*bags[number])[rows]).nonzero()[0] for number in numbers]
        return [(at, routes.leaves(n, rows[at])) for n, at in zip(numbers, places, strict=True)]

    step = max(1, min(_TASK_SPLITS * len(trees) // len(trees.count), 32))
    tasks = [range(start, min(start + step, len(trees))) for start in range(0, len(trees), step)]
    work = len(trees) * (_ROW_WORK * len(rows) + _DRAW_WORK * table.n_rows)
    with thread_team(n_jobs, work) as team:
        return [pair for part in team.map(walk, tasks) for pair in part]


def running_sums(
    model: AveragedModel, bags: list[Bag], table: Table, rows: np.ndarray, n_jobs: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """After each tree, the same two arrays: the rows' sums and counts of out-of-bag values."""
    trees = model.trees
    sums, counts = np.zeros((len(rows), trees.value.shape[1])), np.zeros(len(rows))
    for places, leaves in left_out_leaves(model, bags, table, rows, n_jobs):
        at = leaves if trees.value_row is None else trees.value_row.take(leaves)
        sums[places] = sums.take(places, axis=0) + trees.value.take(at, axis=0)
        counts[places] += 1
        yield sums, counts


def score_curve(
    model: AveragedModel,
    bags: list[Bag],
    table: Table,
    targets: np.ndarray,
    has_classes: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Rows of a number of trees and the out-of-bag accuracy or R2 of so many, on some rows."""
    trees = model.trees
    size = min(MAX_CURVE_ROWS, MAX_CURVE_CELLS // trees.value.shape[1] + 1)
    rows = some_rows(bags[-1][0], size)
    targets, curve, due = targets[rows], [], 1
    for done, (sums, counts) in enumerate(running_sums(model, bags, table, rows, n_jobs), 1):
        if done in (due, len(bags)):
            due, seen = done + 1 + done // 4, counts.nonzero()[0]
            if len(seen):
                means = sums.take(seen, axis=0) / counts[seen, np.newaxis]
                curve.append((done, _score(means, targets[seen], has_classes)))
    return np.array(curve, float).reshape(-1, 2)


def _score(means: np.ndarray, targets: np.ndarray, has_classes: bool) -> float:
    """As scikit-learn's defaults, without their millisecond of checks."""
    if has_classes:
        return float(
            (means.reshape(*targets.shape, -1).argmax(axis=2) == targets).all(axis=1).mean()
        )
    errors, spread = np.square(means - targets).mean(axis=0), targets.var(axis=0)
    return float(
        np.where(spread > 0, 1 - errors / np.where(spread > 0, spread, 1), errors == 0).mean()
    )
