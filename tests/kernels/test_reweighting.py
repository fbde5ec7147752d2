"""AdaBoost's kernels, and draws without replacement, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ensembles._kernels.quantiles import weighted_medians
from ensembles._kernels.reweight import RowLoss, RowWeights
from ensembles._kernels.subsets import arrival_times, choose

LOSSES = {
    RowLoss.MISTAKE: lambda share: share > 0,
    RowLoss.LINEAR: lambda share: share,
    RowLoss.SQUARE: lambda share: share**2,
    RowLoss.EXPONENTIAL: lambda share: 1 - np.exp(-share),
}


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("n_rows", [3, 8, 101])
def test_errors_and_weights(kind, n_rows):
    rng = np.random.default_rng(n_rows)
    targets, weights = rng.integers(4, size=n_rows).astype(float), rng.random(n_rows)
    rows = RowWeights(targets, weights, kind)
    for member_weight in [0.3, 2.0, 5.0]:
        leaves = rng.integers(4, size=n_rows, dtype=np.int32)
        errors = np.abs(leaves - targets)
        losses = LOSSES[kind](errors / errors.max())
        assert_allclose(rows.error(np.arange(4.0), leaves), np.average(losses, weights=weights))
        rows.update(member_weight)
        weights = weights * np.exp(member_weight * losses)
        assert_allclose(rows.weights, weights / weights.sum())


@pytest.mark.parametrize("n_members", [1, 2, 31])
def test_weighted_medians(n_members):
    rng = np.random.default_rng(n_members)
    values, weights = rng.normal(size=(50, n_members)).round(1), rng.random(n_members)
    expected = np.quantile(values, 0.5, axis=1, weights=weights, method="inverted_cdf")
    assert_array_equal(weighted_medians(values, weights), expected)


@pytest.mark.parametrize("n_chosen", [1, 3, 10])
def test_every_item_is_as_likely(n_chosen):
    masks = np.array([choose(seed, n_chosen, 10) for seed in range(3_000)])
    assert (masks.sum(axis=1) == n_chosen).all()
    assert_allclose(masks.mean(axis=0), n_chosen / 10, atol=0.03)


def test_the_first_arrival_follows_the_weights():
    weights = np.array([0.1, 0.2, 0.7])
    firsts = [arrival_times(seed, weights).argmin() for seed in range(3_000)]
    assert_allclose(np.bincount(firsts) / 3_000, weights, atol=0.03)
