"""Quantiles of residuals: the first score and the leaf values of the pinball losses.

The definitions are scikit-learn's: without weights, linear interpolation between neighbours; with
them, the smallest value at which the running weight reaches its share. Weights are summed on a
grid, so the result does not depend on the order of the rows.
"""

cimport cython
from libc.math cimport INFINITY, floor
from libc.stdint cimport int64_t, uint16_t

import numpy as np

from ensembles._kernels.arithmetic cimport random_below, round_with, rounder_for
from ensembles._kernels.partition cimport Partition


def quantile_of(values, weights, double weight_step, double quantile):
    cdef double[::1] scratch = np.array(values)
    if weights is None:
        return plain_quantile(&scratch[0], scratch.shape[0], quantile)
    cdef double[::1] rounded = np.rint(weights / weight_step) * weight_step
    return weighted_quantile(&scratch[0], &rounded[0], scratch.shape[0], quantile)


def weighted_medians(double[:, ::1] values, const double[::1] weights):
    """Of each row of `values`, which is spoiled. `weights` has one for each column."""
    cdef double[::1] medians = np.empty(values.shape[0]), scratch = np.empty(weights.shape[0])
    cdef int64_t row, count = weights.shape[0]
    with nogil:
        for row in range(values.shape[0]):
            scratch[:] = weights
            medians[row] = weighted_quantile(&values[row, 0], &scratch[0], count, 0.5)
    return medians.base


@cython.final
cdef class LeafQuantiles:
    cdef Partition partition
    cdef const double[::1] targets, scores, weights
    cdef double[::1] residuals, residual_weights, results  # the first two are ordered by leaf
    cdef const int64_t[::1] starts
    cdef bint is_weighted
    cdef double rounder, quantile

    def __cinit__(self, Partition partition, targets, weights, double weight_step, double quantile):
        self.partition, self.targets, self.quantile = partition, targets, quantile
        self.weights, self.is_weighted = weights, weights is not None
        self.rounder = rounder_for(weight_step)
        self.residuals = np.empty(len(targets))
        self.residual_weights = np.empty(len(targets) if self.is_weighted else 0)

    def compute(self, const double[::1] scores, counts):
        """Each leaf's quantile of target minus score; `counts` are the leaves' numbers of rows."""
        self.scores, self.results = scores, np.empty(len(counts))
        self.starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
        with nogil:
            self.partition.team.run(
                leaf_job, <void*>self, self.partition.n_leaves, 16 * self.partition.n_rows
            )
        return self.results.base

    cdef void compute_leaf(self, int leaf) noexcept nogil:
        cdef int64_t block, row, start = self.starts[leaf], place = start
        cdef const uint16_t* rows
        cdef int i, count
        for block in range(self.partition.n_blocks):
            rows = self.partition.rows_of(leaf, block, &count)
            for i in range(count):
                row = block * self.partition.block_rows + rows[i]
                self.residuals[place] = self.targets[row] - self.scores[row]
                if self.is_weighted:
                    self.residual_weights[place] = round_with(self.weights[row], self.rounder)
                place += 1
        cdef double* residuals = &self.residuals[start]
        if self.is_weighted:
            self.results[leaf] = weighted_quantile(
                residuals, &self.residual_weights[start], place - start, self.quantile
            )
        else:
            self.results[leaf] = plain_quantile(residuals, place - start, self.quantile)


cdef void leaf_job(void* quantiles, int64_t leaf, int _worker) noexcept nogil:
    (<LeafQuantiles>quantiles).compute_leaf(leaf)


cdef double plain_quantile(double* values, int64_t count, double quantile) noexcept nogil:
    cdef double position = (count - 1) * quantile, following
    cdef double value = select(values, NULL, count, floor(position) + 1, &following)
    if position == floor(position):
        return value
    return value + (following - value) * (position - floor(position))


cdef double weighted_quantile(
    double* values, double* weights, int64_t count, double quantile
) noexcept nogil:
    cdef double total = 0, following
    cdef int64_t i
    for i in range(count):
        total += weights[i]
    return select(values, weights, count, quantile * total, &following)


cdef inline double select(
    double* values, double* weights, int64_t count, double wanted, double* following
) noexcept nogil:
    """The smallest value at which the running weight reaches `wanted`; the arrays are spoiled.

    With no weights each value counts one, and `following` gets the value one place further on.
    """
    cdef double pivot, below, up_to, passed = 0, value
    cdef int64_t i, n_below, n_above, kept, attempt = 0
    cdef bint keep_below
    following[0] = INFINITY
    while True:
        pivot = median_of_three(values, count, attempt)
        attempt += 1
        n_below = n_above = 0
        for i in range(count):
            n_below += values[i] < pivot
            n_above += values[i] > pivot
        below, up_to = n_below, count - n_above
        if weights != NULL:
            below = up_to = 0
            for i in range(count):
                below += weights[i] * (values[i] < pivot)
                up_to += weights[i] * (values[i] <= pivot)
        keep_below = n_below > 0 and passed + below >= wanted
        if keep_below:
            following[0] = pivot
        elif n_above > 0 and passed + up_to < wanted:
            passed += up_to
        else:
            break
        kept = 0
        for i in range(count):
            value = values[i]
            values[kept] = value
            if weights != NULL:
                weights[kept] = weights[i]
            kept += value < pivot if keep_below else value > pivot
        count = kept

    for i in range(count):
        following[0] = min(following[0], values[i] if values[i] > pivot else INFINITY)
    if passed + up_to > wanted:
        following[0] = pivot
    return pivot + 0.0  # never -0.0, which would depend on the order


cdef inline double median_of_three(const double* values, int64_t count, int64_t key) noexcept nogil:
    cdef double a = values[random_below(key, 0, count)], b = values[random_below(key, 1, count)]
    return max(min(a, b), min(max(a, b), values[random_below(key, 2, count)]))
