import numpy as np
import pytest
from kernels import reference
from numpy.testing import assert_allclose, assert_array_equal

from ensembles._kernels.binning import Bins
from ensembles._kernels.columns import Columns
from ensembles._kernels.features import FeatureChoice
from ensembles._kernels.histogram import Shard
from ensembles._kernels.layout import Layout
from ensembles._kernels.leafwise import LeafwiseGrower
from ensembles._kernels.leaves import Leaves
from ensembles._kernels.panels import Panels
from ensembles._kernels.partition import Partition
from ensembles._kernels.quantiles import LeafQuantiles
from ensembles._kernels.rounding import Rounded
from ensembles._kernels.small import MAX_EXACT_ROWS, SmallShard
from ensembles._kernels.values import leaf_values, route_missing
from ensembles.boosting.grids import Grids
from ensembles.boosting.settings import Growth
from ensembles.boosting.spread import Spread

N_BINS = np.array([256, 40, 3, 3, 9, 100, 300], np.intc)
IS_CATEGORICAL = np.array([False, False, False, False, True, True, True])


class Rows:
    """One shard, whose features' bins are given."""

    def __init__(self, team, codes, n_bins, max_leaves=2, is_sampled=None):
        identities = [np.append(size - 1, np.arange(size)).astype(np.uint32) for size in n_bins]
        self.bins = Bins(team, Columns(codes), None, identities, n_bins)
        self.layout = Layout(n_bins, self.bins.has_missing, self.bins.zero_bins)
        self.partition = Partition(team, self.bins, max_leaves, is_sampled)
        self.grids = Grids(team, Spread.whole(codes.shape[1]), 2, False)
        self.rounded = self.grids.rounded
        self.shard = Shard(team, Panels(team, self.bins, self.layout), self.partition, self.rounded)

    def root(self):
        running = self.shard.root_histogram(self.layout, self.bins.n_rows)
        return [np.diff(slot, prepend=0) for slot in running]


def random_codes(random, n_bins, n_rows):
    """Every other feature has missing values."""
    return np.array([random.integers(0, size - i % 2, n_rows) for i, size in enumerate(n_bins)])


def random_gradients(random, codes):
    n_rows = codes.shape[1]
    effects = sum(np.sin(column / (1 + column.max() / 5)) for column in codes)
    pairs = np.column_stack([effects + random.normal(size=n_rows), random.uniform(0.2, 1, n_rows)])
    pairs[random.integers(0, n_rows, 5)] *= 300
    return pairs.astype(np.float32)


@pytest.mark.parametrize("n_rows", [100, 40_000])
@pytest.mark.parametrize("n_bins", [N_BINS, *([200] * width for width in (1, 10, 19, 28, 45, 64))])
def test_root_histograms_follow_changing_gradients(team, n_rows, n_bins):
    random, n_bins = np.random.default_rng(0), np.array(n_bins, np.intc)
    codes = random_codes(random, n_bins, n_rows)
    rows, gradients = Rows(team, codes, n_bins), random_gradients(random, codes[:3])
    # Small changes keep the steps; the others change them, or make a vast outlier come and go.
    for output, scale, first in [(0, 1, 1), (1, 9, 1), (0, 0.99, 1e4), (0, 1, 1), (1, 9, 1e25)]:
        pairs = gradients * np.float32(scale)
        pairs[0] = first
        steps = rows.grids.round(pairs, output)
        expected = reference.rounded(pairs, *steps)[0]
        for slot, cells in enumerate(rows.root()):
            column = sum(codes[i] * stride for i, _, stride in rows.layout.members_of(slot))
            assert_array_equal(cells, reference.histogram(column, expected, cells.shape[1]))


@pytest.mark.parametrize("n_rows", [1, 300, MAX_EXACT_ROWS])
def test_a_small_tables_histograms_are_exact(team, n_rows):
    random, n_bins = np.random.default_rng(0), np.array([256, 2, 40, 3, 3], np.intc)
    codes = random_codes(random, n_bins, n_rows)
    rows = Rows(team, codes, n_bins)
    rows.shard = SmallShard(rows.bins, rows.layout, rows.partition, rows.rounded)
    # Just under a power of two, the sums come nearest to their bound.
    for pairs in random_gradients(random, codes), np.tile(np.float32([-0.99, 0.99]), (n_rows, 1)):
        expected = reference.rounded(pairs, *rows.grids.round(pairs, 0))[0]
        for slot, cells in enumerate(rows.root()):
            column = sum(codes[i] * stride for i, _, stride in rows.layout.members_of(slot))
            assert_array_equal(cells, reference.histogram(column, expected, cells.shape[1]))


def test_the_fullest_cell_does_not_overflow(team):
    codes = np.array([[1] + [0] * 49_999])
    rows = Rows(team, codes, np.array([3], np.intc))
    for sign in [1, -1, 1]:
        pairs = np.tile(np.float32([sign * 511, 511]), (50_000, 1))
        rows.rounded.take(pairs, 0)
        assert not rows.rounded.round_coarsely([1.0, 1.0]).any()
        assert_array_equal(rows.root()[0], np.outer([sign * 511, 511, 1], [49_999, 1]))


