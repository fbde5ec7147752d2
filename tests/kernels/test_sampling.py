"""Row sampling, and the projection of several outputs' gradients."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ensembles._kernels.sampling import RowSampler
from ensembles.boosting.sampling import Sampling
from ensembles.boosting.sketching import Sketching
from ensembles.boosting.spread import Spread

N_ROWS = 40_000


def random_gradients(n_outputs):
    random = np.random.default_rng(0)
    shape = n_outputs, N_ROWS
    return np.stack([random.standard_t(3, shape), random.random(shape)], -1).astype(np.float32)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("share", [0.1, 0.7])
@pytest.mark.parametrize("method", ["uniform", "goss", "mvs"])
def test_samples_have_their_share_and_unbiased_sums(team, method, share, n_outputs):
    settings = SimpleNamespace(seed=0, row_share=share, sampling=method)
    sampling, gradients = (
        Sampling(team, Spread.whole(N_ROWS), settings),
        random_gradients(n_outputs),
    )
    times, sums = np.zeros(N_ROWS), 0
    for number in range(10):
        n_kept = sampling.draw(number, gradients)
        assert n_kept == sampling.marks.sum() == pytest.approx(share * N_ROWS, rel=0.12)
        times += sampling.marks
        sums += abs(sampling.scale(gradients[0])[sampling.marks > 0]).sum(axis=0, dtype=float) / 10
    assert_allclose(
        sums / (share if method == "uniform" else 1), abs(gradients[0]).sum(0, float), rtol=0.02
    )
    largest = np.argsort(abs(gradients[0, :, 0]))[-5:]
    assert (times[largest] == 10).all() == (method != "uniform")


def test_a_draw_follows_the_rows_numbers(team):
    numbers = np.arange(5, N_ROWS, 3, dtype=np.uint32)
    whole, part = RowSampler(team, N_ROWS), RowSampler(team, len(numbers), numbers)
    for sampler in whole, part:
        sampler.draw(7, 2, 0.5)
    assert_array_equal(part.marks, whole.marks[numbers])


@pytest.mark.parametrize("ignores_shifts", [False, True])
def test_a_sketch_is_a_projection_on_a_direction_of_length_one(team, ignores_shifts):
    gradients = random_gradients(5)
    sketching = Sketching(team, Spread.whole(N_ROWS), 0, ignores_shifts)
    pairs, steps = sketching.project(3, gradients)
    direction = np.linalg.lstsq(gradients[..., 0].T, pairs[:, 0])[0]
    assert_allclose(pairs[:, 0], direction @ gradients[..., 0], atol=1e-4)
    assert_allclose(pairs[:, 1], direction**2 @ gradients[..., 1], atol=1e-5)
    assert direction @ direction == pytest.approx(1, abs=1e-5)
    assert (abs(direction.sum()) < 1e-5) == ignores_shifts
    assert abs(gradients).sum(axis=1).max() < min(steps) * 2**53
