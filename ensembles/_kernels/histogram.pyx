"""Histograms of a leaf's rows: sums of gradients, hessians and counts over each slot's cells.

The work is cut by panel and by runs of blocks. The root is not summed afresh: each output keeps
the sums of its coarse words, and a new tree adds only the words' changes, then the outliers.
Only where rows are sampled is the root a leaf like any other.
"""

cimport cython
from libc.stdint cimport int64_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.layout cimport Layout
from ensembles._kernels.panels cimport LOOK_AHEAD, Panels
from ensembles._kernels.partition cimport MAX_BLOCK_ROWS, Partition, Route, list_marked
from ensembles._kernels.rounding cimport HAS_CHANGED, IS_OUTLIER, Rounded
from ensembles._kernels.source cimport Cells, HistogramSource
from ensembles._kernels.split cimport cells_in
from ensembles._kernels.tally cimport Tallies
from ensembles._kernels.team cimport Team, share_start

cdef enum:
    LIST_ROWS = 2048  # short lists of several blocks are joined up to this, to keep prefetching
    NO_MARK = -1


@cython.final
cdef class Shard(HistogramSource):
    """The histograms of rows that are in this process."""

    cdef Arena arena
    cdef Team team
    cdef Layout layout
    cdef Partition partition
    cdef Rounded rounded
    cdef Tallies tallies
    cdef double* roots  # (n_outputs, slots, 3, cells)
    cdef int64_t* root_starts  # of each slot, and the end
    cdef double* scratch  # one slot for each worker
    cdef int64_t scratch_size
    cdef bint keeps_root, adds_root

    # The rows that are being added: those with a mark, or else those of a leaf.
    cdef int mark, leaf
    cdef int64_t n_parts

    def __cinit__(self, Team team, Panels panels, Partition partition, Rounded rounded):
        cdef int slot, n_slots = panels.layout.n_slots
        cdef int64_t size = 0
        self.arena, self.team, self.layout = Arena(), team, panels.layout
        self.partition, self.rounded = partition, rounded
        self.tallies = Tallies(team.size, panels, rounded)
        self.root_starts = <int64_t*>self.arena.zeros(n_slots + 1, sizeof(int64_t))
        for slot in range(n_slots):
            size += 3 * <int64_t>self.layout.slots[slot].n_cells
            self.root_starts[slot + 1] = size
        self.roots = <double*>self.arena.zeros(rounded.n_outputs * size, 8)
        self.scratch_size = 3 * <int64_t>self.layout.most_cells
        self.scratch = <double*>self.arena.zeros(team.size * self.scratch_size, 8)

    cdef int begin_tree(self) except -1 nogil:
        self.keeps_root = (
            self.rounded.coarse_step.gradient > 0 and self.partition.is_sampled == NULL
        )
        if self.keeps_root:
            self.tallies.pick(True)
            self.add_rows(HAS_CHANGED, 0, self.partition.n_rows // 4)
            self.team.run(
                root_job, <void*>self, self.layout.n_slots, self.root_starts[self.layout.n_slots]
            )
        self.tallies.pick(False)
        return self.partition.reset()

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        return self.partition.split(route, n_rows)

    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil:
        self.adds_root = self.partition.n_leaves == 1 and self.keeps_root
        if not self.adds_root:
            return self.add_rows(NO_MARK, leaf, n_rows)
        if self.rounded.has_outliers:
            return self.add_rows(IS_OUTLIER, 0, n_rows // 16)
        self.tallies.begin()
        return 0

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        cdef Py_ssize_t n_cells = self.layout.slots[slot].n_cells
        self.tallies.collect(slot, out)
        if self.adds_root:
            add_pairs(self.root_cells(slot), n_cells, out)
            # The root's counts include the outliers.
            memcpy(out.count, self.root_cells(slot).count, n_cells * sizeof(double))

    cdef Cells root_cells(self, int slot) noexcept nogil:
        cdef double* root = self.roots + self.rounded.output * self.root_starts[self.layout.n_slots]
        return cells_in(root + self.root_starts[slot], self.layout.slots[slot].n_cells)

    cdef void update_root(self, int slot, int worker) noexcept nogil:
        cdef Py_ssize_t n_cells = self.layout.slots[slot].n_cells
        cdef Cells changes = cells_in(self.scratch + worker * self.scratch_size, n_cells)
        if self.rounded.from_zero:
            self.tallies.collect(slot, self.root_cells(slot))
        else:
            self.tallies.collect(slot, changes)
            add_pairs(changes, n_cells, self.root_cells(slot))

    cdef int add_rows(self, int mark, int leaf, int64_t n_rows) except -1 nogil:
        cdef int n_panels = self.tallies.panels.n_panels
        cdef int64_t n_bundles = self.layout.n_slots - self.layout.n_dense_slots
        cdef int64_t work = n_rows * (
            self.layout.n_used_slots - n_bundles + 3 * self.tallies.panels.entries_per_row
            + 4 * n_panels
        )
        self.mark, self.leaf = mark, leaf
        self.n_parts = min(
            divide_up(self.team.tasks_for(work, n_rows), max(n_panels, 1)), self.partition.n_blocks
        )
        self.tallies.begin()
        return self.team.run(add_job, <void*>self, self.n_parts * n_panels, work)

    cdef void add_part(self, int64_t item, int worker) noexcept nogil:
        """Add the rows in one run of blocks to one panel."""
        cdef uint32_t[LIST_ROWS + MAX_BLOCK_ROWS + LOOK_AHEAD] rows
        cdef const uint32_t* words = self.rounded.words
        cdef int64_t block, n_blocks = self.partition.n_blocks, part = item % self.n_parts
        cdef int64_t stop = share_start(n_blocks, self.n_parts, part + 1)
        cdef int n_rows = 0
        if self.mark == HAS_CHANGED:
            words = self.rounded.changes
        for block in range(share_start(n_blocks, self.n_parts, part), stop):
            n_rows += self.list_rows(block, rows + n_rows)
            if n_rows >= LIST_ROWS or (n_rows > 0 and block == stop - 1):
                memset(rows + n_rows, 0, LOOK_AHEAD * sizeof(uint32_t))
                self.tallies.add(worker, item // self.n_parts, words, rows, n_rows)
                n_rows = 0

    cdef int list_rows(self, int64_t block, uint32_t* rows) noexcept nogil:
        cdef uint32_t first_row = block * self.partition.block_rows
        cdef int i, count = self.partition.size_of(block)
        if self.mark != NO_MARK:
            return list_marked(self.rounded.marks, self.mark, first_row, count, rows)
        cdef const uint16_t* block_rows = self.partition.rows_of(self.leaf, block, &count)
        count = self.partition.n_sampled(self.leaf, block)
        for i in range(count):
            rows[i] = first_row + block_rows[i]
        return count


cdef inline void add_pairs(Cells cells, Py_ssize_t n_cells, Cells out) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells):
        out.gradient[cell] += cells.gradient[cell]
        out.hessian[cell] += cells.hessian[cell]


cdef void add_job(void* shard, int64_t item, int worker) noexcept nogil:
    (<Shard>shard).add_part(item, worker)


cdef void root_job(void* shard, int64_t slot, int worker) noexcept nogil:
    (<Shard>shard).update_root(slot, worker)
