"""Draw rows with replacement: evenly, or in proportion to weights given as their running sum."""

from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from ensembles._kernels.arithmetic cimport random_below, random_bits, unit_interval

cdef uint64_t STREAM = 1ULL << 63  # far from the draws that grow a tree with the same seed


def draw_rows(uint64_t seed, int64_t n_draws, int64_t n_rows, const double[::1] cumulative):
    """The rows in the order drawn. `cumulative` may be None."""
    cdef int32_t[::1] rows = np.empty(n_draws, np.int32)
    cdef const double* sums = NULL
    if cumulative is not None:
        sums = &cumulative[0]
    cdef int64_t number
    with nogil:
        for number in range(n_draws):
            rows[number] = draw(random_bits(seed, STREAM), number, n_rows, sums)
    return rows.base


def count_draws(uint64_t seed, int64_t n_draws, int64_t n_rows, const double[::1] cumulative):
    """How often `draw_rows` draws each row, as float64."""
    cdef double[::1] counts = np.zeros(n_rows)
    cdef const double* sums = NULL
    if cumulative is not None:
        sums = &cumulative[0]
    cdef int64_t number
    with nogil:
        for number in range(n_draws):
            counts[draw(random_bits(seed, STREAM), number, n_rows, sums)] += 1
    return counts.base


cdef inline int64_t draw(
    uint64_t key, int64_t number, int64_t size, const double* cumulative
) noexcept nogil:
    if cumulative == NULL:
        return random_below(key, number, size)
    cdef double point = unit_interval(random_bits(key, number)) * cumulative[size - 1]
    cdef int64_t row = 0
    while size > 1:
        row += (size >> 1) & -<int64_t>(cumulative[row + (size >> 1) - 1] <= point)
        size -= size >> 1
    return row
