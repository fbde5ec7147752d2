from ensembles._kernels.arena cimport Arena


cdef struct Member:
    int feature
    int n_bins  # that occur in training: without the missing bin if nothing is missing
    int stride  # the member's bin is cell // stride % n_bins


cdef struct Slot:
    const Member* members
    int n_members
    int n_cells


cdef class Layout:
    cdef Arena arena
    cdef Slot* slots
    cdef readonly int n_slots, n_narrow_slots
    cdef int most_cells
