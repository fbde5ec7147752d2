from libc.stdint cimport int64_t, uint8_t, uint32_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.binning cimport Bins
from ensembles._kernels.layout cimport Layout, Slot
from ensembles._kernels.team cimport Team

cdef enum:
    # Wider panels overflow L1 with their histograms; narrower ones fetch more cache lines a row.
    MAX_PANEL_WIDTH = 32
    LOOK_AHEAD = 16  # rows; covers the latency of main memory


cdef struct Panel:
    uint8_t* cells  # (n_rows, stride); NULL for a wide slot and for bundles
    int first_slot, width, stride
    int64_t* row_starts  # in `entries`, with the end; NULL except for bundles
    uint32_t* entries


cdef class Panels:
    cdef Arena arena
    cdef Bins bins
    cdef Layout layout
    cdef Panel* at
    cdef int n_panels, n_dense_panels
    cdef int64_t entries_per_row

    cdef add_bundles(self, Team team)
    cdef int64_t count_entries(self, int first_slot, int width) noexcept
    cdef void list_entries(self, const Panel* panel) noexcept nogil
    cdef void fill(self, const Panel* panel, int64_t start, int count) noexcept nogil


cdef void write_cells(
    Bins bins, const Slot* slot, int64_t start, Py_ssize_t count, uint8_t* cells
) noexcept nogil
