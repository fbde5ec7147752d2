import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, huber, logsumexp, softmax

from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.gradients import LossKind, Objective, portable_log
from ensembles._kernels.outputs import Output, from_scores
from ensembles._kernels.quantiles import quantile_of

QUANTILE, POWER, DELTA = 0.3, 1.3, 0.7
LOSSES = {
    LossKind.SQUARED: lambda y, s: (y - s[0]) ** 2 / 2,
    LossKind.PINBALL: lambda y, s: (y - s[0]) * (QUANTILE - (y < s[0])),
    LossKind.POISSON: lambda y, s: np.exp(s[0]) - y * s[0],
    LossKind.GAMMA: lambda y, s: s[0] + y * np.exp(-s[0]),
    LossKind.HUBER: lambda y, s: huber(DELTA, y - s[0]),
    LossKind.TWEEDIE: lambda y, s: (
        np.exp((2 - POWER) * s[0]) / (2 - POWER) - y * np.exp((1 - POWER) * s[0]) / (1 - POWER)
    ),
    LossKind.LOGISTIC: lambda y, s: np.logaddexp(0, s[0]) - y * s[0],
    LossKind.SOFTMAX: lambda y, s: logsumexp(s, axis=0) - s[y, np.arange(len(y))],
}


def shape(kind):
    return POWER if kind == LossKind.TWEEDIE else QUANTILE


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_losses_and_their_numerical_derivatives(team, kind, is_weighted):
    random, n_rows, loss = np.random.default_rng(0), 3001, LOSSES[kind]
    scores = random.normal(size=(4 if kind == LossKind.SOFTMAX else 1, n_rows))
    if kind in (LossKind.LOGISTIC, LossKind.SOFTMAX):
        y = random.integers(0, max(len(scores), 2), n_rows, np.uint8)
    else:
        y = random.gamma(2, size=n_rows)
    weights = random.uniform(0.1, 3, n_rows) if is_weighted else np.ones(n_rows)
    objective = Objective(team, kind, shape(kind), y, weights if is_weighted else None, scores)
    objective.huber_delta = DELTA
    assert objective.total_loss() == pytest.approx(weights @ loss(y, scores), rel=1e-13)

    out = np.empty((*scores.shape, 2), np.float32)
    objective.gradients(out, 4.0, 0.5)
    for output, nudge in enumerate(1e-4 * np.eye(len(scores))[:, :, None]):
        below, at, above = (weights * loss(y, scores + way * nudge) for way in (-1, 0, 1))
        hessian = weights if kind == LossKind.PINBALL else (above - 2 * at + below) / 1e-8
        if kind == LossKind.HUBER:  # of the tightest parabola above it
            hessian = weights * np.minimum(1, DELTA / abs(y - scores[0]))
        assert_allclose(4 * out[output, :, 0], (above - below) / 2e-4, rtol=1e-6, atol=1e-7)
        assert_allclose(0.5 * out[output, :, 1], hessian, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", [kind for kind in LOSSES if kind != LossKind.SOFTMAX])
def test_several_outputs_are_each_on_their_own(team, kind):
    random = np.random.default_rng(0)
    scores, y = random.normal(size=(3, 700)), random.integers(2, size=(700, 3)) + 0.0
    shapes, out = shape(kind) + np.array([0, 0.2, 0.4]), np.empty((2, 3, 700, 2), np.float32)
    together = Objective(team, kind, shapes, y, None, scores)
    apart = [Objective(team, kind, shapes[k], y[:, k], None, scores[k : k + 1]) for k in range(3)]
    for objective, part in zip([together, *apart], [out[0], *out[1, :, None]], strict=True):
        objective.huber_delta = DELTA
        objective.gradients(part, 1, 1)
    assert (out[0] == out[1]).all()
    assert together.total_loss() == pytest.approx(sum(each.total_loss() for each in apart))


@pytest.mark.parametrize("kind", LOSSES)
def test_gradients_stay_finite_at_absurd_scores(team, kind):
    scores = np.array([[-1e300, -800, 800, 1e300]] * (3 if kind == LossKind.SOFTMAX else 1))
    out = np.empty((*scores.shape, 2), np.float32)
    Objective(team, kind, shape(kind), np.ones(4), None, scores).gradients(out, 1, 1)
    assert np.isfinite(out).all()
    assert (out[..., 1] >= 0).all()


def test_our_exp_and_log_are_accurate():
    x = np.random.default_rng(0).uniform(-1, 1, 4000) * np.repeat([1e-9, 1, 30, 680], 1000)
    assert_allclose(from_scores(x[:, None], Output.EXPONENTIAL), np.exp(x), rtol=2e-15)
    positive = np.exp(x)
    assert_allclose([portable_log(value) for value in positive], np.log(positive), rtol=2e-15)


def test_scores_become_probabilities_and_classes():
    scores = np.random.default_rng(0).normal(0, 20, (200, 5))
    assert_allclose(from_scores(scores, Output.PROBABILITY), softmax(scores, axis=1), rtol=1e-13)
    assert (from_scores(scores, Output.CLASS) == scores.argmax(axis=1)).all()
    one = scores[:, :1]
    assert_allclose(from_scores(one, Output.PROBABILITY), expit(np.hstack([-one, one])), rtol=1e-13)
    assert (from_scores(one, Output.CLASS) == (one[:, 0] > 0)).all()


@pytest.mark.parametrize("seed", range(5))
def test_exact_sum_rounds_once(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=5000) * 10.0 ** random.integers(-30, 30, 5000)
    values = np.concatenate([values, -values[:4000], [0]])
    weights = random.random(len(values))
    assert exact_sum(values) == math.fsum(values)
    assert exact_sum(values, weights) == math.fsum(values * weights)


@pytest.mark.parametrize("n_values", [1, 2, 3, 10, 1001, 9000])
@pytest.mark.parametrize("quantile", [0.001, 0.25, 0.5, 0.9])
@pytest.mark.parametrize("decimals", [0, 8])
def test_quantiles(n_values, quantile, decimals):
    random = np.random.default_rng(n_values)
    values = random.normal(size=n_values).round(decimals)
    weights = random.integers(1, 5, n_values).astype(float)
    assert quantile_of(values, None, 1, quantile) == pytest.approx(np.quantile(values, quantile))
    assert quantile_of(values, weights, 2.0**-20, quantile) == np.quantile(
        values, quantile, weights=weights, method="inverted_cdf"
    )
