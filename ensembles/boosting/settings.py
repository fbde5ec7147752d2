"""Checked settings, as the round loop and the growers take them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Interactions:
    """A branch uses the features of one group, or any `max_features` of them."""

    groups: np.ndarray | None = None  # a mask, (n_groups, n_features)
    max_features: int = 0


@dataclass(frozen=True, eq=False)
class TreeSettings:
    """What the user asks of each tree, in the user's units."""

    learning_rate: float
    max_leaves: int | None
    max_depth: int | None
    min_rows: int
    l2: float
    feature_share: float
    max_bins: int
    monotone: np.ndarray  # int8, by feature
    interactions: Interactions
    seed: int
    l1: float = 0.0
    min_child_weight: float | None = None  # None for a floor that is relative to a typical row
    min_gain: float = 0.0
    max_step: float | None = None  # before the learning rate; None for the loss's own
    is_depthwise: bool = False
    tree_feature_share: float = 1.0
    row_share: float = 1.0
    sampling: str = "uniform"  # or "goss" or "mvs"
    has_vector_leaves: bool = False  # one tree a round, whose leaves add to all scores
    n_random_cuts: int = 0  # tried for each feature in a node; zero tries all
    path_smoothing: float = 0.0  # in rows: how far a node's value is drawn to its parent's
    hidden: tuple[int, ...] = ()  # features that no tree uses


@dataclass(frozen=True, eq=False)
class Growth:
    """The leaf-wise kernel's settings, in the units of the gradients that it sums."""

    n_bins: np.ndarray  # by feature, with the missing bin
    is_categorical: np.ndarray
    has_many_levels: np.ndarray  # whose splits pay for each level
    hides_missing: np.ndarray  # which may be missing in rows that a round does not sample
    monotone: np.ndarray
    max_leaves: int
    max_depth: int
    min_rows: int
    min_hessian: float
    l2: float
    max_step: float
    level_smoothing: float
    l1: float = 0.0
    min_gain: float = 0.0
    is_depthwise: bool = False
    n_random_cuts: int = 0
    path_smoothing: float = 0.0
    min_kept_rows: int = 0  # in a leaf whose histogram is worth keeping
    pool_bytes: int = 1 << 28  # for the histograms of leaves that wait to be split
