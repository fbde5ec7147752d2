"""A column's distinct values and each row's place among them: by hashing if few, else by sorting.

Both zeros are one value, and so are all NaNs.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

import numpy as np

from ensembles._kernels.arithmetic cimport bits_of

cdef Py_ssize_t ROWS_PER_HASHED = 8  # little is lost by giving up after this share of the rows
cdef Py_ssize_t MAX_HASHED = (1 << 15) - 1  # the table stays in the cache
cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL


def distinct(const double[::1] column):
    """The sorted values, with NaN last if there is any, and places in the narrowest unsigned type.

    A column has at least one row.
    """
    cdef object most = min(column.shape[0] // ROWS_PER_HASHED, MAX_HASHED)
    cdef int slot_bits = most.bit_length() + 2  # so that few values collide
    cdef double[::1] values = np.empty(most)
    cdef uint16_t[::1] slots = np.zeros(1 << slot_bits, np.uint16)  # a value's number, from 1
    cdef uint16_t[::1] numbers = np.empty(column.shape[0], np.uint16)
    cdef Py_ssize_t n_values
    with nogil:
        n_values = number_values(column, &slots[0], slot_bits, values, &numbers[0])
    if n_values == 0:
        return by_sorting(column)
    ordered, places = by_sorting(values[:n_values])
    return ordered, places.take(numbers.base)


cdef Py_ssize_t number_values(
    const double[::1] column, uint16_t* slots, int slot_bits, double[::1] values, uint16_t* numbers
) noexcept nogil:
    """Number the values as they first occur, and count them; 0 if `values` cannot hold them."""
    cdef Py_ssize_t row, n_values = 0
    cdef uint64_t bits, slot
    cdef double value
    for row in range(column.shape[0]):
        value = column[row] + 0.0 if column[row] == column[row] else NAN
        bits = bits_of(value)
        slot = (bits ^ bits >> 32) * GOLDEN_RATIO >> 64 - slot_bits
        while slots[slot] and bits_of(values[slots[slot] - 1]) != bits:
            slot = (slot + 1) & (1 << slot_bits) - 1
        if not slots[slot]:
            if n_values == values.shape[0]:
                return 0
            values[n_values], slots[slot] = value, n_values + 1
            n_values += 1
        numbers[row] = slots[slot] - 1
    return n_values


cdef tuple by_sorting(const double[::1] column):
    cdef const int64_t[::1] order = order_of(np.asarray(column))
    cdef double[::1] values = np.empty(column.shape[0])
    cdef int32_t[::1] places = np.empty(column.shape[0], np.int32)
    cdef Py_ssize_t i, place = 0
    cdef double value, last = column[order[0]]
    with nogil:
        for i in range(order.shape[0]):
            value = column[order[i]]
            place += (value != last) & (last == last)
            values[place], places[order[i]], last = value + 0.0, place, value
    return values.base[:place + 1], places.base.astype(np.min_scalar_type(place))


cdef order_of(column):
    """One NaN makes NumPy's sort several times slower."""
    is_missing = np.isnan(column)
    if not is_missing.any():
        return column.argsort()
    present = np.flatnonzero(~is_missing)
    return np.concatenate([present[column[present].argsort()], np.flatnonzero(is_missing)])
