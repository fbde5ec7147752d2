"""Read one feature's ranks for the rows of a node.

A feature has a dense column of 8, 16 or 32-bit ranks, or a list of its entries that are not zero,
or both. From a list, the cost follows the entries and not the rows.
"""

from libc.stdint cimport INT32_MAX, uint16_t

import numpy as np

ctypedef fused Rank:
    uint8_t
    uint16_t
    int32_t

cdef enum:
    MIN_VECTOR_ROWS = 32  # below this a second, vectorised pass costs more than it saves
    ENTRIES_PER_DENSE_ROW = 2  # passing over this many entries costs as much as one dense row
    ENTRIES_PER_SEARCH = 16  # and this many as much as a binary search for one row


cdef class Ranks:
    def __cinit__(self, table):
        cdef Arena arena = Arena()
        cdef const uint8_t* dense = <const uint8_t*>arena.hold(table.dense, np.uint8)
        cdef const double* values = <const double*>arena.hold(table.values, np.float64)
        cdef const int32_t* entry_rows = <const int32_t*>arena.hold(table.entry_rows, np.int32)
        cdef const int32_t* entry_ranks = <const int32_t*>arena.hold(table.entry_ranks, np.int32)
        cdef const int64_t[::1] value_start = table.value_start, entry_start = table.entry_start
        cdef const int64_t[::1] dense_start = table.dense_start, zero_rank = table.zero_rank
        cdef const uint8_t[::1] is_categorical = table.is_categorical.view(np.uint8)
        cdef Py_ssize_t number, stride = (table.n_rows + 3) // 4 * 4  # padding keeps all aligned
        cdef Feature* feature
        self.arena, self.n_rows, self.n_features = arena, table.n_rows, len(zero_rank)
        self.table = table
        self.at = <Feature*>arena.zeros(self.n_features, sizeof(Feature))
        for number in range(self.n_features):
            feature = &self.at[number]
            feature.rank_size = (dense_start[number + 1] - dense_start[number]) // stride
            feature.dense = dense + dense_start[number] if feature.rank_size else NULL
            feature.values = values + value_start[number]
            feature.missing = value_start[number + 1] - value_start[number]
            feature.entry_rows = entry_rows + entry_start[number]
            feature.entry_ranks = entry_ranks + entry_start[number]
            feature.n_entries = entry_start[number + 1] - entry_start[number]
            feature.zero, feature.is_categorical = zero_rank[number], is_categorical[number]
            if feature.is_categorical:
                self.max_levels = max(self.max_levels, feature.missing + 1)


cdef void gather(const Feature* feature, RowSet* rows, bint may_skip, Gathered* out) noexcept nogil:
    """With `may_skip`, rows that are zero may be left out."""
    out.count, out.n_zeros, out.n_missing = rows.count, 0, 0
    out.zero, out.missing = feature.zero, feature.missing
    if feature.dense == NULL or (
        may_skip and feature.zero >= 0 and feature.n_entries < ENTRIES_PER_DENSE_ROW * rows.count
    ):
        gather_entries(feature, rows, out)
        if not may_skip:
            fill_in_zeros(out)
    elif feature.rank_size == 1:
        gather_dense(<const uint8_t*>feature.dense, rows.rows, out)
    elif feature.rank_size == 2:
        gather_dense(<const uint16_t*>feature.dense, rows.rows, out)
    else:
        gather_dense(<const int32_t*>feature.dense, rows.rows, out)
    if out.high == feature.missing:
        set_missing_aside(out)


cdef inline void gather_dense(
    const Rank* column, const int32_t* rows, Gathered* out
) noexcept nogil:
    cdef int32_t* ranks = out.ranks
    cdef int32_t rank, low = INT32_MAX, high = -1
    cdef Py_ssize_t i, count = out.count
    if count >= MIN_VECTOR_ROWS:
        for i in range(count):
            ranks[i] = column[rows[i]]
        find_range(out)
        return
    for i in range(count):
        ranks[i] = rank = column[rows[i]]
        low, high = min(low, rank), max(high, rank)
    out.low, out.high = low, high


cdef inline void find_range(Gathered* out) noexcept nogil:
    cdef const int32_t* ranks = out.ranks
    cdef int32_t low = INT32_MAX, high = -1
    cdef Py_ssize_t i
    for i in range(out.count):
        low, high = min(low, ranks[i]), max(high, ranks[i])
    out.low, out.high = low, high


cdef void set_missing_aside(Gathered* out) noexcept nogil:
    cdef const int32_t* ranks = out.ranks
    cdef int32_t missing = out.missing, n_missing = 0, high = out.zero if out.n_zeros else -1
    cdef Py_ssize_t i
    for i in range(out.count):
        n_missing += ranks[i] == missing
        high = max(high, ranks[i] | -<int32_t>(ranks[i] == missing))
    out.n_missing, out.high = n_missing, high


cdef void gather_entries(const Feature* feature, RowSet* rows, Gathered* out) noexcept nogil:
    cdef const int32_t* entry_rows = feature.entry_rows
    cdef int32_t* ranks = out.ranks
    cdef int32_t* members = out.members
    cdef Py_ssize_t i, entry, size, count = 0
    cdef int64_t place
    if feature.n_entries > ENTRIES_PER_SEARCH * rows.count:
        for i in range(rows.count):
            entry, size = 0, feature.n_entries
            while size > 1:
                entry += size // 2 * (entry_rows[entry + size // 2] <= rows.rows[i])
                size -= size // 2
            ranks[count], members[count] = feature.entry_ranks[entry], i
            count += entry_rows[entry] == rows.rows[i]
    else:
        stamp(rows)
        for entry in range(feature.n_entries):
            place = rows.stamps[entry_rows[entry]] - rows.first_stamp
            ranks[count], members[count] = feature.entry_ranks[entry], place
            count += place >= 0
    out.count, out.n_zeros = count, rows.count - count
    find_range(out)
    if out.n_zeros:
        out.low, out.high = min(out.low, out.zero), max(out.high, out.zero)


cdef inline void stamp(RowSet* rows) noexcept nogil:
    cdef Py_ssize_t i
    if not rows.is_stamped:
        rows.first_stamp, rows.is_stamped = rows.next_stamp + 1, True
        rows.next_stamp += rows.count
        for i in range(rows.count):
            rows.stamps[rows.rows[i]] = rows.first_stamp + i


cdef void fill_in_zeros(Gathered* out) noexcept nogil:
    """Spread the entries out in place, from the last: none moves towards the front."""
    cdef int32_t* ranks = out.ranks
    cdef int32_t zero = out.zero
    cdef Py_ssize_t i, entry, end = out.count + out.n_zeros
    for entry in reversed(range(out.count)):
        for i in range(out.members[entry] + 1, end):
            ranks[i] = zero
        end = out.members[entry]
        ranks[end] = ranks[entry]
    for i in range(end):
        ranks[i] = zero
    out.count, out.n_zeros = out.count + out.n_zeros, 0
