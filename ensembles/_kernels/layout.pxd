from libc.stdint cimport uint8_t

from ensembles._kernels.arena cimport Arena


cdef struct Member:
    int feature
    int n_bins  # that occur in training: without the missing bin if nothing is missing
    int stride  # the member's bin is cell // stride % n_bins
    bint is_used  # by the growing tree


cdef struct Slot:
    Member* members
    int n_members
    int n_cells
    bint is_used


cdef class Layout:
    cdef Arena arena
    cdef Slot* slots
    cdef readonly int n_slots, n_narrow_slots
    cdef int most_cells
    cdef int* used_slots
    cdef int n_used_slots

    cdef void use(self, const uint8_t* is_used) noexcept nogil
