"""Calibrate bagged trees on the rows that each of them left out."""

import numpy as np

from ensembles.bagging.left_out import Bag, left_out_leaves, some_rows
from ensembles.data import Table
from ensembles.model.averaged import AveragedModel
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.scatter import Scatter, Votes

MAX_ROWS = 4096  # they fix a coverage of 90% to half a point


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
    rows, n_trees = some_rows(bags[-1][0], MAX_ROWS), len(bags)
    places, leaves = zip(*left_out_leaves(model, bags, table, rows, n_jobs), strict=True)
    votes = Votes.of_some(model.trees, np.concatenate(places), np.concatenate(leaves), len(rows))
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
