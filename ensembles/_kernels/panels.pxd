from libc.stdint cimport int64_t, uint8_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.binning cimport Bins
from ensembles._kernels.layout cimport Layout

cdef enum:
    # Wider panels overflow L1 with their histograms; narrower ones fetch more cache lines a row.
    MAX_PANEL_WIDTH = 32


cdef struct Panel:
    uint8_t* cells  # (n_rows, stride); NULL for a wide slot
    int first_slot, width, stride


cdef class Panels:
    cdef Arena arena
    cdef Bins bins
    cdef Layout layout
    cdef Panel* at
    cdef int n_panels

    cdef void fill(self, const Panel* panel, int64_t start, int count) noexcept nogil
