cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.binning cimport BinColumn, Bins
from ensembles._kernels.team cimport Team

cdef enum:
    MAX_BLOCK_ROWS = 16384  # a block's share of a column fits L1, and of the scores L2
    UNDECIDED = -1  # `missing_left` of a split that met no missing value, until leaves are weighed


cdef struct Span:
    uint16_t start, sampled_stop, stop


cdef struct Route:
    int leaf  # keeps the rows that go left
    int new_leaf
    int feature
    int last_left_bin
    bint missing_left
    const uint8_t* goes_left  # by bin, for a categorical feature; else NULL


# Split number n of a tree opens leaf n + 1.
cdef struct TreeSplit:
    int leaf, feature, bin
    int left, right  # another split, or ~leaf
    int missing_left
    int64_t route_start  # of a categorical split's `goes_left` among the tree's routes; else -1
    double gain
    double share  # of the training rows
    double mean_hessian


@cython.final
cdef class Partition:
    cdef Arena arena
    cdef Team team
    cdef Bins bins
    cdef int64_t n_rows, n_blocks, block_rows
    cdef int64_t n_resets
    cdef int n_leaves, max_leaves
    cdef uint16_t* order  # for each block, its rows by leaf
    cdef Span* spans  # (max_leaves, n_blocks): where in a block's order a leaf lies
    cdef const uint8_t* is_sampled  # by row; NULL if all are
    cdef Route route

    cdef int reset(self) except -1 nogil
    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil
    cdef void reset_block(self, int64_t block) noexcept nogil
    cdef void split_block(self, int64_t block) noexcept nogil

    cdef inline int size_of(self, int64_t block) noexcept nogil:
        return min(self.block_rows, self.n_rows - block * self.block_rows)

    cdef inline const uint16_t* rows_of(self, int leaf, int64_t block, int* count) noexcept nogil:
        """A leaf's rows in one block, counted from the block's first row."""
        cdef Span span = self.spans[leaf * self.n_blocks + block]
        count[0] = span.stop - span.start
        return self.order + block * self.block_rows + span.start

    cdef inline int n_sampled(self, int leaf, int64_t block) noexcept nogil:
        """The sampled rows come first in `rows_of`."""
        cdef Span span = self.spans[leaf * self.n_blocks + block]
        return span.sampled_stop - span.start


cdef int list_marked(
    const uint8_t* marks, int bit, uint32_t first_row, int count, uint32_t* rows
) noexcept nogil
