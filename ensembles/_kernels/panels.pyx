"""A second copy of the bins, by row, for building histograms.

A panel holds the cells of some consecutive slots, one byte each, with a row's bytes side by side.
A wide slot is a panel of its own and is read from its column.
"""

from libc.string cimport memset

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.layout cimport Member, Slot
from ensembles._kernels.team cimport Team, share_start

cdef enum:
    TILE_ROWS = 512  # of a panel, which then stay in L1 while the slots are written into them


cdef class Panels:
    def __cinit__(self, Team team, Bins bins, Layout layout):
        cdef int index, n_narrow = divide_up(layout.n_narrow_slots, MAX_PANEL_WIDTH)
        cdef Panel* panel
        self.arena, self.bins, self.layout = Arena(), bins, layout
        self.n_panels = n_narrow + layout.n_slots - layout.n_narrow_slots
        self.at = <Panel*>self.arena.zeros(self.n_panels, sizeof(Panel))
        for index in range(n_narrow):
            panel = &self.at[index]
            panel.first_slot = share_start(layout.n_narrow_slots, n_narrow, index)
            panel.width = share_start(layout.n_narrow_slots, n_narrow, index + 1) - panel.first_slot
            panel.stride = divide_up(panel.width, 4) * 4
            if panel.stride == 28:
                panel.stride = 32  # so that no row straddles two cache lines
            panel.cells = <uint8_t*>self.arena.zeros(bins.n_rows, panel.stride)
        for index in range(n_narrow, self.n_panels):
            self.at[index] = Panel(NULL, layout.n_narrow_slots + index - n_narrow, 1, 0)
        cdef int64_t n_tiles = divide_up(bins.n_rows, TILE_ROWS)
        with nogil:
            team.run(fill_tile, <void*>self, n_tiles, bins.n_rows * bins.n_features)

    cdef void fill(self, const Panel* panel, int64_t start, int count) noexcept nogil:
        cdef uint8_t[TILE_ROWS] cells
        cdef uint8_t* out = panel.cells + start * panel.stride
        cdef const uint8_t* bins
        cdef const Slot* slot
        cdef Member member
        cdef Py_ssize_t place, i, stride = panel.stride
        for place in range(panel.width):
            slot = &self.layout.slots[panel.first_slot + place]
            memset(cells, 0, TILE_ROWS)
            for member in slot.members[:slot.n_members]:
                bins = self.bins.columns[member.feature].narrow + start
                for i in range(count):
                    cells[i] += bins[i] * <uint8_t>member.stride
            for i in range(count):
                out[i * stride + place] = cells[i]


cdef void fill_tile(void* panels, int64_t tile, int _worker) noexcept nogil:
    cdef int64_t start = tile * TILE_ROWS
    cdef int index, count = min(<int64_t>TILE_ROWS, (<Panels>panels).bins.n_rows - start)
    for index in range((<Panels>panels).n_panels):
        if (<Panels>panels).at[index].cells != NULL:
            (<Panels>panels).fill(&(<Panels>panels).at[index], start, count)
