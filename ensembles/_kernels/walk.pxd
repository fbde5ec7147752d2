from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena

cdef enum:
    MAX_LANES = 256


cdef struct Node:
    uint64_t test  # a threshold's key, a mask of levels, the number of a set, or a leaf's number
    uint32_t left  # the right child follows it; a leaf is its own left child
    uint32_t place  # of the key to test, among a row's keys


cdef class Walker:
    cdef Arena arena
    cdef Node* nodes
    cdef const uint32_t* roots
    cdef int n_trees, n_used, n_keys
    cdef const int* features  # those that some split uses: numeric, few-levelled, then the others
    cdef uint32_t first_mask, first_list  # places
    cdef const int64_t* set_start
    cdef const int32_t* set_levels

    cdef void encode(
        self, int used, const double* values, int count, uint64_t* keys
    ) noexcept nogil
    cdef void descend(
        self, uint32_t* cursors, int count, const uint64_t* keys, Py_ssize_t key_stride
    ) noexcept nogil
    cdef bint is_listed(self, uint64_t set_number, int64_t level) noexcept nogil


cdef inline bint holds(const int32_t* levels, int64_t size, int64_t level) noexcept nogil:
    """Whether a sorted set has a level."""
    while size > 1:
        levels += size // 2 * (levels[size // 2] <= level)
        size -= size // 2
    return size == 1 and levels[0] == level
