"""AdaBoost's work on the rows: a member's losses, their weighted mean, and the next weights.

SAMME and AdaBoost.R2 differ only in a row's loss, which lies between 0 and 1. Both multiply the
row's weight by e^(member weight * loss). Sums run in a fixed order, so every build agrees.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t

import numpy as np

from ensembles._kernels.arithmetic cimport exp


cpdef enum RowLoss:
    MISTAKE  # 1 for a wrong class; the others are of the error's share of the largest error
    LINEAR
    SQUARE
    EXPONENTIAL


cdef enum:
    N_SUMS = 8  # running side by side, since each addition waits for the one before


@cython.final
cdef class RowWeights:
    """`weights` add up to one, and none is below the precision of that sum."""

    cdef readonly object weights
    cdef const double[::1] targets
    cdef double[::1] shares, losses
    cdef double worst
    cdef RowLoss kind

    def __cinit__(self, targets, weights, RowLoss kind):
        self.targets, self.kind, self.losses = targets, kind, np.empty(len(targets))
        self.shares = self.weights = weights / weights.max()
        self.normalise()

    def error(self, const double[::1] values, const int32_t[::1] leaves):
        """Take a member that predicts ``values[leaves]``, and return its weighted mean loss."""
        cdef Py_ssize_t i, n_rows = self.targets.shape[0]
        cdef const double* targets = &self.targets[0]
        cdef double* losses = &self.losses[0]
        cdef double mean
        with nogil:
            for i in range(n_rows):
                losses[i] = abs(values[leaves[i]] - targets[i])
            self.rescale_errors()
            mean = total(losses, &self.shares[0], n_rows) / total(&self.shares[0], NULL, n_rows)
        return mean

    cdef void rescale_errors(self) noexcept nogil:
        cdef Py_ssize_t i, n_rows = self.targets.shape[0]
        cdef double* losses = &self.losses[0]
        cdef double largest = 0
        self.worst = 1
        if self.kind == MISTAKE:
            for i in range(n_rows):
                losses[i] = 1.0 if losses[i] != 0 else 0.0
            return
        for i in range(n_rows):
            largest = max(largest, losses[i])
        for i in range(n_rows if largest > 0 else 0):
            losses[i] /= largest
        if self.kind == SQUARE:
            for i in range(n_rows):
                losses[i] *= losses[i]
        elif self.kind == EXPONENTIAL:
            self.worst = 1 - exp(-1)
            for i in range(n_rows):
                losses[i] = 1 - exp(-losses[i])

    def update(self, double member_weight):
        """Shift weight to the last member's worst rows. No factor is above 1, so none overflows."""
        cdef Py_ssize_t i, n_rows = self.targets.shape[0]
        cdef const double* losses = &self.losses[0]
        cdef double* shares = &self.shares[0]
        cdef double worst = self.worst, factor = exp(-member_weight)
        with nogil:
            if self.kind == MISTAKE:
                for i in range(n_rows):
                    shares[i] *= 1.0 if losses[i] != 0 else factor
            else:
                for i in range(n_rows):
                    shares[i] *= exp(member_weight * (losses[i] - worst))
            self.normalise()

    cdef void normalise(self) noexcept nogil:
        cdef Py_ssize_t i, n_rows = self.targets.shape[0]
        cdef double* shares = &self.shares[0]
        cdef double scale = 1 / total(shares, NULL, n_rows)
        for i in range(n_rows):
            shares[i] = max(shares[i] * scale, <double>DBL_EPSILON)


cdef inline double total(
    const double* values, const double* factors, Py_ssize_t count
) noexcept nogil:
    cdef double[N_SUMS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t group, lane, i
    for group in range(count // N_SUMS):
        for lane in range(N_SUMS):
            i = group * N_SUMS + lane
            sums[lane] += values[i] if factors == NULL else values[i] * factors[i]
    for i in range(count - count % N_SUMS, count):
        sums[0] += values[i] if factors == NULL else values[i] * factors[i]
    for lane in range(1, N_SUMS):
        sums[0] += sums[lane]
    return sums[0]
