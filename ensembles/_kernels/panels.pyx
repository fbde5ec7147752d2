"""A second copy of the bins, by row, for building histograms.

A panel holds the cells of some consecutive slots, one byte each, with a row's bytes side by side.
A wide slot is a panel of its own and is read from its column. A panel of bundles lists each
row's cells.
"""

from libc.string cimport memset

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.binning cimport BinColumn
from ensembles._kernels.layout cimport BYTE_CELLS, Member, cell_of_bin
from ensembles._kernels.team cimport share_start

cdef enum:
    TILE_ROWS = 512  # of a panel, which then stay in L1 while the slots are written into them
    BUNDLES_PER_PANEL = 128  # whose packed sums fit L2
    MIN_ROW_ENTRIES = 8  # in a panel; shorter lists cost more to find than to add


cdef class Panels:
    def __cinit__(self, Team team, Bins bins, Layout layout):
        cdef int index, n_narrow = divide_up(layout.n_narrow_slots, MAX_PANEL_WIDTH)
        cdef Panel* panel
        self.arena, self.bins, self.layout = Arena(), bins, layout
        self.n_panels = n_narrow + layout.n_dense_slots - layout.n_narrow_slots
        self.n_dense_panels = self.n_panels
        self.at = <Panel*>self.arena.zeros(layout.n_slots, sizeof(Panel))
        for index in range(n_narrow):
            panel = &self.at[index]
            panel.first_slot = share_start(layout.n_narrow_slots, n_narrow, index)
            panel.width = share_start(layout.n_narrow_slots, n_narrow, index + 1) - panel.first_slot
            panel.stride = divide_up(panel.width, 4) * 4
            if panel.stride == 28:
                panel.stride = 32  # so that no row straddles two cache lines
            panel.cells = <uint8_t*>self.arena.zeros(bins.n_rows, panel.stride)
        for index in range(n_narrow, self.n_panels):
            panel = &self.at[index]
            panel.first_slot, panel.width = layout.n_narrow_slots + index - n_narrow, 1
        cdef int64_t n_tiles = divide_up(bins.n_rows, TILE_ROWS)
        with nogil:
            team.run(fill_tile, <void*>self, n_tiles, bins.n_rows * layout.n_narrow_slots)
        if layout.n_slots > layout.n_dense_slots:
            self.add_bundles(team)

    cdef add_bundles(self, Team team):
        cdef int index, first = self.layout.n_dense_slots, n_bundles = self.layout.n_slots - first
        cdef int64_t n_rows = self.bins.n_rows, n_entries = self.count_entries(first, n_bundles)
        cdef Panel* panel
        self.entries_per_row = n_entries // max(n_rows, 1)
        cdef int n_panels = max(
            1, min(divide_up(n_bundles, BUNDLES_PER_PANEL), self.entries_per_row // MIN_ROW_ENTRIES)
        )
        self.n_panels += n_panels
        for index in range(n_panels):
            panel = &self.at[self.n_dense_panels + index]
            panel.first_slot = first + share_start(n_bundles, n_panels, index)
            panel.width = first + share_start(n_bundles, n_panels, index + 1) - panel.first_slot
            panel.row_starts = <int64_t*>self.arena.zeros(n_rows + 2, sizeof(int64_t))
            panel.entries = <uint32_t*>self.arena.zeros(
                self.count_entries(panel.first_slot, panel.width), sizeof(uint32_t)
            )
        with nogil:
            team.run(list_job, <void*>self, n_panels, 20 * n_entries)

    cdef int64_t count_entries(self, int first_slot, int width) noexcept:
        cdef int64_t total = self.bins.n_rows * (first_slot == self.layout.n_dense_slots)
        cdef Slot slot
        cdef Member member
        for slot in self.layout.slots[first_slot:first_slot + width]:
            for member in slot.members[:slot.n_members]:
                total += self.bins.columns[member.feature].n_entries
        return total

    cdef void list_entries(self, const Panel* panel) noexcept nogil:
        """A counting sort by row. Each row's count moves down a place as it becomes its end."""
        cdef int64_t* starts = panel.row_starts
        cdef bint has_total = panel.first_slot == self.layout.n_dense_slots
        cdef const BinColumn* column
        cdef const Slot* slot
        cdef Member member
        cdef int64_t row, entry, place
        for place in range(panel.width):
            slot = &self.layout.slots[panel.first_slot + place]
            for member in slot.members[:slot.n_members]:
                column = &self.bins.columns[member.feature]
                for entry in range(column.n_entries):
                    starts[<int64_t>column.entry_rows[entry] + 2] += 1
        for row in range(self.bins.n_rows):
            starts[row + 2] += starts[row + 1] + has_total
            starts[row + 1] += has_total  # that entry is cell zero, so it is there already
        for place in range(panel.width):
            slot = &self.layout.slots[panel.first_slot + place]
            for member in slot.members[:slot.n_members]:
                column = &self.bins.columns[member.feature]
                for entry in range(column.n_entries):
                    row = column.entry_rows[entry]
                    panel.entries[starts[row + 1]] = place * BYTE_CELLS + cell_of_bin(
                        &member, column.entry_bins[entry]
                    )
                    starts[row + 1] += 1

    cdef void fill(self, const Panel* panel, int64_t start, int count) noexcept nogil:
        cdef uint8_t[TILE_ROWS] cells
        cdef uint8_t* out = panel.cells + start * panel.stride
        cdef const Slot* slots = self.layout.slots + panel.first_slot
        cdef Py_ssize_t place, i, stride = panel.stride
        for place in range(panel.width):
            write_cells(self.bins, slots + place, start, count, cells)
            for i in range(count):
                out[i * stride + place] = cells[i]


cdef void write_cells(
    Bins bins, const Slot* slot, int64_t start, Py_ssize_t count, uint8_t* cells
) noexcept nogil:
    """Of a slot that is a byte."""
    cdef const uint8_t* column
    cdef Member member
    cdef Py_ssize_t i
    memset(cells, 0, count)
    for member in slot.members[:slot.n_members]:
        column = bins.columns[member.feature].narrow + start
        for i in range(count):
            cells[i] += column[i] * <uint8_t>member.stride


cdef void fill_tile(void* panels, int64_t tile, int _worker) noexcept nogil:
    cdef int64_t start = tile * TILE_ROWS
    cdef int index, count = min(<int64_t>TILE_ROWS, (<Panels>panels).bins.n_rows - start)
    for index in range((<Panels>panels).n_dense_panels):
        if (<Panels>panels).at[index].cells != NULL:
            (<Panels>panels).fill(&(<Panels>panels).at[index], start, count)


cdef void list_job(void* panels, int64_t item, int _worker) noexcept nogil:
    (<Panels>panels).list_entries(&(<Panels>panels).at[(<Panels>panels).n_dense_panels + item])
