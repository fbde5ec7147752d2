"""The histograms of a table so small that every row is on the fine grid, and no slot is wide.

There the cells, not the rows, are the cost. So each slot is added up only when it is collected, in
cells that never leave L1. A cell is two integers: gradients, and hessians above a count.
Bundles are added up when they are requested, from their rows' lists.
"""

cimport cython
from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport bits_of, from_steps, rounder_for
from ensembles._kernels.binning cimport Bins
from ensembles._kernels.intrinsics cimport add_pair
from ensembles._kernels.layout cimport BYTE_CELLS, Layout
from ensembles._kernels.panels cimport Panel, Panels, write_cells
from ensembles._kernels.partition cimport Partition, Route
from ensembles._kernels.rounding cimport Pair, Rounded
from ensembles._kernels.source cimport Cells, HistogramSource

cdef enum:
    COUNT_BITS = 13  # all that the 51 bits of a sum of hessians leave

MAX_EXACT_ROWS = 1 << (COUNT_BITS - 1)  # up to here the split search outweighs the histograms


@cython.final
cdef class SmallShard(HistogramSource):
    cdef Arena arena
    cdef Layout layout
    cdef Partition partition
    cdef Rounded rounded
    cdef Panels panels  # None if there are no bundles
    cdef int64_t* bundle_sums  # (n_bundles, BYTE_CELLS, 2); zero between requests
    cdef uint8_t* cells  # (n_narrow_slots, n_rows)
    cdef int64_t* all_pairs  # (n_rows, 2)
    cdef int64_t* pairs  # of the requested leaf's `rows`
    cdef uint16_t* rows
    cdef Py_ssize_t n_rows

    def __cinit__(self, Bins bins, Layout layout, Partition partition, Rounded rounded):
        cdef int slot
        if bins.n_rows > MAX_EXACT_ROWS or layout.n_dense_slots > layout.n_narrow_slots:
            raise ValueError("the table has too many rows, or wide slots")
        self.arena, self.layout, self.partition, self.rounded = Arena(), layout, partition, rounded
        self.cells = <uint8_t*>self.arena.zeros(layout.n_narrow_slots, bins.n_rows)
        self.all_pairs = <int64_t*>self.arena.zeros(bins.n_rows, 16)
        self.pairs = <int64_t*>self.arena.zeros(bins.n_rows, 16)
        self.rows = <uint16_t*>self.arena.zeros(bins.n_rows, sizeof(uint16_t))
        for slot in range(layout.n_narrow_slots):
            write_cells(bins, &layout.slots[slot], 0, bins.n_rows, self.cells + slot * bins.n_rows)
        if n_bundles := layout.n_slots - layout.n_dense_slots:
            self.panels = Panels(partition.team, bins, layout)
            self.bundle_sums = <int64_t*>self.arena.zeros(n_bundles, 16 * BYTE_CELLS)

    cdef int begin_tree(self) except -1 nogil:
        cdef Pair rounder = self.rounded.fine_rounder
        cdef Py_ssize_t row
        for row in range(self.partition.n_rows):
            self.all_pairs[2 * row] = steps_in(self.rounded.gradients[row, 0], rounder.gradient)
            self.all_pairs[2 * row + 1] = 1 + (
                steps_in(self.rounded.gradients[row, 1], rounder.hessian) << COUNT_BITS
            )
        return self.partition.reset()

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        return self.partition.split(route, n_rows)

    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil:
        cdef const uint16_t* rows
        cdef Py_ssize_t block, i, row, place = 0
        cdef int count
        for block in range(self.partition.n_blocks):
            rows = self.partition.rows_of(leaf, block, &count)
            for i in range(self.partition.n_sampled(leaf, block)):
                self.rows[place] = row = block * self.partition.block_rows + rows[i]
                self.pairs[2 * place] = self.all_pairs[2 * row]
                self.pairs[2 * place + 1] = self.all_pairs[2 * row + 1]
                place += 1
        self.n_rows = place
        if self.panels is None:
            return 0
        return self.partition.team.run(
            bundles_job, <void*>self, self.panels.n_panels - self.panels.n_dense_panels,
            3 * place * self.panels.entries_per_row,
        )

    cdef void add_bundles(self, int64_t index) noexcept nogil:
        cdef const Panel* panel = &self.panels.at[self.panels.n_dense_panels + index]
        cdef int64_t* sums = self.sums_of(panel.first_slot)
        cdef const uint32_t* entries = panel.entries
        cdef const int64_t* pairs = self.pairs
        cdef int64_t i, row, entry
        for i in range(self.n_rows):
            row = self.rows[i]
            for entry in range(panel.row_starts[row], panel.row_starts[row + 1]):
                add_pair(sums + 2 * <size_t>entries[entry], pairs + 2 * i)

    cdef inline int64_t* sums_of(self, int64_t slot) noexcept nogil:
        return self.bundle_sums + 2 * BYTE_CELLS * (slot - self.layout.n_dense_slots)

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        cdef int64_t[2 * BYTE_CELLS] sums
        if slot < self.layout.n_dense_slots:
            self.add_up_byte(slot, sums)
        else:
            self.add_up_bundle(slot, sums)
        self.unpack(sums, self.layout.slots[slot].n_cells, out)

    cdef inline void add_up_byte(self, int slot, int64_t* sums) noexcept nogil:
        cdef const uint8_t* cells = self.cells + slot * self.partition.n_rows
        cdef const uint16_t* rows = self.rows
        cdef const int64_t* pairs = self.pairs
        cdef Py_ssize_t i, n_rows = self.n_rows, n_cells = self.layout.slots[slot].n_cells
        memset(sums, 0, 16 * n_cells)
        for i in range(n_rows):
            add_pair(sums + 2 * <size_t>cells[rows[i]], pairs + 2 * i)
        for i in range(1, n_cells):
            add_pair(sums + 2 * i, sums + 2 * i - 2)

    cdef inline void add_up_bundle(self, int slot, int64_t* sums) noexcept nogil:
        cdef const int8_t* continues = self.layout.slots[slot].continues
        cdef uint64_t* cells = <uint64_t*>self.sums_of(slot)
        cdef Py_ssize_t i, n_cells = self.layout.slots[slot].n_cells
        cdef uint64_t gradient = 0, hessian = 0
        for i in range(n_cells):
            sums[2 * i] = gradient = (gradient & <int64_t>continues[i]) + cells[2 * i]
            sums[2 * i + 1] = hessian = (hessian & <int64_t>continues[i]) + cells[2 * i + 1]
        memset(cells, 0, 16 * n_cells)

    cdef void unpack(self, const int64_t* sums, Py_ssize_t n_cells, Cells out) noexcept nogil:
        cdef Pair rounder = self.rounded.fine_rounder
        cdef double whole = rounder_for(1)
        cdef uint64_t gradient, hessian
        cdef Py_ssize_t i
        for i in range(n_cells):
            gradient, hessian = sums[2 * i], sums[2 * i + 1]
            out.gradient[i] = from_steps(gradient, rounder.gradient)
            out.hessian[i] = from_steps(hessian >> COUNT_BITS, rounder.hessian)
            out.count[i] = from_steps(hessian & (1 << COUNT_BITS) - 1, whole)


cdef void bundles_job(void* shard, int64_t panel, int _worker) noexcept nogil:
    (<SmallShard>shard).add_bundles(panel)


cdef inline uint64_t steps_in(double value, double rounder) noexcept nogil:
    """Modulo 2^64."""
    return bits_of(value + rounder) - bits_of(rounder)
