"""What happens to the rows of a finished tree's leaves: exact sums, and the update of scores."""

cimport cython
from libc.stdint cimport int64_t, uint16_t

import numpy as np

from ensembles._kernels.arithmetic cimport round_with, rounder_for
from ensembles._kernels.intrinsics cimport prefetch
from ensembles._kernels.partition cimport Partition
from ensembles._kernels.rounding cimport Pair, Rounded, round_finely


@cython.final
cdef class Leaves:
    """`weights` may be None; else they are summed in multiples of `weight_step`."""

    cdef Partition partition
    cdef Rounded rounded
    cdef const double[::1] weights, values
    cdef bint is_weighted
    cdef double weight_rounder
    cdef double[:, :, ::1] totals  # (workers, leaves, 4)
    cdef double[::1] scores

    def __cinit__(self, Partition partition, weights=None, double weight_step=1):
        self.partition, self.weights, self.is_weighted = partition, weights, weights is not None
        self.weight_rounder = rounder_for(weight_step)

    def sums(self, Rounded rounded):
        """Each leaf's gradient, hessian, count and weight, shaped (n_leaves, 4)."""
        totals = np.zeros((self.partition.team.size, self.partition.n_leaves, 4))
        self.rounded, self.totals = rounded, totals
        with nogil:
            self.partition.team.run(
                sum_job, <void*>self, self.partition.n_blocks, 3 * self.partition.n_rows
            )
        return totals.sum(axis=0)

    def add_values(self, const double[::1] values, double[::1] scores):
        """Add each leaf's value to the scores of its rows."""
        self.values, self.scores = values, scores
        with nogil:
            self.partition.team.run(
                add_job, <void*>self, self.partition.n_blocks, 2 * self.partition.n_rows
            )

    cdef void sum_block(self, int64_t block, int worker) noexcept nogil:
        cdef int64_t first_row = block * self.partition.block_rows
        cdef const float* pairs = &self.rounded.gradients[first_row, 0]
        cdef const uint16_t* rows
        cdef double* totals
        cdef Pair pair
        cdef int leaf, count
        self.fetch(pairs, block)
        if self.is_weighted:
            self.fetch(&self.weights[first_row], block)
        for leaf in range(self.partition.n_leaves):
            rows = self.partition.rows_of(leaf, block, &count)
            pair = sum_pairs(pairs, rows, count, self.rounded.fine_rounder)
            totals = &self.totals[worker, leaf, 0]
            totals[0] += pair.gradient
            totals[1] += pair.hessian
            totals[2] += count
            if self.is_weighted:
                totals[3] += sum_weights(&self.weights[first_row], rows, count, self.weight_rounder)
            else:
                totals[3] += count

    cdef void add_block(self, int64_t block) noexcept nogil:
        cdef double* scores = &self.scores[block * self.partition.block_rows]
        cdef const uint16_t* rows
        cdef double value
        cdef int leaf, count, i
        self.fetch(scores, block)
        for leaf in range(self.partition.n_leaves):
            rows, value = self.partition.rows_of(leaf, block, &count), self.values[leaf]
            for i in range(<Py_ssize_t>count):
                scores[rows[i]] += value

    cdef void fetch(self, const void* start, int64_t block) noexcept nogil:
        """Stream a block of 8-byte items into the cache, before the leaves hop about in it."""
        cdef int64_t line, block_rows = self.partition.block_rows
        for line in range(min(block_rows, self.partition.n_rows - block * block_rows) // 8):
            prefetch(<const char*>start + 64 * line)


cdef inline Pair sum_pairs(
    const float* pairs, const uint16_t* rows, Py_ssize_t count, Pair rounder
) noexcept nogil:
    """Four sums side by side hide the latency of an addition."""
    cdef double[8] sums
    cdef Py_ssize_t i, lane
    cdef Pair pair
    sums[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for i in range(count // 4):
        for lane in range(4):
            pair = round_finely(pairs + 2 * <Py_ssize_t>rows[4 * i + lane], rounder)
            sums[2 * lane] += pair.gradient
            sums[2 * lane + 1] += pair.hessian
    for i in range(count - count % 4, count):
        pair = round_finely(pairs + 2 * <Py_ssize_t>rows[i], rounder)
        sums[0] += pair.gradient
        sums[1] += pair.hessian
    return Pair(sums[0] + sums[2] + sums[4] + sums[6], sums[1] + sums[3] + sums[5] + sums[7])


cdef inline double sum_weights(
    const double* weights, const uint16_t* rows, Py_ssize_t count, double rounder
) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(count):
        even, odd = odd, even + round_with(weights[rows[i]], rounder)
    return even + odd


cdef void sum_job(void* leaves, int64_t block, int worker) noexcept nogil:
    (<Leaves>leaves).sum_block(block, worker)


cdef void add_job(void* leaves, int64_t block, int _worker) noexcept nogil:
    (<Leaves>leaves).add_block(block)
