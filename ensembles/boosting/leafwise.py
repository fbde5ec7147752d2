"""The histogram grower: binned rows, and the kernels that turn gradients into trees."""

import math
from dataclasses import replace

import numpy as np

from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.features import FeatureChoice
from ensembles._kernels.gradients import LossKind
from ensembles._kernels.histogram import Shard
from ensembles._kernels.layout import Layout
from ensembles._kernels.leafwise import LeafwiseGrower
from ensembles._kernels.leaves import Leaves
from ensembles._kernels.panels import Panels
from ensembles._kernels.partition import Partition
from ensembles._kernels.quantiles import LeafQuantiles
from ensembles._kernels.small import MAX_EXACT_ROWS, SmallShard
from ensembles._kernels.source import HistogramSource
from ensembles._kernels.summed import Summed
from ensembles._kernels.team import Team
from ensembles._kernels.values import leaf_values, route_missing
from ensembles.boosting.binning import Binning, GrownTree
from ensembles.boosting.grids import Grids, is_swayed_by_rounding
from ensembles.boosting.losses import Units
from ensembles.boosting.sampling import Sampling
from ensembles.boosting.scores import Scores
from ensembles.boosting.selection import SpreadQuantiles
from ensembles.boosting.settings import Growth, TreeSettings
from ensembles.boosting.sketching import Sketching
from ensembles.data import Schema
from ensembles.model.trees import Trees

# Both are scikit-learn's numbers, here relative to a row of typical weight.
MIN_HESSIAN = 1e-3
LEVEL_SMOOTHING = 10.0
LEAST_HESSIAN = 1e-20  # stands in for a minimum of zero, since gains divide by hessians
# Cutting levels of pure noise at their median gains 2 / pi times the noise's variance for each.
# With hundreds of levels that would beat real splits, so such features' gains are charged for it.
LEVEL_COST = 2 / math.pi
NOISE_ROWS = 4096  # from which that variance is estimated
# With more bins, waiting leaves' histograms leave the cache, and small leaves are summed afresh.
CACHED_BINS = 10_000
MIN_KEPT_ROWS = 1000
MAX_ROOT_BYTES = 1 << 25  # past this, all classes share one cached root; the model is the same


