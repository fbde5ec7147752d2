"""Rank columns: find a column's distinct values, and each row's place among them.

Few values are found by hashing, and many by sorting. Both zeros are one value, and so are all NaNs,
which come last.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport bits_of
from ensembles._kernels.columns cimport Columns, read_rows
from ensembles._kernels.ordering cimport Item, bit_length, sort_items

ctypedef fused Rank:
    uint8_t
    uint16_t
    int32_t

cdef Py_ssize_t ROWS_PER_HASHED = 8  # little is lost by giving up after this share of the rows
cdef Py_ssize_t MAX_HASHED = (1 << 15) - 1  # the table stays in the cache
cdef Py_ssize_t MAX_MERGED = 1024  # NumPy sorts more faster, but its call takes the GIL
cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL


def distinct(const double[::1] column):
    """The sorted values and the places, for a column of at least one row."""
    cdef Ranker ranker = Ranker(column.shape[0])
    cdef double[::1] values = np.empty(column.shape[0])
    cdef int32_t[::1] places = np.empty(column.shape[0], np.int32)
    cdef Py_ssize_t n_values = ranker.rank(&column[0], &values[0], &places[0])
    return values.base[:n_values], places.base


def rank_columns(
    Columns table, const int64_t[::1] rows, const uint8_t[::1] is_categorical,
    Py_ssize_t most_listed, features,
):
    """Rank a range of `features` at `rows`. Returns the fields of `data.ranks._Ranked`."""
    cdef Py_ssize_t first = features.start, count = len(features), n_rows = rows.shape[0]
    cdef Py_ssize_t padded = (n_rows + 3) // 4 * 4
    cdef Ranker ranker = Ranker(n_rows)
    cdef double[::1] column = np.empty(n_rows), values = np.empty(count * n_rows)
    cdef int32_t[::1] ranks = np.empty(n_rows, np.int32)
    cdef uint8_t[::1] dense = np.zeros(count * padded * rank_size(n_rows), np.uint8)
    cdef int32_t[:, ::1] entries = np.empty((2, count * most_listed + 1), np.int32)
    cdef int64_t[:, ::1] sizes = np.zeros((4, count), np.int64)
    cdef Py_ssize_t i, row, n_ranks, n_entries, size, at_value = 0, at_byte = 0, at_entry = 0
    with nogil:
        for i in range(count):
            read_rows(&table.at[first + i], &rows[0], n_rows, &column[0])
            for row in range(n_rows if is_categorical[first + i] else 0):
                column[row] = NAN if column[row] < 0 else column[row]
            n_ranks = ranker.rank(&column[0], &values[at_value], &ranks[0])
            size = rank_size(n_ranks)
            if size == 1:
                narrow(&ranks[0], n_rows, &dense[at_byte])
            elif size == 2:
                narrow(&ranks[0], n_rows, <uint16_t*>&dense[at_byte])
            else:
                narrow(&ranks[0], n_rows, <int32_t*>&dense[at_byte])
            n_ranks -= values[at_value + n_ranks - 1] != values[at_value + n_ranks - 1]
            sizes[0, i], sizes[1, i], sizes[3, i], n_entries = n_ranks, padded * size, -1, 0
            for row in range(n_rows):
                n_entries += column[row] != 0
            if n_entries <= most_listed and not is_categorical[first + i]:
                sizes[2, i] = n_entries
                for row in range(n_rows):
                    entries[0, at_entry], entries[1, at_entry] = row, ranks[row]
                    at_entry += column[row] != 0
                    sizes[3, i] = ranks[row] if column[row] == 0 else sizes[3, i]
            at_value, at_byte = at_value + n_ranks, at_byte + padded * size
    n_values, dense_size, n_listed, zero_rank = sizes.base
    return (
        values.base[:at_value].copy(), n_values, dense.base[:at_byte].copy(), dense_size,
        *entries.base[:, :at_entry].copy(), n_listed, zero_rank,
    )


cdef inline Py_ssize_t rank_size(Py_ssize_t n_ranks) noexcept nogil:
    return 1 if n_ranks <= 1 << 8 else 2 if n_ranks <= 1 << 16 else 4


cdef inline void narrow(const int32_t* ranks, Py_ssize_t count, Rank* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = ranks[i]


@cython.final
cdef class Ranker:
    """The memory for ranking columns of one length."""

    cdef Arena arena
    cdef Py_ssize_t n_rows, most_hashed
    cdef int slot_bits
    cdef uint16_t* slots  # a hashed value's number, from 1
    cdef double* hashed  # the values, as they first occur
    cdef int32_t* hashed_places
    cdef object item_array
    cdef Item* items
    cdef Item* spare
    cdef int64_t[::1] order

    def __cinit__(self, Py_ssize_t n_rows):
        if n_rows >= 1LL << 31:
            raise ValueError("X has too many entries: at most 2**31 - 1 are supported.")
        self.arena, self.n_rows = Arena(), n_rows
        self.most_hashed = min(n_rows // ROWS_PER_HASHED, MAX_HASHED)
        self.slot_bits = bit_length(self.most_hashed) + 2  # so that few values collide
        self.slots = <uint16_t*>self.arena.zeros(1 << self.slot_bits, sizeof(uint16_t))
        self.hashed = <double*>self.arena.zeros(self.most_hashed, sizeof(double))
        self.hashed_places = <int32_t*>self.arena.zeros(self.most_hashed, sizeof(int32_t))
        self.item_array = np.empty((n_rows, 2))
        self.items = <Item*>self.arena.borrow(self.item_array, np.float64)
        self.spare = <Item*>self.arena.zeros(MAX_MERGED, sizeof(Item))

    cdef Py_ssize_t rank(
        self, const double* column, double* values, int32_t* places
    ) except -1 nogil:
        """Returns the number of values."""
        cdef Py_ssize_t row, n_values = self.number_values(column, places)
        if n_values == 0:
            return self.sort(column, self.n_rows, values, places)
        self.sort(self.hashed, n_values, values, self.hashed_places)
        for row in range(self.n_rows):
            places[row] = self.hashed_places[places[row]]
        return n_values

    cdef Py_ssize_t number_values(self, const double* column, int32_t* numbers) noexcept nogil:
        """Number the values as they first occur, and count them; 0 if there are too many."""
        cdef uint16_t* slots = self.slots
        cdef Py_ssize_t row, n_values = 0
        cdef uint64_t bits, slot, n_slots = 1 << self.slot_bits
        cdef double value
        memset(slots, 0, n_slots * sizeof(uint16_t))
        for row in range(self.n_rows):
            value = column[row] + 0.0 if column[row] == column[row] else NAN
            bits = bits_of(value)
            slot = (bits ^ bits >> 32) * GOLDEN_RATIO >> 64 - self.slot_bits
            while slots[slot] and bits_of(self.hashed[slots[slot] - 1]) != bits:
                slot = (slot + 1) & n_slots - 1
            if not slots[slot]:
                if n_values == self.most_hashed:
                    return 0
                self.hashed[n_values], slots[slot] = value, n_values + 1
                n_values += 1
            numbers[row] = slots[slot] - 1
        return n_values

    cdef Py_ssize_t sort(
        self, const double* column, Py_ssize_t count, double* values, int32_t* places
    ) except -1 nogil:
        """NaN is kept out of the sort: one would make NumPy's several times slower."""
        cdef Item* items = self.items
        cdef Item item
        cdef Py_ssize_t i, n_present = 0, n_values = 0
        cdef double last = NAN
        for i in range(count):
            items[n_present] = Item(column[i] + 0.0, i)
            n_present += column[i] == column[i]
        if n_present <= MAX_MERGED:
            sort_items(items, n_present, self.spare)
        else:
            self.find_order(n_present)
        for i in range(n_present):
            item = items[i if n_present <= MAX_MERGED else self.order[i]]
            n_values += item.key != last
            values[n_values - 1], places[item.member], last = item.key, n_values - 1, item.key
        if n_present == count:
            return n_values
        values[n_values] = NAN
        for i in range(count):
            places[i] = places[i] if column[i] == column[i] else n_values
        return n_values + 1

    cdef int find_order(self, Py_ssize_t count) except -1 with gil:
        self.order = self.item_array[:count, 0].argsort()
        return 0
