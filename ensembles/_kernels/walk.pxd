from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport bits_of

cdef enum:
    MAX_LANES = 256


cdef struct Node:
    uint64_t test  # a threshold's key, a mask of levels, or the number of a set
    int32_t[2] children  # a node, or ~leaf; both count through all trees
    uint32_t place  # of the feature among a row's keys
    uint32_t kind


cdef class Walker:
    cdef Arena arena
    cdef Node* nodes
    cdef const int32_t* roots
    cdef int n_trees, n_used
    cdef const int* features  # those that some split uses
    cdef const int* n_levels  # of each of them; -1 for a numeric one
    cdef const int64_t* set_start
    cdef const int32_t* set_levels
    cdef bint has_sets

    cdef void encode(
        self, int place, const double* values, int count, uint64_t* keys
    ) noexcept nogil
    cdef void descend(
        self, int32_t* cursors, int count, const uint64_t* keys, Py_ssize_t key_stride
    ) noexcept nogil
    cdef bint is_listed(self, uint64_t set_number, int64_t level) noexcept nogil


cdef inline uint64_t key_of(double value) noexcept nogil:
    cdef uint64_t bits = bits_of(value + 0.0)  # -0.0 becomes 0.0
    return bits ^ (-(bits >> 63) | 1ULL << 63) | -<uint64_t>(value != value)
