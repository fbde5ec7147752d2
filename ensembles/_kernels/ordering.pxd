from libc.stdint cimport int32_t, int64_t

cdef enum:
    MAX_COUNTED = 64  # comparing all pairs of this many costs about as much as a radix sort
    SPARE_RANKS = 16  # vector loads and stores go this far past the end of a buffer


cdef struct Order:
    int32_t* ranks
    int32_t* members


cdef struct Item:
    double key
    int64_t member


cdef void sort_ranks(
    const int32_t* ranks, const int32_t* members, Py_ssize_t count, int32_t low, int32_t high,
    Order out, Order spare,
) noexcept nogil
cdef void sort_items(Item* items, Py_ssize_t count, Item* spare) noexcept nogil


cdef inline int bit_length(int64_t number) noexcept nogil:
    cdef int length = 0
    while number >> length:
        length += 1
    return length
