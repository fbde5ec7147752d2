"""Draw rows with replacement: evenly, or in proportion to weights given as their running sum."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from ensembles._kernels.arithmetic cimport clamp, random_below, random_bits, unit_interval

cdef uint64_t STREAM = 1ULL << 63  # far from the draws that grow a tree with the same seed
cdef double ROUNDING_MARGIN = 1 + 1e-12  # so that the guide never starts past a draw's row


def draw_rows(uint64_t seed, int64_t n_draws, int64_t n_rows, const double[::1] cumulative):
    """The rows in the order drawn. `cumulative` may be None."""
    cdef int32_t[::1] rows = np.empty(n_draws, np.int32)
    cdef Urn urn = Urn(seed, n_rows, cumulative)
    cdef int64_t number
    with nogil:
        for number in range(n_draws):
            rows[number] = urn.draw(number)
    return rows.base


def count_draws(uint64_t seed, int64_t n_draws, int64_t n_rows, const double[::1] cumulative):
    """How often `draw_rows` draws each row, as float64."""
    cdef double[::1] counts = np.zeros(n_rows)
    cdef Urn urn = Urn(seed, n_rows, cumulative)
    cdef int64_t number
    with nogil:
        for number in range(n_draws):
            counts[urn.draw(number)] += 1
    return counts.base


@cython.final
cdef class Urn:
    """A weighted draw is the first row whose running sum is above a random point.

    The points' range is cut into as many slots as there are rows, and a guide says where to start
    looking in each, so a draw passes over one row on average.
    """

    cdef uint64_t key
    cdef int64_t n_rows
    cdef const double* sums
    cdef int32_t[::1] guide

    def __cinit__(self, uint64_t seed, int64_t n_rows, const double[::1] cumulative):
        self.key, self.n_rows = random_bits(seed, STREAM), n_rows
        if cumulative is None:
            return
        self.sums, self.guide = &cumulative[0], np.zeros(n_rows + 2, np.int32)
        cdef double scale = n_rows / cumulative[n_rows - 1] * ROUNDING_MARGIN
        cdef int32_t* guide = &self.guide[0]
        cdef int32_t passed = 0
        cdef int64_t i
        with nogil:
            for i in range(n_rows - 1):
                guide[<int64_t>clamp(cumulative[i] * scale, 0, n_rows) + 1] = i + 1
            for i in range(n_rows + 1):
                passed = max(passed, guide[i])
                guide[i] = passed

    cdef inline int64_t draw(self, int64_t number) noexcept nogil:
        if self.sums == NULL:
            return random_below(self.key, number, self.n_rows)
        cdef double share = unit_interval(random_bits(self.key, number))
        cdef double point = share * self.sums[self.n_rows - 1]
        cdef int64_t row = self.guide[<int64_t>(share * self.n_rows)], last = self.n_rows - 1
        # Two steps without a branch end most searches.
        row += (self.sums[row] <= point) & (row < last)
        row += (self.sums[row] <= point) & (row < last)
        while self.sums[row] <= point and row < last:
            row += 1
        return row
