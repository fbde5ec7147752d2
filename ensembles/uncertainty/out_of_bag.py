"""Calibrate bagged trees on the rows that each of them left out."""

import numpy as np

from ensembles.bagging.left_out import Bag, left_out_leaves, some_rows
from ensembles.data import Table
from ensembles.model.averaged import AveragedModel
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.scatter import FEW_TREES, Scatter, Votes

# An eighth of the rows are scored, within these limits, which fix 90% to 0.8 and 0.5 points.
LEAST_ROWS, MAX_ROWS = 1500, 4096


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
    sampling, n_trees = bags[-1][0], len(bags)
    least = MAX_ROWS if n_trees < FEW_TREES else LEAST_ROWS  # since many are then dropped
    rows = some_rows(sampling, min(max(sampling.n_kept // 8, least), MAX_ROWS))
    places, leaves = zip(*left_out_leaves(model, bags, table, rows, n_jobs), strict=True)
    votes = Votes.of_some(model.trees, np.concatenate(places), np.concatenate(leaves), len(rows))
    # The scatter of very few trees is unlike that of all of them.
    usable = np.flatnonzero(votes.n_trees >= np.clip(round(votes.n_trees.mean()), 2, 4))
    if not len(usable):
        return None
    votes, rows = votes.at(usable), rows[usable]
    scatter = Scatter.learn(criterion, votes, n_trees)
    scales = scatter.of(votes)
    scores = np.abs(targets[rows] - votes.means) / scales
    # A row's own trees are fewer than all, and their mean is noisier by a known amount.
    surplus = (votes.between * (1 / votes.n_trees - 1 / n_trees) / np.square(scales)).mean()
    share = 1 - surplus / (np.square(scores).mean() or 1.0)
    lowest = (targets if sampling.kept is None else targets[sampling.kept]).min()
    return Calibration.of(scatter, scores * np.sqrt(max(share, 0.5)), lowest >= 0)
