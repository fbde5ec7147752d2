import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import ndcg_score

from ensembles._kernels.ranking import LambdaRank

SIZES = [1, 2, 7, 8, 9, 16, 29, 31, 33, 150]


def queries(seed):
    """Rows of several queries, in no order."""
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(len(SIZES)), SIZES))
    labels = random.poisson(0.8, len(groups)) * (groups != 3) * random.choice([1, 0.75])
    return labels.astype(float), groups, random.normal(size=len(groups))


def pair_weights(labels, scores, n_top):
    """For each pair with the better label first, its weight in the loss at these scores."""
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    gains, discounts = 2**labels - 1, 1 / np.log2(ranks + 2)
    ideal = (np.sort(gains)[::-1] / np.log2(np.arange(len(gains)) + 2))[:n_top].sum() or 1
    gaps = np.subtract.outer(scores, scores)
    weights = np.subtract.outer(gains, gains).clip(0) * abs(np.subtract.outer(discounts, discounts))
    weights *= (np.minimum.outer(ranks, ranks) < n_top) / ideal
    weights /= 0.01 + abs(gaps) if gaps.any() else 1
    total = 2 * (weights / (1 + np.exp(gaps))).sum()
    return weights * (np.log2(1 + total) / total if total else 0)


@pytest.mark.parametrize(("seed", "cutoff", "spread"), [(0, 10, 1), (1, 40, 3), (2, 1, 0)])
def test_gradients_are_those_of_the_weighted_pairs_logistic_loss(team, seed, cutoff, spread):
    labels, groups, drawn = queries(seed)
    row_weights, scores = np.random.default_rng(0).uniform(1, 2, len(drawn)), -drawn
    objective = LambdaRank(team, labels, groups, row_weights, scores, cutoff)
    out = np.empty((1, len(scores), 2), np.float32)
    objective.gradients(out, 1, 1)  # leaves the rows in the opposite order
    scores[:] = drawn * spread
    objective.gradients(out, 1, 1)
    for rows in (np.flatnonzero(groups == query) for query in range(len(SIZES))):
        weights = pair_weights(labels[rows], scores[rows], max(cutoff, 30))
        for place, row in list(enumerate(rows))[::3]:
            below, at, above = (
                weights[place] @ np.logaddexp(0, scores[rows] - moved)
                + weights[:, place] @ np.logaddexp(0, moved - scores[rows])
                for moved in scores[row] + np.array([-1e-3, 0, 1e-3])
            )
            expected = (above - below) / 2e-3, (above - 2 * at + below) / 1e-6
            assert_allclose(out[0, row] / row_weights[row], expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("cutoff", [1, 10, 1000])
@pytest.mark.parametrize("decimals", [0, 8])
def test_ndcg_is_scikit_learns(team, cutoff, decimals):
    labels, groups, scores = queries(0)
    scores, weights = scores.round(decimals), np.arange(1.0, len(SIZES) + 1)
    each = [
        ndcg_score([2 ** labels[rows] - 1], [scores[rows]], k=cutoff)
        if rows.sum() > 1 and labels[rows].any()
        else 1
        for rows in (groups == query for query in range(len(SIZES)))
    ]
    found = LambdaRank(team, labels, groups, weights[groups], scores, cutoff).mean_ndcg()
    assert found == pytest.approx(np.average(each, weights=weights), rel=1e-12)


def test_gradients_stay_finite_at_absurd_scores(team):
    labels, groups, scores = queries(0)
    out = np.empty((1, len(scores), 2), np.float32)
    LambdaRank(team, labels / labels.max() * 31, groups, None, scores * 1e9, 10).gradients(
        out, 1, 1
    )
    assert np.isfinite(out).all()
    assert (out[..., 1] >= 0).all()
