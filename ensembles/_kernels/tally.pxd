from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.panels cimport MAX_PANEL_WIDTH, Panel, Panels
from ensembles._kernels.rounding cimport Rounded
from ensembles._kernels.source cimport Cells


cdef struct Tally:
    # What one worker has added to one panel.
    uint64_t* packed  # (width, 256)
    double* exact  # (width, 3, n_cells)
    int n_cells
    int packed_rows
    bint has_exact


cdef struct Picks:
    # The places, within one panel, of the slots that are being added. All bundles are.
    uint8_t[MAX_PANEL_WIDTH] places
    int count


cdef class Tallies:
    cdef Arena arena
    cdef Panels panels
    cdef Rounded rounded
    cdef Tally** by_worker
    cdef int n_workers
    cdef int* panel_of_slot
    cdef Picks* picks  # by panel

    cdef void pick(self, bint wants_all) noexcept nogil
    cdef void begin(self) noexcept nogil
    cdef void add(
        self, int worker, int panel, const uint32_t* words, const uint32_t* rows, int n_rows
    ) noexcept nogil
    cdef void collect(self, int slot, Cells out) noexcept nogil
    cdef void make_room(self, int panel, Tally* tally) noexcept nogil
    cdef void add_outlier(self, int panel, Tally* tally, size_t row) noexcept nogil
    cdef void add_wide(
        self, const Panel* panel, Tally* tally, const uint32_t* words, const uint32_t* rows,
        int n_rows,
    ) noexcept nogil
