from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport bits_of
from ensembles._kernels.buckets cimport Buckets
from ensembles._kernels.columns cimport Column

cdef enum:
    MAX_WALKS = 256  # that advance together
    SPARE_WALKS = 16  # to fill up the last group of walks


cdef struct Walks:
    uint32_t[MAX_WALKS + SPARE_WALKS] slots  # within the tree
    uint32_t[MAX_WALKS + SPARE_WALKS] numbers  # of the row or of the tree, whichever varies
    uint32_t[MAX_WALKS + SPARE_WALKS] labels  # by number: the label of the leaf reached
    Py_ssize_t count


cdef struct Block:
    const uint32_t* keys  # (rows, width)
    Py_ssize_t width
    bint has_missing
    const Column* columns  # by place: where the exact values are
    int64_t first_row


cdef class PackedTrees:
    cdef Arena arena
    cdef void* nodes
    cdef bint is_wide
    cdef int place_bits
    cdef Py_ssize_t n_trees
    cdef const int64_t* split_start
    cdef const double* thresholds
    cdef const int64_t* set_start
    cdef const int32_t* set_levels
    cdef Buckets large_sets
    # A place is a position among a row's keys: 0 for leaves, then the features that are used.
    cdef const int32_t* features
    cdef Py_ssize_t n_places, first_set_place, first_large_set_place
    cdef Py_ssize_t missing_first  # from a place to its twin, in which a missing value is lowest

    cdef void walk_rows(self, Py_ssize_t tree, const Block* block, Walks* walks) noexcept nogil
    cdef void walk_trees(self, Py_ssize_t first, const Block* block, Walks* walks) noexcept nogil


cdef inline uint32_t short_key(double value) noexcept nogil:
    """Orders as the value does, with NaN last. Odd if the value needs more than these bits."""
    cdef uint64_t bits = bits_of(value), negative = -(bits >> 63)
    cdef uint64_t ordered = (1ULL << 63) + (((bits << 1 >> 1) ^ negative) - negative)
    return <uint32_t>(ordered >> 32 | (<uint32_t>ordered != 0) | -<uint64_t>(value != value))


cdef inline uint32_t level_key(double code) noexcept nogil:
    return <uint32_t>(code >= 0) << (<int32_t>code & 31)
