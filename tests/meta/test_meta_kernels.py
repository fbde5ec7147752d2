"""The kernels of AdaBoost, bagging and classic gradient boosting, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ensembles._kernels.bootstrap import draw_rows
from ensembles._kernels.gradients import LossKind, Objective
from ensembles._kernels.quantiles import weighted_medians
from ensembles._kernels.reweight import RowLoss, RowWeights
from ensembles._kernels.subsets import arrival_times, choose
from ensembles._kernels.team import Team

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


@pytest.mark.parametrize("n_rows", [1, 2, 50, 3_000])
@pytest.mark.parametrize("power", [1, 60])
def test_weighted_draws_invert_the_running_sum(n_rows, power):
    cumulative = np.cumsum(np.random.default_rng(n_rows).random(n_rows) ** power)
    # Even weights over a fine grid reveal the same seed's random points, to within a step.
    n_steps = 2**18
    steps = draw_rows(5, 2_000, n_steps, np.arange(1.0, n_steps + 1))
    low, high = (
        np.searchsorted(cumulative, (steps + end) / n_steps * cumulative[-1]) for end in (0, 1)
    )
    rows = draw_rows(5, 2_000, n_rows, cumulative)
    assert ((low <= rows) & (rows <= high)).all()


@pytest.mark.parametrize("kind", [LossKind.HUBER, LossKind.EXPONENTIAL])
def test_losses_of_classic_gradient_boosting(kind):
    rng = np.random.default_rng(0)
    y, scores, weights = rng.integers(2, size=700), rng.normal(size=(1, 700)), rng.random(700)
    errors, sign = y - scores[0], 2 * y - 1
    if kind == LossKind.HUBER:
        losses = np.where(abs(errors) <= 0.7, errors**2 / 2, 0.7 * (abs(errors) - 0.35))
        expected = [np.clip(errors, -0.7, 0.7), np.minimum(1, 0.7 / abs(errors))]
    else:
        losses = np.exp(-sign * scores[0])
        expected = [sign * losses, losses]
    objective, found = Objective(Team(), kind, 0.9, y, None, scores), np.empty((1, 2, 700))
    objective.huber_delta = 0.7
    objective.residuals(found)
    assert_allclose(found[0], expected, rtol=1e-13)
    assert_allclose(objective.total_loss(weights), losses @ weights, rtol=1e-13)
