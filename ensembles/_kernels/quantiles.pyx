"""Quantiles of residuals: the first score and the leaf values of the pinball losses.

The definitions are scikit-learn's: without weights, linear interpolation between neighbours; with
them, the smallest value at which the running weight reaches its share. Weights are summed on a
grid, so the result does not depend on the order of the rows.
"""

cimport cython
from libc.math cimport INFINITY, floor
from libc.stdint cimport int64_t, uint16_t

import numpy as np

from ensembles._kernels.arithmetic cimport clamp, random_below, round_with, rounder_for
from ensembles._kernels.intrinsics cimport prefetch
from ensembles._kernels.partition cimport Partition

cdef enum:
    LANES = 8  # partial sums of weights, so that the loop vectorises
    N_CANDIDATES = 31  # for a pivot, among many values
    MANY = 512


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
    cdef int64_t[::1] starts  # of each leaf's rows from each block, and then the end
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
        cdef Partition partition = self.partition
        cdef int64_t place, n_blocks = partition.n_blocks, work = 6 * partition.n_rows
        cdef int count
        self.scores, self.results = scores, np.empty(len(counts))
        self.starts = np.zeros(partition.n_leaves * n_blocks + 1, np.int64)
        with nogil:
            for place in range(partition.n_leaves * n_blocks):
                partition.rows_of(place // n_blocks, place % n_blocks, &count)
                self.starts[place + 1] = self.starts[place] + count
            partition.team.run(block_job, <void*>self, n_blocks, work)
            partition.team.run(leaf_job, <void*>self, partition.n_leaves, work)
        return self.results.base

    cdef void gather(self, int64_t block) noexcept nogil:
        """A block at a time, since a leaf's rows share their cache lines with other leaves'."""
        cdef int64_t i, place, first_row = block * self.partition.block_rows
        cdef const double* targets = &self.targets[first_row]
        cdef const double* scores = &self.scores[first_row]
        cdef double* residuals = &self.residuals[0]
        cdef const uint16_t* rows
        cdef int leaf, count
        for i in range(0, self.partition.size_of(block), 8):
            prefetch(targets + i)
            prefetch(scores + i)
        for leaf in range(self.partition.n_leaves):
            rows = self.partition.rows_of(leaf, block, &count)
            place = self.starts[leaf * self.partition.n_blocks + block]
            for i in range(count):
                residuals[place + i] = targets[rows[i]] - scores[rows[i]]
            for i in range(count if self.is_weighted else 0):
                self.residual_weights[place + i] = round_with(
                    self.weights[first_row + rows[i]], self.rounder
                )

    cdef void compute_leaf(self, int leaf) noexcept nogil:
        cdef int64_t start = self.starts[leaf * self.partition.n_blocks]
        cdef int64_t count = self.starts[(leaf + 1) * self.partition.n_blocks] - start
        cdef double* residuals = &self.residuals[start]
        if self.is_weighted:
            self.results[leaf] = weighted_quantile(
                residuals, &self.residual_weights[start], count, self.quantile
            )
        else:
            self.results[leaf] = plain_quantile(residuals, count, self.quantile)


cdef void block_job(void* quantiles, int64_t block, int _worker) noexcept nogil:
    (<LeafQuantiles>quantiles).gather(block)


cdef void leaf_job(void* quantiles, int64_t leaf, int _worker) noexcept nogil:
    (<LeafQuantiles>quantiles).compute_leaf(leaf)


cdef double plain_quantile(double* values, int64_t count, double quantile) noexcept nogil:
    cdef double position = (count - 1) * quantile, following
    cdef double value = select(values, NULL, count, count, floor(position) + 1, &following)
    if position == floor(position):
        return value
    return value + (following - value) * (position - floor(position))


cdef double weighted_quantile(
    double* values, double* weights, int64_t count, double quantile
) noexcept nogil:
    cdef double following, total
    weigh(values, weights, count, INFINITY, &following, &total)
    return select(values, weights, count, total, quantile * total, &following)


cdef void weigh(
    const double* values, const double* weights, int64_t count, double pivot,
    double* below, double* up_to,
) noexcept nogil:
    cdef double[LANES] less, at_most
    cdef int64_t i, lane
    cdef double weight
    for lane in range(LANES):
        less[lane] = at_most[lane] = 0
    for _ in range(count // LANES):
        for lane in range(LANES):
            weight = weights[lane]
            less[lane] += weight if values[lane] < pivot else 0
            at_most[lane] += weight if values[lane] <= pivot else 0
        values, weights = values + LANES, weights + LANES
    below[0] = up_to[0] = 0
    for i in range(count % LANES):
        below[0] += weights[i] * (values[i] < pivot)
        up_to[0] += weights[i] * (values[i] <= pivot)
    for lane in range(LANES):
        below[0] += less[lane]
        up_to[0] += at_most[lane]


cdef inline double select(
    double* values, double* weights, int64_t count, double total, double wanted, double* following
) noexcept nogil:
    """The smallest value at which the running weight reaches `wanted`; the arrays are spoiled.

    With no weights each value counts one, and `following` gets the value one place further on.
    """
    cdef double pivot, below, up_to, passed = 0, value
    cdef int64_t i, n_below, n_above, kept, attempt = 0
    cdef bint keep_below
    following[0] = INFINITY
    while True:
        if count < MANY:
            pivot = median_of_three(values, count, attempt)
        else:
            pivot = just_past(values, count, attempt, (wanted - passed) / total)
        attempt += 1
        n_below = n_above = 0
        for i in range(count):
            n_below += values[i] < pivot
            n_above += values[i] > pivot
        below, up_to = n_below, count - n_above
        if weights != NULL:
            weigh(values, weights, count, pivot, &below, &up_to)
        keep_below = n_below > 0 and passed + below >= wanted
        if keep_below:
            following[0], total = pivot, below
        elif n_above > 0 and passed + up_to < wanted:
            passed, total = passed + up_to, total - up_to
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


cdef double just_past(
    const double* values, int64_t count, int64_t key, double share
) noexcept nogil:
    """A pivot that likely leaves a quantile on its smaller side, and little else there."""
    cdef double[N_CANDIDATES] candidates
    cdef int i, rank = <int>(clamp(share, 0, 1) * (N_CANDIDATES - 1))
    for i in range(N_CANDIDATES):
        candidates[i] = values[random_below(key, i, count)]
    rank += 3 if share < 0.5 else -2
    return select(candidates, NULL, N_CANDIDATES, N_CANDIDATES, rank + 1, &share)
