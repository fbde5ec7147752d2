"""Turn gradients into one tree after another, on binned rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ensembles._kernels.binning import Bins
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
from ensembles._kernels.small import SmallShard
from ensembles._kernels.source import HistogramSource
from ensembles._kernels.summed import Summed
from ensembles._kernels.team import Team
from ensembles._kernels.values import leaf_values, route_missing
from ensembles.boosting.binning import GrownTree
from ensembles.boosting.grids import Grids, is_swayed_by_rounding
from ensembles.boosting.losses import Units
from ensembles.boosting.sampling import Sampling
from ensembles.boosting.scores import Scores
from ensembles.boosting.selection import SpreadQuantiles
from ensembles.boosting.settings import Growth, TreeSettings
from ensembles.boosting.sketching import Sketching

# Cutting levels of pure noise at their median gains 2 / pi times the noise's variance for each.
# With hundreds of levels that would beat real splits, so such features' gains are charged for it.
LEVEL_COST = 2 / math.pi
NOISE_ROWS = 4096  # from which that variance is estimated
MAX_ROOT_BYTES = 1 << 25  # past this, all classes share one cached root; the model is the same


@dataclass(frozen=True, eq=False)
class Site:
    """What all tree makers of a fit share. They write only their own outputs' scores."""

    settings: TreeSettings
    growth: Growth
    units: Units
    train: Scores
    validation: Scores | None
    features: np.ndarray
    bins: Bins
    held_bins: Bins | None
    layout: Layout
    panels: Panels | None  # None for a small table
    sampling: Sampling | None


class TreeMaker:
    """Grows the trees of some outputs, and keeps those outputs' scores current."""

    def __init__(self, team: Team, site: Site, outputs: range) -> None:
        settings, growth, rows, loss = site.settings, site.growth, site.train.rows, site.train.loss
        self._settings, self._growth, self._units = settings, growth, site.units
        self._train, self._validation, self._outputs = site.train, site.validation, outputs
        self._spread = spread = rows.spread
        self._noise_sample = spread.sample(NOISE_ROWS) if growth.has_many_levels.any() else None
        # With classes and no weights, the rows that rounding hides are those already fitted.
        self._may_regrow = not loss.is_for_classes or rows.weights is not None
        self._sampling, self._sketching = site.sampling, None
        if settings.has_vector_leaves and loss.n_scores > 1:
            self._sketching = Sketching(team, spread, settings.seed, loss.kind == LossKind.SOFTMAX)

        root_bytes = 24 * int(growth.n_bins.sum()) * loss.n_scores
        shares_root = self._sampling or self._sketching or root_bytes > MAX_ROOT_BYTES
        self._n_caches = 1 if shares_root else len(outputs)
        self._grids = Grids(team, spread, self._n_caches, loss.kind == LossKind.SQUARED)
        marks = self._sampling.marks if self._sampling else None
        partition = Partition(team, site.bins, growth.max_leaves, marks)
        self._leaves = Leaves(partition, rows.weights, rows.weight_step)
        self._kernel = _make_kernel(team, site, partition, self._grids)
        self._quantiles = {
            output: LeafQuantiles(
                partition, rows.targets_of(output), rows.weights, rows.weight_step, level
            )
            if spread.link is None
            else SpreadQuantiles(self._leaves, rows, output, level)
            for output in outputs
            if (level := loss.leaf_quantile(output)) is not None
        }
        if site.held_bins is not None:
            self._held_partition = Partition(team, site.held_bins, growth.max_leaves)
            self._held_leaves = Leaves(self._held_partition)

    def make_trees(self, number: int, gradients: np.ndarray, n_rows: int) -> list[GrownTree]:
        """This maker's part of a round, which has sampled `n_rows` rows."""
        if self._sketching:
            pairs, fine_steps = self._sketching.project(number, gradients)
            splits, routes, _ = self._grow(number, 0, pairs, n_rows)
            return [self._finish(splits, routes, gradients, slice(None), fine_steps)]
        trees = []
        for place, output in enumerate(self._outputs):
            tree, cache = number * len(gradients) + output, place % self._n_caches
            splits, routes, fine_steps = self._grow(tree, cache, gradients[output], n_rows)
            outputs = slice(output, output + 1)
            trees.append(self._finish(splits, routes, gradients, outputs, fine_steps))
        return trees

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

    def _finish(
        self,
        splits: np.ndarray,
        routes: np.ndarray,
        gradients: np.ndarray,
        outputs: slice,
        fine_steps: list[float],
    ) -> GrownTree:
        """Give the leaves their values for some outputs, and add those to the scores."""
        sums, sizes = self._leaves.sums(gradients[outputs], fine_steps)
        sums, sizes = self._spread.add_each(sums, sizes)
        (counts, weights), growth, scores = sizes.T, self._growth, self._train.values[outputs]
        route_missing(splits, routes, weights, growth.n_bins)
        if self._quantiles:
            # Stand in for the gradients, so that each leaf's Newton step is its quantile.
            kernels = [self._quantiles[output] for output in range(len(gradients))[outputs]]
            for kernel, pairs, score in zip(kernels, sums, scores, strict=True):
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
        return GrownTree(splits, routes, values.T, counts.copy(), weights)

    def _level_cost(self, pairs: np.ndarray) -> float:
        if self._noise_sample is None:
            return 0.0
        sample = self._spread.gather(pairs.take(self._noise_sample, axis=0), self._noise_sample)
        gradient, hessian = sample.T.astype(float)
        squares, rank = gradient * gradient, int(0.99 * (len(sample) - 1))
        # A few wild rows must not price the feature out of every node.
        squares = np.minimum(squares, np.partition(squares, rank)[rank])
        return LEVEL_COST * exact_sum(squares) / (exact_sum(hessian) or 1)


def _make_kernel(team: Team, site: Site, partition: Partition, grids: Grids) -> LeafwiseGrower:
    settings, spread = site.settings, site.train.rows.spread
    groups = settings.interactions.groups
    if site.panels is None:
        source: HistogramSource = SmallShard(site.bins, site.layout, partition, grids.rounded)
    else:
        source = Shard(team, site.panels, partition, grids.rounded)
    if spread.link is not None:
        source = Summed(team, source, site.layout, spread)
    choice = FeatureChoice(
        len(site.features),
        None if groups is None else groups[:, site.features],
        settings.interactions.max_features,
        settings.feature_share,
        settings.tree_feature_share,
    )
    return LeafwiseGrower(team, source, site.layout, choice, site.growth)
