"""What happens to the rows of a finished tree's leaves: exact sums, and the update of scores.

Both go through a block in row order, with each row's leaf looked up in a small scratch array:
hopping from leaf to leaf through the scores would miss L1 on nearly every row.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport divide_up, round_with, rounder_for
from ensembles._kernels.partition cimport Partition
from ensembles._kernels.rounding cimport Pair
from ensembles._kernels.team cimport Team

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
    cdef const double* weights
    cdef double weight_rounder
    cdef void* labels  # each row's leaf
    cdef bint has_byte_labels
    cdef int64_t labelled_tree  # the partition's `n_resets` when the labels were written
    cdef const float[:, :, ::1] gradients
    cdef Pair rounder
    cdef double[:, :, :, :, ::1] totals  # (workers, outputs and then sizes, leaves, N_COPIES, 2)
    cdef const double[:, ::1] values
    cdef double[:, ::1] scores

    def __cinit__(self, Partition partition, weights=None, double weight_step=1):
        self.arena, self.partition = Arena(), partition
        if weights is not None:
            self.weights = <const double*>self.arena.hold(weights, np.float64)
        self.weight_rounder = rounder_for(weight_step)
        self.has_byte_labels = partition.max_leaves <= 256
        self.labels = self.arena.zeros(partition.n_rows, 1 if self.has_byte_labels else 4)

    def sums(self, const float[:, :, ::1] gradients, steps):
        """Each leaf's pairs, rounded to `steps`: (n_outputs, n_leaves, 2); its count and weight."""
        cdef Team team = self.partition.team
        cdef Py_ssize_t n_outputs = gradients.shape[0], n_leaves = self.partition.n_leaves
        cdef int64_t work = 3 * n_outputs * self.partition.n_rows
        self.gradients, self.rounder = gradients, Pair(rounder_for(steps[0]), rounder_for(steps[1]))
        self.totals = np.zeros((team.size, n_outputs + 1, n_leaves, N_COPIES, 2))
        with nogil:
            team.run(sum_job, <void*>self, self.partition.n_blocks, work)
        self.labelled_tree = self.partition.n_resets

        sums = np.zeros((n_outputs + 1, n_leaves, 2))
        cdef double[:, ::1] out = sums.reshape(-1, 2)
        cdef Py_ssize_t worker, place
        for worker in range(team.size):
            for place in range(N_COPIES * out.shape[0]):
                add_sums(&self.totals[worker, 0, 0, 0, 0] + 2 * place, &out[place // N_COPIES, 0])
        return sums[:n_outputs], sums[n_outputs]

    def of_rows(self):
        """Each row's leaf, as of the last `sums`."""
        cdef Py_ssize_t size = 1 if self.has_byte_labels else 4
        return np.frombuffer((<char*>self.labels)[:size * self.partition.n_rows], f"u{size}")

    def add_values(self, const double[:, ::1] values, double[:, ::1] scores):
        """Add each leaf's values, (n_outputs, n_leaves), to the scores of its rows."""
        cdef int64_t work = 2 * values.shape[0] * self.partition.n_rows
        self.values, self.scores = values, scores
        with nogil:
            self.partition.team.run(add_job, <void*>self, self.partition.n_blocks, work)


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
    cdef Py_ssize_t i, output, start, run, n_rows = leaves.partition.size_of(block)
    cdef double* sizes = &leaves.totals[worker, leaves.gradients.shape[0], 0, 0, 0]
    cdef const double* weights = leaves.weights
    cdef double rounder = leaves.weight_rounder
    cdef int leaf, count
    labels += first_row
    label_rows(leaves.partition, block, labels)
    for output in range(leaves.gradients.shape[0]):
        for run in range(divide_up(n_rows, RUN)):
            start = run * RUN
            sum_pairs(
                &leaves.gradients[output, first_row + start, 0], leaves.rounder, labels + start,
                min(<Py_ssize_t>RUN, n_rows - start), &leaves.totals[worker, output, 0, 0, 0],
            )
    for leaf in range(leaves.partition.n_leaves):
        leaves.partition.rows_of(leaf, block, &count)
        sizes[2 * N_COPIES * leaf] += count
        sizes[2 * N_COPIES * leaf + 1] += count if weights == NULL else 0
    for i in range(0 if weights == NULL else n_rows):
        sizes[2 * (N_COPIES * <size_t>labels[i] + (i & N_COPIES - 1)) + 1] += round_with(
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
                totals + 2 * (N_COPIES * <size_t>labels[N_COPIES * i + k] + k),
            )
    for i in range(count - count % N_COPIES, count):
        add_sums(rounded + 2 * i, totals + 2 * N_COPIES * <size_t>labels[i])


cdef inline void add_sums(const double* pair, double* sums) noexcept nogil:
    sums[0], sums[1] = sums[0] + pair[0], sums[1] + pair[1]


cdef void add_block(Leaves leaves, Label* labels, int64_t block) noexcept nogil:
    cdef int64_t first_row = block * leaves.partition.block_rows
    cdef double* scores
    cdef const double* values
    cdef Py_ssize_t i, output, n_rows = leaves.partition.size_of(block)
    labels += first_row
    if leaves.labelled_tree != leaves.partition.n_resets:
        label_rows(leaves.partition, block, labels)
    for output in range(leaves.values.shape[0]):
        scores, values = &leaves.scores[output, first_row], &leaves.values[output, 0]
        for i in range(n_rows):
            scores[i] += values[labels[i]]
