"""Which rows are in which leaf of the growing tree.

Rows lie in fixed blocks, and each block keeps its own list of 16-bit row numbers, ordered by leaf.
Blocks are split independently, so threads never merge anything and the size of a block affects
speed only. The root is leaf 0; a split leaves the left rows in place and opens a new leaf.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from ensembles._kernels.arithmetic cimport divide_up

cdef int MIN_BLOCK_ROWS = 1024
cdef int BLOCKS_PER_WORKER = 16

ctypedef fused Bin:
    uint8_t
    uint32_t


@cython.final
cdef class Partition:
    def __cinit__(self, Team team, Bins bins, int max_leaves):
        self.arena, self.team, self.bins, self.n_rows = Arena(), team, bins, bins.n_rows
        self.block_rows = MAX_BLOCK_ROWS
        while (
            team.size > 1
            and self.block_rows > MIN_BLOCK_ROWS
            and self.n_rows < self.block_rows * BLOCKS_PER_WORKER * team.size
        ):
            self.block_rows //= 2
        self.n_blocks = divide_up(self.n_rows, self.block_rows)
        self.order = <uint16_t*>self.arena.zeros(self.n_rows, sizeof(uint16_t))
        self.spans = <Span*>self.arena.zeros(max_leaves * self.n_blocks, sizeof(Span))

    def follow(self, splits, const uint8_t[::1] routes):
        """Put the rows in the leaves of a finished tree, as the leaf-wise grower describes it."""
        cdef const TreeSplit[::1] all_splits = splits
        cdef const TreeSplit* split
        cdef Route route
        cdef int index
        with nogil:
            self.reset()
            for index in range(all_splits.shape[0]):
                split = &all_splits[index]
                route = Route(
                    split.leaf, index + 1, split.feature, split.bin, split.missing_left, NULL
                )
                if split.route_start >= 0:
                    route.goes_left = &routes[split.route_start]
                self.split(&route, <int64_t>(split.share * self.n_rows))

    cdef int reset(self) except -1 nogil:
        """Put all rows in the root."""
        self.n_leaves = 1
        return self.team.run(reset_job, <void*>self, self.n_blocks, self.n_rows // 4)

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        """Split a leaf that has about `n_rows` rows."""
        self.route = route[0]
        if route.goes_left == NULL:
            memset(self.numeric_route, False, 256)
            memset(self.numeric_route, True, route.last_left_bin + 1)
            self.numeric_route[self.bins.columns[route.feature].n_bins - 1] = route.missing_left
            self.route.goes_left = self.numeric_route
        self.n_leaves = route.new_leaf + 1
        return self.team.run(split_job, <void*>self, self.n_blocks, 2 * n_rows)

    cdef void reset_block(self, int64_t block) noexcept nogil:
        cdef uint16_t* rows = self.order + block * self.block_rows
        cdef uint16_t row, count = min(self.block_rows, self.n_rows - block * self.block_rows)
        for row in range(count):
            rows[row] = row
        self.spans[block] = Span(0, count)

    cdef void split_block(self, int64_t block) noexcept nogil:
        cdef Span* span = &self.spans[self.route.leaf * self.n_blocks + block]
        cdef const BinColumn* column = &self.bins.columns[self.route.feature]
        cdef int64_t first_row = block * self.block_rows
        cdef uint16_t* rows = self.order + first_row + span.start
        cdef int n_left, count = span.stop - span.start
        if column.narrow != NULL:
            n_left = separate(rows, count, column.narrow + first_row, self.route.goes_left)
        else:
            n_left = separate(rows, count, column.wide + first_row, self.route.goes_left)
        self.spans[self.route.new_leaf * self.n_blocks + block] = Span(
            span.start + n_left, span.stop
        )
        span.stop = span.start + n_left


cdef inline int separate(
    uint16_t* rows, Py_ssize_t count, const Bin* bins, const uint8_t* goes_left
) noexcept nogil:
    """A stable partition with no branch: each row is written to both sides, and one advances."""
    cdef uint16_t[MAX_BLOCK_ROWS] right
    cdef Py_ssize_t i, row, n_left = 0
    for i in range(count):
        row = rows[i]
        rows[n_left] = row
        right[i - n_left] = row
        n_left += goes_left[bins[row]]
    memcpy(rows + n_left, right, (count - n_left) * sizeof(uint16_t))
    return n_left


cdef void reset_job(void* partition, int64_t block, int _worker) noexcept nogil:
    (<Partition>partition).reset_block(block)


cdef void split_job(void* partition, int64_t block, int _worker) noexcept nogil:
    (<Partition>partition).split_block(block)
