"""Calibrate bagged trees on the rows that each of them left out."""

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.routes import Routes
from ensembles.bagging.bootstrap import Sampling
from ensembles.boosting.spread import Spread
from ensembles.data import Table
from ensembles.model.averaged import AveragedModel
from ensembles.threads import thread_team
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.scatter import Scatter, Votes

MAX_ROWS = 4096  # they fix a coverage of 90% to half a point
_ROW_WORK, _DRAW_WORK = 60, 8  # rough CPU cycles, for one tree
_TASK_SPLITS = 1 << 16

Bag = tuple[Sampling, int]  # how a member's rows were drawn, and its seed


def calibration_rows(sampling: Sampling) -> np.ndarray:
    """Some of the rows that have weight, from all over the table."""
    places = Spread.whole(sampling.n_kept).sample(MAX_ROWS)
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


def calibrate_out_of_bag(
    model: AveragedModel,
    bags: list[Bag],
    table: Table,
    targets: np.ndarray,
    criterion: str,
    n_jobs: int | None,
) -> Calibration | None:
    """None if no row was left out by two trees. All of `bags` are from this table."""
    if all(sampling.n_draws is None for sampling, _ in bags):
        return None
    rows, n_trees = calibration_rows(bags[-1][0]), len(bags)
    votes = Votes.of_some(model.trees, *_leaves(model, bags, table, rows, n_jobs), len(rows))
    usable = np.flatnonzero(votes.n_trees >= 2)
    if not len(usable):
        return None
    votes, rows = votes.at(usable), rows[usable]
    scatter = Scatter.learn(criterion, votes, n_trees)
    scales = scatter.of(votes)
    scores = np.abs(targets[rows] - votes.means) / scales
    # A row's own trees are fewer than all, and their mean is noisier by a known amount.
    surplus = (votes.between * (1 / votes.n_trees - 1 / n_trees) / np.square(scales)).sum()
    share = 1 - surplus / (np.square(scores).sum() or 1.0)
    kept = bags[-1][0].kept
    lowest = (targets if kept is None else targets[kept]).min()
    return Calibration.of(scatter, scores * np.sqrt(max(share, 0.5)), lowest >= 0)


def _leaves(
    model: AveragedModel, bags: list[Bag], table: Table, rows: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """A place in `rows` and its leaf, for each tree that left that row out."""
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
        places, leaves = zip(
            *(pair for part in team.map(walk, tasks) for pair in part), strict=True
        )
    return np.concatenate(places), np.concatenate(leaves)
