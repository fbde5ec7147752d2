"""The histogram grower: binned rows, and the kernels that turn gradients into one tree."""

import math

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
from ensembles._kernels.rounding import Rounded
from ensembles._kernels.steps import coarse_steps, fine_steps
from ensembles._kernels.team import Team
from ensembles._kernels.values import finish_tree
from ensembles.boosting.binning import Binning, GrownTree
from ensembles.boosting.losses import Units
from ensembles.boosting.scores import Scores
from ensembles.boosting.settings import Growth, TreeSettings
from ensembles.data import Schema
from ensembles.model.trees import Trees

# Both are scikit-learn's numbers, here relative to a row of typical weight.
MIN_HESSIAN = 1e-3
LEVEL_SMOOTHING = 10.0
# Cutting levels of pure noise at their median gains 2 / pi times the noise's variance for each.
# With hundreds of levels that would beat real splits, so such features' gains are charged for it.
LEVEL_COST = 2 / math.pi
NOISE_ROWS = 4096  # from which that variance is estimated
# In units of the rounding noise. The best of a node's cuts gains about 10 from that noise alone,
# and about 10,000 from the noise in ordinary data.
SURE_GAIN = 100
SURE_HESSIAN = 1000  # steps; a sum of rows of under a step each is then good to 3%
DOUBTFUL_SHARE = 0.5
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
        self._grown: list[GrownTree] = []
        self._binning = binning or Binning.fit(team, rows, schema, settings.max_bins)
        self._growth = growth = _growth(settings, self._binning, train, units)

        self._noise_sample = rows.sample(NOISE_ROWS) if growth.has_many_levels.any() else None
        # With classes and no weights, the rows that rounding hides are those already fitted.
        self._may_regrow = not loss.is_for_classes or rows.weights is not None

        bins = self._binning.apply(team, rows)
        layout = Layout(growth.n_bins, bins.has_missing)
        partition = Partition(team, bins, growth.max_leaves)
        root_bytes = 24 * int(growth.n_bins.sum()) * loss.n_scores
        self._n_caches = loss.n_scores if root_bytes <= MAX_ROOT_BYTES else 1
        self._rounded = Rounded(team, len(rows), self._n_caches)
        self._leaves = Leaves(partition, rows.weights, rows.weight_step)
        shard = Shard(team, Panels(team, bins, layout), partition, self._rounded)
        groups, max_interacting = settings.interactions.groups, settings.interactions.max_features
        choice = FeatureChoice(schema.n_features, groups, max_interacting, settings.feature_share)
        self._kernel = LeafwiseGrower(team, shard, layout, choice, growth)
        self._quantiles = None
        if loss.kind == LossKind.PINBALL:
            self._quantiles = LeafQuantiles(
                partition, rows.targets, rows.weights, rows.weight_step, loss.quantile
            )
        if validation is not None:
            held_bins = self._binning.apply(team, validation.rows)
            self._held_partition = Partition(team, held_bins, growth.max_leaves)
            self._held_leaves = Leaves(self._held_partition)

    def add_round(self, number: int, gradients: np.ndarray) -> None:
        for output, pairs in enumerate(gradients):
            self._add_tree(number * len(gradients) + output, output, pairs)

    def _add_tree(self, number: int, output: int, gradients: np.ndarray) -> None:
        """Fit tree `number` of the model to `gradients`, and add it to score `output`."""
        level_cost, cache = self._level_cost(gradients), output % self._n_caches
        for is_exact in (False, True):
            steps, _ = round_gradients(
                [self._rounded], [gradients], cache, self._train.loss.kind, is_exact
            )
            splits, routes = self._kernel.grow(self._settings.seed, number, level_cost)
            if not (self._may_regrow and _is_swayed_by_rounding(splits, steps, len(gradients))):
                break
        sums = self._leaves.sums(self._rounded)
        l2, unit = self._growth.l2, self._units.gradient / self._units.hessian
        if self._quantiles is not None:
            # Stand in for the gradients, so that each leaf's Newton step is its quantile.
            quantiles = self._quantiles.compute(self._train.values[output], sums[:, 2])
            sums[:, 0], sums[:, 1], l2 = -quantiles, 1, 0
        values = finish_tree(splits, routes, sums, l2, self._growth)
        values *= unit * self._settings.learning_rate

        self._leaves.add_values(values, self._train.values[output])
        if self._validation is not None:
            self._held_partition.follow(splits, routes)
            self._held_leaves.add_values(values, self._validation.values[output])
        typical_weight = self._train.rows.typical_weight
        with np.errstate(over="ignore"):
            splits["gain"] *= unit * self._units.gradient * typical_weight
            weights = sums[:, 3] * typical_weight
        self._grown.append(GrownTree(splits, routes, values, sums[:, 2], weights))

    def _level_cost(self, gradients: np.ndarray) -> float:
        if self._noise_sample is None:
            return 0.0
        gradient, hessian = gradients[self._noise_sample].T.astype(float)
        squares = gradient * gradient
        # A few wild rows must not price the feature out of every node.
        squares = np.minimum(squares, np.quantile(squares, 0.99, method="lower"))
        return LEVEL_COST * exact_sum(squares) / (exact_sum(hessian) or 1)

    def trees(self) -> Trees:
        return self._binning.to_trees(self._grown)