class HistogramGrower:
    """Grows trees on the training rows, and keeps their scores and the validation rows' current."""

    def __init__(
        self,
        team: Team,
        schema: Schema,
        settings: TreeSettings,
        units: Units,
        train: Scores,
        validation: Scores | None,
        binning: Binning | None = None,
    ) -> None:
        rows, loss = train.rows, train.loss
        self._settings, self._units = settings, units
        self._train, self._validation = train, validation
        self._spread = spread = rows.spread
        self._grown: list[GrownTree] = []
        binning = binning or Binning.fit(team, rows, schema, settings.max_bins, settings.min_rows)
        self._binning = binning.without(settings.hidden)
        bins = self._binning.apply(team, rows)
        has_missing = spread.combine(bins.has_missing, np.logical_or)
        self._growth = growth = _growth(settings, self._binning, has_missing, train, units)

        self._noise_sample = spread.sample(NOISE_ROWS) if growth.has_many_levels.any() else None
        # With classes and no weights, the rows that rounding hides are those already fitted.
        self._may_regrow = not loss.is_for_classes or rows.weights is not None
        self._sampling = Sampling(team, spread, settings) if settings.row_share < 1 else None
        self._n_values = loss.n_scores if settings.has_vector_leaves else 1
        self._sketching = None
        if self._n_values > 1:
            self._sketching = Sketching(team, spread, settings.seed, loss.kind == LossKind.SOFTMAX)

        self._n_caches = loss.n_scores // self._n_values
        if self._sampling or 24 * int(growth.n_bins.sum()) * self._n_caches > MAX_ROOT_BYTES:
            self._n_caches = 1
        self._grids = Grids(team, spread, self._n_caches, loss.kind == LossKind.SQUARED)
        layout = Layout(growth.n_bins, has_missing, bins.zero_bins)
        marks = self._sampling.marks if self._sampling else None
        partition = Partition(team, bins, growth.max_leaves, marks)
        self._leaves = Leaves(partition, rows.weights, rows.weight_step)
        if spread.n_rows <= MAX_EXACT_ROWS and layout.n_slots == layout.n_narrow_slots:
            source: HistogramSource = SmallShard(bins, layout, partition, self._grids.rounded)
        else:
            source = Shard(team, Panels(team, bins, layout), partition, self._grids.rounded)
        source = source if spread.link is None else Summed(team, source, layout, spread)
        features, groups = self._binning.features, settings.interactions.groups
        choice = FeatureChoice(
            len(features),
            None if groups is None else groups[:, features],
            settings.interactions.max_features,
            settings.feature_share,
            settings.tree_feature_share,
        )
        self._kernel = LeafwiseGrower(team, source, layout, choice, growth)
        self._quantiles = [
            LeafQuantiles(partition, rows.targets_of(output), rows.weights, rows.weight_step, level)
            if spread.link is None
            else SpreadQuantiles(self._leaves, rows, output, level)
            for output in range(loss.n_scores)
            if (level := loss.leaf_quantile(output)) is not None
        ]
        if validation is not None:
            held_bins = self._binning.apply(team, validation.rows)
            self._held_partition = Partition(team, held_bins, growth.max_leaves)
            self._held_leaves = Leaves(self._held_partition)

    def add_round(self, number: int, gradients: np.ndarray) -> None:
        n_rows = self._sampling.draw(number, gradients) if self._sampling else self._spread.n_rows
        if self._sketching:
            pairs, fine_steps = self._sketching.project(number, gradients)
            splits, routes, _ = self._grow(number, 0, pairs, n_rows)
            self._add_tree(splits, routes, gradients, slice(None), fine_steps)
            return
        for output, pairs in enumerate(gradients):
            tree = number * len(gradients) + output
            splits, routes, fine_steps = self._grow(tree, output % self._n_caches, pairs, n_rows)
            self._add_tree(splits, routes, gradients, slice(output, output + 1), fine_steps)

    def trees(self) -> Trees:
        return self._binning.to_trees(self._grown, self._n_values)

    def _grow(
        self, tree: int, cache: int, pairs: np.ndarray, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray, list[float]]:
        """A tree's splits and routes, and steps on which sums of `pairs` are exact."""
        level_cost = self._level_cost(pairs)
        if self._sampling:
            pairs = self._sampling.scale(pairs)
        for is_exact in (False, True):
            steps = self._grids.round(pairs, cache, is_exact)
            splits, routes = self._kernel.grow(self._settings.seed, tree, n_rows, level_cost)
            if not (self._may_regrow and is_swayed_by_rounding(splits, steps, n_rows)):
                break
        return splits, routes, steps.fine

    def _add_tree(
        self,
        splits: np.ndarray,
        routes: np.ndarray,
        gradients: np.ndarray,
        outputs: slice,
        fine_steps: list[float],
    ) -> None:
        """Give the leaves their values for some outputs, and add those to the scores."""
        sums, sizes = self._leaves.sums(gradients[outputs], fine_steps)
        sums, sizes = self._spread.add_each(sums, sizes)
        (counts, weights), growth, scores = sizes.T, self._growth, self._train.values[outputs]
        route_missing(splits, routes, weights, growth.n_bins)
        if self._quantiles:
            # Stand in for the gradients, so that each leaf's Newton step is its quantile.
            for kernel, pairs, score in zip(self._quantiles[outputs], sums, scores, strict=True):
                pairs[:, 0], pairs[:, 1] = -kernel.compute(score, counts), 1
            growth = replace(growth, l1=0, l2=0, max_step=self._settings.max_step or math.inf)
        unit = self._units.gradient / self._units.hessian
        values = leaf_values(splits, sums, counts, growth)
        values *= unit * self._settings.learning_rate

        self._leaves.add_values(values, scores)
        if self._validation is not None:
            self._held_partition.follow(splits, routes)
            self._held_leaves.add_values(values, self._validation.values[outputs])
        typical_weight = self._train.rows.typical_weight
        with np.errstate(over="ignore"):
            splits["gain"] *= unit * self._units.gradient * typical_weight
            weights = weights * typical_weight
        self._grown.append(GrownTree(splits, routes, values.T, counts.copy(), weights))

    def _level_cost(self, pairs: np.ndarray) -> float:
        if self._noise_sample is None:
            return 0.0
        sample = self._spread.gather(pairs.take(self._noise_sample, axis=0), self._noise_sample)
        gradient, hessian = sample.T.astype(float)
        squares, rank = gradient * gradient, int(0.99 * (len(sample) - 1))
        # A few wild rows must not price the feature out of every node.
        squares = np.minimum(squares, np.partition(squares, rank)[rank])
        return LEVEL_COST * exact_sum(squares) / (exact_sum(hessian) or 1)


def _growth(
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
