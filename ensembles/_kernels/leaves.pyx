"""What happens to the rows of a finished tree's leaves: exact sums, and the update of scores.

Both go through a block in row order, with each row's leaf looked up in a small scratch array:
hopping from leaf to leaf through the scores would miss L1 on nearly every row.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport round_with, rounder_for
from ensembles._kernels.partition cimport Partition
from ensembles._kernels.rounding cimport Pair, Rounded

cdef enum:
    N_COPIES = 4  # of each leaf's sums, so that consecutive rows of one leaf need not wait
    RUN = 256

ctypedef fused Label:
    uint8_t
    uint32_t


@cython.final
cdef class Leaves:
    """`weights` may be None; else they are summed in multiples of `weight_step`."""

    cdef Arena arena
    cdef Partition partition
    cdef Rounded rounded
    cdef const double* weights
    cdef double weight_rounder
    cdef void* labels  # each row's leaf
    cdef bint has_byte_labels, is_labelled
    cdef double[:, :, :, ::1] totals  # (workers, leaves, N_COPIES, 4)
    cdef const double[::1] values
    cdef double[::1] scores

    def __cinit__(self, Partition partition, weights=None, double weight_step=1):
        self.arena, self.partition = Arena(), partition
        if weights is not None:
            self.weights = <const double*>self.arena.hold(weights, np.float64)
        self.weight_rounder = rounder_for(weight_step)
        self.has_byte_labels = partition.max_leaves <= 256
        self.labels = self.arena.zeros(partition.n_rows, 1 if self.has_byte_labels else 4)

    def sums(self, Rounded rounded):
        """Each leaf's gradient, hessian, count and weight, shaped (n_leaves, 4)."""
        totals = np.zeros((self.partition.team.size, self.partition.n_leaves, N_COPIES, 4))
        self.rounded, self.totals = rounded, totals
        with nogil:
            self.partition.team.run(
                sum_job, <void*>self, self.partition.n_blocks, 3 * self.partition.n_rows
            )
        self.is_labelled = True
        return totals.sum(axis=(0, 2))

    def add_values(self, const double[::1] values, double[::1] scores):
        """Add each leaf's value to the scores of its rows."""
        self.values, self.scores = values, scores
        with nogil:
            self.partition.team.run(
                add_job, <void*>self, self.partition.n_blocks, 2 * self.partition.n_rows
            )
        self.is_labelled = False


cdef void sum_job(void* leaves, int64_t block, int worker) noexcept nogil:
    if (<Leaves>leaves).has_byte_labels:
        sum_block(<Leaves>leaves, <uint8_t*>(<Leaves>leaves).labels, block, worker)
    else:
        sum_block(<Leaves>leaves, <uint32_t*>(<Leaves>leaves).labels, block, worker)


cdef void add_job(void* leaves, int64_t block, int _worker) noexcept nogil:
    if (<Leaves>leaves).has_byte_labels:
        add_block(<Leaves>leaves, <uint8_t*>(<Leaves>leaves).labels, block)
    else:
        add_block(<Leaves>leaves, <uint32_t*>(<Leaves>leaves).labels, block)


cdef void label_rows(Partition partition, int64_t block, Label* labels) noexcept nogil:
    cdef const uint16_t* rows
    cdef int leaf, count
    cdef Py_ssize_t i
    for leaf in range(partition.n_leaves):
        rows = partition.rows_of(leaf, block, &count)
        for i in range(<Py_ssize_t>count):
            labels[rows[i]] = leaf


cdef void sum_block(Leaves leaves, Label* labels, int64_t block, int worker) noexcept nogil:
    cdef int64_t first_row = block * leaves.partition.block_rows
    cdef Py_ssize_t i, start = 0, n_rows = leaves.partition.size_of(block)
    cdef double* totals = &leaves.totals[worker, 0, 0, 0]
    cdef const double* weights = leaves.weights
    cdef double rounder = leaves.weight_rounder
    cdef int leaf, count
    labels += first_row
    label_rows(leaves.partition, block, labels)
    while start < n_rows:
        sum_pairs(
            &leaves.rounded.gradients[first_row + start, 0], leaves.rounded.fine_rounder,
            labels + start, min(<Py_ssize_t>RUN, n_rows - start), totals,
        )
        start += RUN
    for leaf in range(leaves.partition.n_leaves):
        leaves.partition.rows_of(leaf, block, &count)
        totals[4 * N_COPIES * leaf + 2] += count
        totals[4 * N_COPIES * leaf + 3] += count if weights == NULL else 0
    for i in range(0 if weights == NULL else n_rows):
        totals[4 * (N_COPIES * <size_t>labels[i] + (i & N_COPIES - 1)) + 3] += round_with(
            weights[first_row + i], rounder
        )


cdef inline void sum_pairs(
    const float* pairs, Pair rounder, const Label* labels, Py_ssize_t count, double* totals
) noexcept nogil:
    cdef double[2 * RUN] rounded
    cdef Py_ssize_t i, k
    for i in range(count):
        rounded[2 * i] = round_with(pairs[2 * i], rounder.gradient)
        rounded[2 * i + 1] = round_with(pairs[2 * i + 1], rounder.hessian)
    for i in range(count // N_COPIES):
        for k in range(N_COPIES):
            add_sums(
                rounded + 2 * (N_COPIES * i + k),
                totals + 4 * (N_COPIES * <size_t>labels[N_COPIES * i + k] + k),
            )
    for i in range(count - count % N_COPIES, count):
        add_sums(rounded + 2 * i, totals + 4 * N_COPIES * <size_t>labels[i])


cdef inline void add_sums(const double* pair, double* sums) noexcept nogil:
    sums[0], sums[1] = sums[0] + pair[0], sums[1] + pair[1]


cdef void add_block(Leaves leaves, Label* labels, int64_t block) noexcept nogil:
    cdef int64_t first_row = block * leaves.partition.block_rows
    cdef double* scores = &leaves.scores[first_row]
    cdef const double* values = &leaves.values[0]
    cdef Py_ssize_t i, n_rows = leaves.partition.size_of(block)
    labels += first_row
    if not leaves.is_labelled:
        label_rows(leaves.partition, block, labels)
    for i in range(n_rows):
        scores[i] += values[labels[i]]