def test_shards_add_up_to_the_whole_table_exactly(team):
    random = np.random.default_rng(0)
    codes = random_codes(random, N_BINS, 20_000)
    whole, pairs = Rows(team, codes, N_BINS), random_gradients(random, codes)
    steps, owners = whole.grids.round(pairs, 0), random.integers(0, 3, 20_000)
    shares = []
    for numbers in (np.flatnonzero(owners == owner) for owner in range(3)):
        part, rounded = (
            Rows(team, codes[:, numbers], N_BINS),
            Rounded(team, len(numbers), 1, numbers),
        )
        part.shard = Shard(team, Panels(team, part.bins, whole.layout), part.partition, rounded)
        rounded.take(pairs[numbers], 0)
        rounded.round_coarsely(steps.coarse)
        rounded.set_fine_steps(steps.fine)
        shares.append(part.root())
    for total, *parts in zip(whole.root(), *shares, strict=True):
        assert_array_equal(total, sum(parts))


def test_rounding_is_unbiased_and_small(team):
    random = np.random.default_rng(0)
    pairs = np.float32([random.normal(0.3, 1, 50_000), random.random(50_000)]).T.copy()
    steps = Grids(team, Spread.whole(50_000), 1, False).round(pairs, 0)
    error = (reference.rounded(pairs, *steps)[0] - pairs) / pairs.std(axis=0)
    assert (abs(error.mean(axis=0)) < 0.001).all()
    assert (error.var(axis=0) < 0.01).all()


@pytest.mark.parametrize("n_rows", [3_000, 20_000])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"l2": 30.0, "min_rows": 200},
        {"max_depth": 3, "min_hessian": 150.0},
        {"max_step": 2.5},
        {"monotone": np.int8([1, -1, 1, 0, 0, 0, 0])},
        {"pool_bytes": 0},
        {"min_kept_rows": 1_500},
        {"l1": 300.0, "l2": 5.0},
        {"min_gain": 900.0},
        {"is_depthwise": True},
        {"row_share": 0.4},
        {"tree_share": 0.5},
    ],
    ids=str,
)
def test_a_tree_equals_the_plain_growers(team, n_rows, changes):
    random = np.random.default_rng(n_rows)
    codes = random_codes(random, N_BINS, n_rows)
    pairs, weights = random_gradients(random, codes), random.integers(1, 9, n_rows) / 4
    defaults = {"max_leaves": 12, "max_depth": 99, "min_rows": 5, "min_hessian": 1e-3, "l2": 0.0}
    defaults |= {"max_step": np.inf, "level_smoothing": 10.0, "monotone": np.zeros(7, np.int8)}
    changes = defaults | changes
    is_sampled = random.random(n_rows) < changes.pop("row_share", 1)
    choice = FeatureChoice(7, None, 0, 1, tree_share := changes.pop("tree_share", 1))
    growth = Growth(N_BINS, IS_CATEGORICAL, N_BINS > 256, np.zeros(7, bool), **changes)
    marks = None if is_sampled.all() else is_sampled.view(np.uint8)
    rows = Rows(team, codes, N_BINS, growth.max_leaves, marks)
    steps = rows.grids.round(pairs, 0)
    coarsely, finely = reference.rounded(pairs, *steps)
    grower = LeafwiseGrower(team, rows.shard, rows.layout, choice, growth)
    splits, routes = grower.grow(0, 0, is_sampled.sum(), reference.LEVEL_COST)
    is_used = np.isin(range(7), splits["feature"]) | (tree_share == 1)
    assert is_used.sum() <= np.ceil(7 * tree_share)
    gains, labels = reference.grow(codes * is_used[:, None], coarsely, growth, is_sampled)
    assert_allclose(splits["gain"], gains, rtol=1e-9)
    leaves, n_leaves = Leaves(rows.partition, weights, 0.25), len(gains) + 1
    sums, sizes = leaves.sums(pairs[None], steps.fine)
    expected = reference.histogram(labels, finely, n_leaves)
    assert_array_equal([*sums[0].T, *sizes.T], [*expected, np.bincount(labels, weights)])

    if marks is None:
        route_missing(splits, routes, sizes[:, 1], N_BINS)
    else:  # the missing values outside the sample have gone right
        splits["missing_left"] = splits["missing_left"] > 0
    [values] = leaf_values(splits, sums, sizes[:, 0], growth)
    if not growth.monotone.any():
        assert_allclose(values, reference.step(expected, growth, -growth.max_step, growth.max_step))
    follower = Partition(team, rows.bins, 1000)  # whose leaves are labelled by more than a byte
    follower.follow(splits, routes)
    for each in [leaves, Leaves(follower)]:
        scores = np.ones(n_rows)
        each.add_values(values[None], scores[None])
        assert_array_equal(scores, 1 + values[labels])

    medians = LeafQuantiles(follower, weights, None, 1, 0.5).compute(scores, sizes[:, 0])
    assert_allclose(medians, [np.median((weights - scores)[labels == i]) for i in range(n_leaves)])
