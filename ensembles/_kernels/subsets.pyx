"""Draw without replacement: evenly, or with odds in proportion to weights."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

import numpy as np

from ensembles._kernels.arithmetic cimport log, random_below, random_bits, unit_interval

cdef uint64_t STREAM = 1ULL << 62  # far from a tree's and a bootstrap's draws with the same seed
cdef double SMALLEST = 1e-300  # keeps the argument of a logarithm normal


def choose(uint64_t seed, int64_t n_chosen, int64_t n_items):
    """A mask of `n_chosen` items; every such mask is equally likely."""
    cdef uint8_t[::1] mask = np.empty(n_items, np.uint8)
    cdef uint64_t key = random_bits(seed, STREAM)
    cdef int64_t item, is_chosen
    with nogil:
        for item in range(n_items):
            is_chosen = random_below(key, item, n_items - item) < n_chosen
            mask[item] = is_chosen
            n_chosen -= is_chosen
    return mask.base.view(bool)


def arrival_times(uint64_t seed, const double[::1] weights):
    """The logarithms of exponential times at these rates. The first to arrive are a sample."""
    cdef double[::1] times = np.empty(weights.shape[0])
    cdef uint64_t key = random_bits(seed, STREAM)
    cdef int64_t item
    cdef double wait
    with nogil:
        for item in range(weights.shape[0]):
            wait = -log(1 - unit_interval(random_bits(key, item)))
            times[item] = log(max(wait, SMALLEST)) - log(max(weights[item], SMALLEST))
    return times.base