def round_gradients(
    shards: list[Rounded],
    gradients: list[np.ndarray],
    output: int,
    kind: LossKind,
    is_exact: bool = False,
) -> tuple[list[float], list[float]]:
    """Agree on one tree's coarse and fine steps, from figures that add up over a table's shards."""
    n_rows = sum(len(part) for part in gradients)
    samples = [
        shard.take(part, output, n_rows) for shard, part in zip(shards, gradients, strict=True)
    ]
    coarse = [0.0, 0.0]
    if not is_exact:
        coarse = coarse_steps(np.add.reduce(samples), kind == LossKind.SQUARED)
    while True:
        outliers = np.add.reduce([shard.round_coarsely(coarse) for shard in shards])
        fine = fine_steps(coarse, outliers, n_rows)
        # Coarse sums must lie on the fine grid, which a vast outlier can make the wider one.
        widened = [step and max(step, least) for step, least in zip(coarse, fine, strict=True)]
        if widened == coarse:
            break
        coarse = widened
    for shard in shards:
        shard.set_fine_steps(fine)
    return coarse, fine


def _is_swayed_by_rounding(splits: np.ndarray, steps: list[float], n_rows: int) -> bool:
    """Whether the coarse grid, and not the data, may have chosen most of the splits.

    That happens where a few splits explain nearly all of the gradients, or where rows of very
    different weights have their own parts of the tree.
    """
    (gradient_step, hessian_step), hessian = steps, splits["mean_hessian"]
    noise = gradient_step * gradient_step / 6  # the variance that rounding adds to a gradient
    gains_little = splits["gain"] * hessian < SURE_GAIN * noise
    total_hessian = hessian * splits["share"] * n_rows
    is_light = (hessian < hessian_step) & (total_hessian < SURE_HESSIAN * hessian_step)
    return bool(np.count_nonzero(gains_little | is_light) > DOUBTFUL_SHARE * len(splits))


def _growth(settings: TreeSettings, binning: Binning, train: Scores, units: Units) -> Growth:
    n_rows = len(train.rows)
    max_depth = min(settings.max_depth or n_rows, n_rows, 2**31 - 1)
    possible_leaves = min(max(n_rows // settings.min_rows, 1), 2 ** min(max_depth, 30))
    return Growth(
        n_rows=n_rows,
        n_bins=binning.n_bins,
        is_categorical=binning.is_categorical,
        has_many_levels=binning.has_many_levels,
        monotone=settings.monotone,
        max_leaves=min(settings.max_leaves or possible_leaves, possible_leaves),
        max_depth=max_depth,
        min_rows=min(settings.min_rows, n_rows),
        min_hessian=MIN_HESSIAN,
        l2=settings.l2 / train.rows.typical_weight / units.hessian,
        max_step=train.loss.max_step,
        level_smoothing=LEVEL_SMOOTHING,
    )
