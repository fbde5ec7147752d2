"""Which rows are in which leaf of the growing tree.

Rows lie in fixed blocks, and each block keeps its own list of 16-bit row numbers, ordered by leaf.
Blocks are split independently, so threads never merge anything and the size of a block affects
speed only. The root is leaf 0; a split leaves the left rows in place and opens a new leaf.
Splits keep the order of rows, so those that a round samples stay in front of the others.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.intrinsics cimport pick_eight

cdef int MIN_BLOCK_ROWS = 1024
cdef int BLOCKS_PER_WORKER = 16

# For each mask of eight rows: which are set; the bytes of their 16-bit numbers, then those of the
# others; and how many are set.
cdef uint32_t[256][8] SET_BITS
cdef uint8_t[256][32] PATTERNS
cdef uint8_t[256] N_SET_BITS

ctypedef fused Bin:
    uint8_t
    uint32_t


@cython.final
cdef class Partition:
    def __cinit__(self, Team team, Bins bins, int max_leaves, is_sampled=None):
        self.arena, self.team, self.bins, self.n_rows = Arena(), team, bins, bins.n_rows
        self.max_leaves, self.block_rows = max_leaves, MAX_BLOCK_ROWS
        while (
            team.size > 1
            and self.block_rows > MIN_BLOCK_ROWS
            and self.n_rows < self.block_rows * BLOCKS_PER_WORKER * team.size
        ):
            self.block_rows //= 2
        if is_sampled is not None:
            self.is_sampled = <const uint8_t*>self.arena.borrow(is_sampled, np.uint8)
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
        self.n_leaves, self.n_resets = 1, self.n_resets + 1
        return self.team.run(reset_job, <void*>self, self.n_blocks, self.n_rows // 4)

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        """Split a leaf that has about `n_rows` rows."""
        self.route = route[0]
        self.n_leaves = route.new_leaf + 1
        return self.team.run(split_job, <void*>self, self.n_blocks, 2 * n_rows)

    cdef void reset_block(self, int64_t block) noexcept nogil:
        cdef uint16_t* rows = self.order + block * self.block_rows
        cdef uint16_t row, count = self.size_of(block)
        for row in range(count):
            rows[row] = row
        self.spans[block] = Span(0, count, count)
        if self.is_sampled != NULL:
            self.spans[block].sampled_stop = separate(
                rows, count, self.is_sampled + block * self.block_rows
            )

    cdef void split_block(self, int64_t block) noexcept nogil:
        cdef Span* span = &self.spans[self.route.leaf * self.n_blocks + block]
        cdef const BinColumn* column = &self.bins.columns[self.route.feature]
        cdef int64_t first_row = block * self.block_rows
        cdef uint16_t* rows = self.order + first_row + span.start
        cdef int count = span.stop - span.start, n_sampled = span.sampled_stop - span.start
        cdef uint8_t[MAX_BLOCK_ROWS] goes_left
        if column.entry_bins != NULL:
            compare_listed(
                column, first_row, self.size_of(block), rows, count, &self.route, goes_left
            )
        elif self.route.goes_left != NULL and column.narrow != NULL:
            look_up(column.narrow + first_row, rows, count, self.route.goes_left, goes_left)
        elif self.route.goes_left != NULL:
            look_up(column.wide + first_row, rows, count, self.route.goes_left, goes_left)
        elif column.narrow == NULL:
            compare_wide(column.wide + first_row, rows, count, &self.route, column, goes_left)
        elif count == self.size_of(block) and self.is_sampled == NULL:
            compare(column.narrow + first_row, count, &self.route, column, goes_left)
        else:
            gather(column.narrow + first_row, rows, count, goes_left)
            compare(goes_left, count, &self.route, column, goes_left)
        cdef int n_left = separate(rows, count, goes_left), middle = span.start + n_left
        cdef int n_sampled_left = n_left if n_sampled == count else n_set(goes_left, n_sampled)
        self.spans[self.route.new_leaf * self.n_blocks + block] = Span(
            middle, middle + n_sampled - n_sampled_left, span.stop
        )
        span[0] = Span(span.start, span.start + n_sampled_left, middle)


cdef inline int n_set(const uint8_t* marks, Py_ssize_t count) noexcept nogil:
    cdef uint16_t total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += marks[i]
    return total


cdef inline void gather(
    const uint8_t* bins, const uint16_t* rows, Py_ssize_t count, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = bins[rows[i]]


cdef inline void compare(
    const uint8_t* bins, Py_ssize_t count, const Route* route, const BinColumn* column, uint8_t* out
) noexcept nogil:
    cdef uint8_t last_left = route.last_left_bin, missing_left = route.missing_left
    cdef uint8_t missing = column.n_bins - 1
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = (bins[i] <= last_left) | (bins[i] == missing) & missing_left


cdef inline void compare_wide(
    const uint32_t* bins, const uint16_t* rows, Py_ssize_t count, const Route* route,
    const BinColumn* column, uint8_t* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = bin_goes_left(bins[rows[i]], route, column)


cdef void compare_listed(
    const BinColumn* column, int64_t first_row, int n_block_rows, const uint16_t* rows, int count,
    const Route* route, uint8_t* out,
) noexcept nogil:
    cdef uint8_t[MAX_BLOCK_ROWS] by_row
    cdef const uint32_t* entry_rows = column.entry_rows
    cdef int64_t entry = 0, size = column.n_entries + 1
    while size > 1:
        entry += (size >> 1) * (entry_rows[entry + (size >> 1) - 1] < first_row)
        size -= size >> 1
    memset(by_row, bin_goes_left(column.zero_bin, route, column), n_block_rows)
    while entry < column.n_entries and entry_rows[entry] < first_row + n_block_rows:
        by_row[entry_rows[entry] - first_row] = bin_goes_left(
            column.entry_bins[entry], route, column
        )
        entry += 1
    gather(by_row, rows, count, out)


cdef inline bint bin_goes_left(int bin, const Route* route, const BinColumn* column) noexcept nogil:
    return (bin <= route.last_left_bin) | (bin == column.n_bins - 1) & route.missing_left


cdef inline void look_up(
    const Bin* bins, const uint16_t* rows, Py_ssize_t count, const uint8_t* table, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = table[bins[rows[i]]]


cdef int separate(uint16_t* rows, Py_ssize_t count, const uint8_t* goes_left) noexcept nogil:
    """A stable partition with no branch, eight rows at a time."""
    cdef uint16_t[MAX_BLOCK_ROWS + 8] right
    cdef uint8_t[MAX_BLOCK_ROWS >> 3] masks
    cdef Py_ssize_t i, mask, n_left = 0
    for i in range(count // 8):
        masks[i] = mask_of(goes_left + 8 * i, 0)
    for i in range(count // 8):
        mask = masks[i]
        pick_eight(rows + 8 * i, PATTERNS[mask] + 16, &right[8 * i - n_left])
        pick_eight(rows + 8 * i, PATTERNS[mask], rows + n_left)
        n_left += N_SET_BITS[mask]
    for i in range(count - count % 8, count):
        rows[n_left] = right[i - n_left] = rows[i]
        n_left += goes_left[i]
    memcpy(rows + n_left, right, (count - n_left) * sizeof(uint16_t))
    return n_left


cdef inline uint64_t mask_of(const uint8_t* marks, int bit) noexcept nogil:
    """One bit from each of eight bytes."""
    cdef uint64_t eight
    memcpy(&eight, marks, 8)
    return (eight >> bit & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56


cdef int list_marked(
    const uint8_t* marks, int bit, uint32_t first_row, int count, uint32_t* rows
) noexcept nogil:
    """List the rows with this bit set in their mark. Both arrays are overrun by up to 7 items."""
    cdef uint32_t[8] listed
    cdef Py_ssize_t group, k, mask, n_rows = 0
    for group in range(divide_up(count, 8)):
        mask = mask_of(marks + first_row + 8 * group, bit)
        for k in range(8):
            listed[k] = first_row + <uint32_t>(8 * group) + SET_BITS[mask][k]
        memcpy(rows + n_rows, listed, sizeof(listed))
        n_rows += N_SET_BITS[mask]
    return n_rows


cdef fill_tables():
    for mask in range(256):
        set_bits = [bit for bit in range(8) if mask >> bit & 1]
        N_SET_BITS[mask] = len(set_bits)
        for place, bit in enumerate(set_bits):
            SET_BITS[mask][place] = bit
            for byte in range(2):
                PATTERNS[mask][2 * place + byte] = 2 * bit + byte
                PATTERNS[255 - mask][16 + 2 * place + byte] = 2 * bit + byte


fill_tables()


cdef void reset_job(void* partition, int64_t block, int _worker) noexcept nogil:
    (<Partition>partition).reset_block(block)


cdef void split_job(void* partition, int64_t block, int _worker) noexcept nogil:
    (<Partition>partition).split_block(block)
