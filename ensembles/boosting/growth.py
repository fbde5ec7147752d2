"""Translate what the user asks of a tree into the leaf-wise kernel's terms."""

import numpy as np

from ensembles._kernels.gradients import LossKind
from ensembles.boosting.binning import Binning
from ensembles.boosting.losses import Units
from ensembles.boosting.scores import Scores
from ensembles.boosting.settings import Growth, TreeSettings

# Both are scikit-learn's numbers, here relative to a row of typical weight.
MIN_HESSIAN = 1e-3
LEVEL_SMOOTHING = 10.0
LEAST_HESSIAN = 1e-20  # stands in for a minimum of zero, since gains divide by hessians
# With more bins, waiting leaves' histograms leave the cache, and small leaves are summed afresh.
CACHED_BINS = 10_000
MIN_KEPT_ROWS = 1000


def growth_for(
    settings: TreeSettings, binning: Binning, has_missing: np.ndarray, train: Scores, units: Units
) -> Growth:
    n_rows, weight = train.rows.spread.n_rows, train.rows.typical_weight
    max_depth = min(settings.max_depth or n_rows, n_rows, 2**31 - 1)
    possible_leaves = min(max(n_rows // settings.min_rows, 1), 2 ** min(max_depth, 30))
    min_hessian, unit = MIN_HESSIAN, units.gradient / units.hessian
    if settings.min_child_weight is not None:
        min_hessian = max(settings.min_child_weight / weight / units.hessian, LEAST_HESSIAN)
    max_step = train.loss.max_step
    if settings.max_step and train.loss.kind != LossKind.PINBALL:  # whose steps are quantiles
        max_step = settings.max_step / unit
    numeric_bins = binning.n_bins[~binning.is_categorical].sum()
    may_rebuild = numeric_bins > max(CACHED_BINS, binning.n_bins.sum() / 2)
    may_rebuild &= train.rows.spread.link is None  # where every histogram is a message
    return Growth(
        n_bins=binning.n_bins,
        is_categorical=binning.is_categorical,
        has_many_levels=binning.has_many_levels,
        hides_missing=has_missing & (settings.row_share < 1),
        monotone=settings.monotone[binning.features],
        max_leaves=min(settings.max_leaves or possible_leaves, possible_leaves),
        max_depth=max_depth,
        min_rows=min(settings.min_rows, n_rows),
        min_hessian=min_hessian,
        l1=settings.l1 / weight / units.gradient,
        l2=settings.l2 / weight / units.hessian,
        min_gain=settings.min_gain / weight / units.gradient / unit,
        max_step=max_step,
        level_smoothing=LEVEL_SMOOTHING,
        is_depthwise=settings.is_depthwise,
        n_random_cuts=settings.n_random_cuts,
        path_smoothing=settings.path_smoothing,
        min_kept_rows=min(n_rows // 10, MIN_KEPT_ROWS) if may_rebuild else 0,
    )
