import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ensembles._kernels.binning import Bins
from ensembles._kernels.columns import Columns
from ensembles._kernels.edges import choose_edges
from ensembles._kernels.layout import Layout

SHAPES = {
    "bell": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: random.lognormal(0, 4, n),
    "two tails": lambda random, n: random.standard_cauchy(n) ** 3,
    "few": lambda random, n: random.integers(-2, 3, n).astype(float),
    "crowded": lambda random, n: 1.7e9 + np.spacing(1.7e9) * random.integers(0, 900, n),
    "extreme": lambda random, n: random.choice([-np.inf, -1.7e308, -0.0, 0, 5e-324, np.inf], n),
    "all scales": lambda random, n: random.normal(size=n) * 10.0 ** random.integers(-300, 300, n),
    "constant": lambda random, n: np.ones(n),
}


def edges_of(values, max_bins, weights=None):
    order = np.argsort(values)
    weights = np.ones(len(values), np.int64) if weights is None else weights
    return choose_edges(values[order], weights[order], max_bins)


@pytest.mark.parametrize("dtype", [*"?bhilqBHILQfd"])
def test_columns_of_any_type_and_stride_read_as_doubles(dtype):
    matrix = np.random.default_rng(0).integers(-100, 100, (40, 6)).astype(dtype)
    rows = np.array([3, 0, 19, 3])
    for view in [matrix.T, matrix[::-2, ::2].T, list(matrix.T), np.asfortranarray(matrix).T]:
        assert_array_equal(Columns(view).take(2, rows), view[2][rows].astype(float))


@pytest.mark.parametrize("column", [np.zeros(3, ">f8"), np.zeros(3, "f2"), np.zeros(3, object)])
def test_columns_that_cannot_be_read_in_place_are_refused(column):
    with pytest.raises(TypeError, match="cannot read"):
        Columns([column])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("max_bins", [2, 7, 255])
def test_bins_are_counts_of_edges_below(team, shape, max_bins):
    random = np.random.default_rng(max_bins)
    sample = SHAPES[shape](random, 3000)
    edges = edges_of(sample, max_bins)
    with np.errstate(over="ignore", under="ignore"):
        neighbours = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
    values = np.concatenate([SHAPES[shape](random, 9000), edges, *neighbours, [np.inf, np.nan]])
    expected = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    n_bins = np.array([len(edges) + 2], np.intc)
    for rows in [None, random.permutation(len(values) - 1)[:5000]]:
        bins = Bins(team, Columns([values]), rows, [edges], n_bins)
        assert_array_equal(bins.column(0), expected if rows is None else expected[rows])
        assert bins.has_missing[0] == (rows is None)

    occupied = np.unique(np.searchsorted(edges, sample))
    assert len(occupied) == len(edges) + 1 <= max_bins
    if len(np.unique(sample)) <= max_bins:
        assert len(occupied) == len(np.unique(sample))


@pytest.mark.parametrize("n_bins", [5, 256, 257, 70_000])
def test_levels_are_looked_up(team, n_bins):
    random = np.random.default_rng(0)
    level_bins = np.append(n_bins - 1, random.integers(0, n_bins, 1000)).astype(np.uint32)
    codes = random.integers(-1, 1000, 5000, np.int16)
    bins = Bins(team, Columns([codes]), None, [level_bins], np.array([n_bins], np.intc))
    assert_array_equal(bins.column(0), level_bins[codes + 1])


def test_edges_part_the_rows_at_their_quantiles():
    values = np.random.default_rng(0).normal(size=5003)
    quantiles = np.quantile(values, np.arange(1, 50) / 50, method="inverted_cdf")
    assert_array_equal(
        np.searchsorted(edges_of(values, 50), values), np.searchsorted(quantiles, values)
    )


def test_a_weight_counts_as_repeated_rows():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=500), random.integers(1, 9, 500)
    assert_array_equal(edges_of(values, 20, weights), edges_of(np.repeat(values, weights), 20))


def test_a_dominant_value_takes_one_bin_and_leaves_the_rest_to_the_others():
    values = np.concatenate([np.zeros(50_000), np.arange(-500.0, 500)])
    edges = edges_of(values, 100)
    assert {-0.5, 0.5} <= set(edges)
    assert np.diff(edges).max() <= 11


@pytest.mark.parametrize("seed", range(5))
def test_slots_hold_each_varying_feature_once_within_a_byte(seed):
    random = np.random.default_rng(seed)
    n_bins = random.choice([2, 3, 4, 9, 17, 100, 256, 257, 900], 60).astype(np.intc)
    has_missing = random.random(60) < 0.3
    layout = Layout(n_bins, has_missing, np.full(len(n_bins), -1, np.intc))
    slots = [layout.members_of(slot) for slot in range(layout.n_slots)]
    features = sorted(feature for slot in slots for feature, _, _ in slot)
    assert features == np.flatnonzero((n_bins > 2) | has_missing).tolist()
    for index, slot in enumerate(slots):
        _, sizes, strides = np.transpose(slot)
        assert_array_equal(strides, np.cumprod(sizes) // sizes)
        assert (sizes.prod() <= 256) == (index < layout.n_narrow_slots)
    assert layout.n_slots < 45
