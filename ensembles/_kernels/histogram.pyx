"""Histograms of a leaf's rows: the sums of gradients, hessians and counts in each slot's cells.

Each worker adds packed rows into cells of its own, one integer addition for a row and a slot, and
spills them into exact doubles before a field can overflow. Outliers and wide slots go straight to
the doubles. `collect` adds up all workers' cells and leaves them zero for the next request.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.intrinsics cimport prefetch, rarely
from ensembles._kernels.layout cimport Slot
from ensembles._kernels.panels cimport Panel, Panels
from ensembles._kernels.partition cimport MAX_BLOCK_ROWS, Partition, Route
from ensembles._kernels.rounding cimport (
    MAX_PACKED_ROWS,
    OUTLIER,
    Pair,
    Rounded,
    packed_of,
    round_finely,
    unpack,
)
from ensembles._kernels.source cimport Cells, HistogramSource
from ensembles._kernels.team cimport Team, share_start

cdef enum:
    BYTE_CELLS = 256
    LOOK_AHEAD = 16  # rows; covers the latency of main memory
    LIST_ROWS = 2048  # short lists of several blocks are joined up to this, to keep prefetching


cdef struct Tally:
    # What one worker has added to one panel.
    uint64_t* packed  # (width, BYTE_CELLS)
    double* exact  # (width, 3, n_cells)
    int n_cells
    int packed_rows
    int has_exact


@cython.final
cdef class Shard(HistogramSource):
    """The histograms of rows that are in this process."""

    cdef Arena arena
    cdef Team team
    cdef Panels panels
    cdef Partition partition
    cdef Rounded rounded
    cdef Tally** tallies  # by worker and panel
    cdef int* panel_of_slot
    cdef int leaf
    cdef int64_t n_parts

    def __cinit__(self, Team team, Panels panels, Partition partition, Rounded rounded):
        cdef int worker, index, slot
        cdef const Panel* panel
        cdef Tally* tally
        self.arena, self.team, self.panels = Arena(), team, panels
        self.partition, self.rounded = partition, rounded
        self.panel_of_slot = <int*>self.arena.zeros(panels.layout.n_slots, sizeof(int))
        self.tallies = <Tally**>self.arena.zeros(team.size, sizeof(Tally*))
        for worker in range(team.size):
            self.tallies[worker] = <Tally*>self.arena.zeros(panels.n_panels, sizeof(Tally))
            for index in range(panels.n_panels):
                panel, tally = &panels.at[index], &self.tallies[worker][index]
                tally.n_cells = max(BYTE_CELLS, panels.layout.slots[panel.first_slot].n_cells)
                tally.packed = <uint64_t*>self.arena.zeros(panel.width * BYTE_CELLS, 8)
                tally.exact = <double*>self.arena.zeros(panel.width * 3 * <int64_t>tally.n_cells, 8)
                for slot in range(panel.first_slot, panel.first_slot + panel.width):
                    self.panel_of_slot[slot] = index

    cdef int begin_tree(self) except -1 nogil:
        return self.partition.reset()

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        return self.partition.split(route, n_rows)

    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil:
        cdef int worker, index, n_panels = self.panels.n_panels
        cdef int64_t work = n_rows * (self.panels.layout.n_slots + 4 * n_panels)
        for worker in range(self.team.size):
            for index in range(n_panels):
                self.tallies[worker][index].packed_rows = 0
                self.tallies[worker][index].has_exact = False
        self.leaf = leaf
        self.n_parts = min(
            divide_up(self.team.tasks_for(work, n_rows), max(n_panels, 1)), self.partition.n_blocks
        )
        return self.team.run(add_job, <void*>self, self.n_parts * n_panels, work)

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        cdef int worker, index = self.panel_of_slot[slot]
        cdef int place = slot - self.panels.at[index].first_slot
        cdef int n_cells = self.panels.layout.slots[slot].n_cells
        cdef Tally* tally
        cdef Cells exact
        for worker in range(self.team.size):
            tally = &self.tallies[worker][index]
            if tally.packed_rows:
                spill(tally.packed + place * BYTE_CELLS, n_cells, self.rounded.coarse_step, out)
            if tally.has_exact:
                exact = exact_cells(tally, place)
                drain(exact.gradient, n_cells, out.gradient)
                drain(exact.hessian, n_cells, out.hessian)
                drain(exact.count, n_cells, out.count)

    cdef void add_part(self, int64_t item, int worker) noexcept nogil:
        """Add the leaf's rows in one run of blocks to one panel."""
        cdef uint32_t[LIST_ROWS + MAX_BLOCK_ROWS + LOOK_AHEAD] rows
        cdef const uint16_t* block_rows
        cdef int index = item // self.n_parts, count, n_rows = 0
        cdef int64_t block, n_blocks = self.partition.n_blocks, part = item % self.n_parts
        cdef int64_t stop = share_start(n_blocks, self.n_parts, part + 1)
        cdef uint32_t first_row
        cdef Py_ssize_t i
        for block in range(share_start(n_blocks, self.n_parts, part), stop):
            block_rows = self.partition.rows_of(self.leaf, block, &count)
            first_row = block * self.partition.block_rows
            for i in range(count):
                rows[n_rows + i] = first_row + block_rows[i]
            n_rows += count
            if n_rows >= LIST_ROWS or (n_rows > 0 and block == stop - 1):
                memset(rows + n_rows, 0, LOOK_AHEAD * sizeof(uint32_t))
                self.add_rows(&self.panels.at[index], &self.tallies[worker][index], rows, n_rows)
                n_rows = 0

    cdef void add_rows(
        self, const Panel* panel, Tally* tally, const uint32_t* rows, int n_rows
    ) noexcept nogil:
        cdef const Slot* slots = self.panels.layout.slots + panel.first_slot
        cdef int i, place, count, done = 0
        if panel.cells == NULL:
            self.add_wide(self.panels.bins.columns[slots.members.feature].wide, tally, rows, n_rows)
            return
        if self.rounded.coarse_step.gradient == 0:
            for i in range(n_rows):
                self.add_outlier(panel, tally, rows[i])
            return
        while done < n_rows:
            if tally.packed_rows == MAX_PACKED_ROWS:
                for place in range(panel.width):
                    spill(
                        tally.packed + place * BYTE_CELLS,
                        slots[place].n_cells,
                        self.rounded.coarse_step,
                        exact_cells(tally, place),
                    )
                tally.packed_rows, tally.has_exact = 0, True
            count = min(n_rows - done, MAX_PACKED_ROWS - tally.packed_rows)
            i = add_packed(panel, self.rounded.words, rows + done, count, tally.packed)
            tally.packed_rows += i
            done += i
            if i < count:
                self.add_outlier(panel, tally, rows[done])
                done += 1

    cdef void add_outlier(self, const Panel* panel, Tally* tally, int64_t row) noexcept nogil:
        cdef Pair pair = round_finely(&self.rounded.gradients[row, 0], self.rounded.fine_rounder)
        cdef const uint8_t* cells = panel.cells + row * panel.stride
        cdef double* exact = tally.exact
        cdef Py_ssize_t place, cell
        for place in range(panel.width):
            cell = place * 3 * BYTE_CELLS + cells[place]
            exact[cell] += pair.gradient
            exact[cell + BYTE_CELLS] += pair.hessian
            exact[cell + 2 * BYTE_CELLS] += 1
        tally.has_exact = True

    cdef void add_wide(
        self, const uint32_t* bins, Tally* tally, const uint32_t* rows, int n_rows
    ) noexcept nogil:
        cdef Cells exact = exact_cells(tally, 0)
        cdef const uint32_t* words = self.rounded.words
        cdef Pair pair, step = self.rounded.coarse_step
        cdef Py_ssize_t i, row
        cdef double one
        for i in range(n_rows):
            row = rows[i]
            if words[row] == OUTLIER:
                pair = round_finely(&self.rounded.gradients[row, 0], self.rounded.fine_rounder)
            else:
                pair = unpack(packed_of(words[row]), step, &one)
            exact.gradient[bins[row]] += pair.gradient
            exact.hessian[bins[row]] += pair.hessian
            exact.count[bins[row]] += 1
        tally.has_exact = True


