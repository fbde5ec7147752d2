from libc.stdint cimport int8_t, uint8_t

from ensembles._kernels.arena cimport Arena

cdef enum:
    BYTE_CELLS = 256


cdef struct Member:
    int feature
    int n_bins  # that occur in training: without the missing bin if nothing is missing
    int stride  # in a shared byte, the member's bin is cell // stride % n_bins
    int first_cell, zero_bin  # in a bundle
    bint has_missing
    bint is_used  # by the growing tree


cdef struct Slot:
    Member* members
    int n_members
    int n_cells
    int8_t* continues  # of a bundle, by cell: -1 if its sum includes the last cell's; else NULL
    bint has_missing
    bint is_used


cdef class Layout:
    cdef Arena arena
    cdef Slot* slots
    cdef Member* members  # of all slots
    cdef readonly int n_slots, n_narrow_slots, n_dense_slots
    cdef int n_members, most_cells
    cdef int* used_slots
    cdef int n_used_slots

    cdef Slot* open_slot(self) noexcept
    cdef Member* add_member(self, int feature, int n_bins, bint has_missing) noexcept
    cdef Slot* open_bundle(self) except NULL
    cdef add_bundles(self, features, all_n_bins, has_missing, all_zero_bins)
    cdef void use(self, const uint8_t* is_used) noexcept nogil


cdef inline int cell_of_bin(const Member* member, int index) noexcept nogil:
    """In a bundle: the bins below zero's upwards, those above it downwards, then the missing."""
    cdef int n_numbers = member.n_bins - member.has_missing
    if index == n_numbers:
        return member.first_cell + index - 1
    if index > member.zero_bin:
        return member.first_cell + member.zero_bin + n_numbers - 1 - index
    return member.first_cell + index