cdef void add_job(void* shard, int64_t item, int worker) noexcept nogil:
    (<Shard>shard).add_part(item, worker)


cdef int add_packed(
    const Panel* panel, const uint32_t* words, const uint32_t* rows, int n_rows, uint64_t* packed
) noexcept nogil:
    """Add rows up to the first outlier, and return how many. This is the hottest loop of a fit."""
    cdef const uint8_t* all_cells = panel.cells
    cdef const uint8_t* cells
    cdef Py_ssize_t i, place, row, stride = panel.stride, width = panel.width
    cdef uint64_t value
    cdef uint32_t four
    for i in range(n_rows):
        row = rows[i + LOOK_AHEAD]
        prefetch(all_cells + row * stride)
        prefetch(words + row)
        row = rows[i]
        if rarely(words[row] == OUTLIER):
            return i
        value = packed_of(words[row])
        cells = all_cells + row * stride
        # A constant bound, so that the compiler unrolls the loop and folds the offsets.
        for place in range(0, 32, 4):
            memcpy(&four, cells + place, 4)
            packed[place * BYTE_CELLS + (four & 255)] += value
            if width == place + 1:
                break
            packed[(place + 1) * BYTE_CELLS + (four >> 8 & 255)] += value
            if width == place + 2:
                break
            packed[(place + 2) * BYTE_CELLS + (four >> 16 & 255)] += value
            if width == place + 3:
                break
            packed[(place + 3) * BYTE_CELLS + (four >> 24)] += value
            if width == place + 4:
                break
    return n_rows


cdef inline Cells exact_cells(const Tally* tally, int place) noexcept nogil:
    cdef Py_ssize_t n_cells = tally.n_cells
    cdef double* start = tally.exact + place * 3 * n_cells
    return Cells(start, start + n_cells, start + 2 * n_cells)


cdef void spill(uint64_t* packed, Py_ssize_t n_cells, Pair step, Cells out) noexcept nogil:
    cdef Py_ssize_t cell
    cdef Pair pair
    cdef double count
    for cell in range(n_cells):
        pair = unpack(packed[cell], step, &count)
        out.gradient[cell] += pair.gradient
        out.hessian[cell] += pair.hessian
        out.count[cell] += count
    memset(packed, 0, n_cells * sizeof(uint64_t))


cdef inline void drain(double* sums, Py_ssize_t n_cells, double* out) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells):
        out[cell] += sums[cell]
    memset(sums, 0, n_cells * sizeof(double))
