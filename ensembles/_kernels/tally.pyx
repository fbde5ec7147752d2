"""Add rows into histogram cells: the hottest loop of a fit.

Each worker adds packed rows into cells of its own, one integer addition for a row and a slot, and
spills them into exact doubles before a field can overflow. Outliers and wide slots go straight to
the doubles. `collect` adds up all workers' cells and leaves them zero.
"""

from libc.stdint cimport int8_t, int64_t

from ensembles._kernels.bundles cimport add_entries, add_entries_exactly
from ensembles._kernels.intrinsics cimport prefetch, rarely
from ensembles._kernels.layout cimport BYTE_CELLS, Slot
from ensembles._kernels.panels cimport LOOK_AHEAD
from ensembles._kernels.rounding cimport (
    MAX_PACKED_ROWS,
    OUTLIER,
    Pair,
    packed_of,
    round_finely,
    unpack,
)
from ensembles._kernels.running cimport add_up_exact, add_up_packed, drain, spill
from ensembles._kernels.split cimport cells_in

ctypedef int (*PackedLoop)(
    const void* all_cells, int width, const uint32_t* words, const uint32_t* rows, int n_rows,
    uint64_t* packed,
) noexcept nogil
ctypedef int (*PickedLoop)(
    const Panel* panel, const void* picks, const uint32_t* words, const uint32_t* rows, int n_rows,
    uint64_t* packed,
) noexcept nogil


cdef class Tallies:
    def __cinit__(self, int n_workers, Panels panels, Rounded rounded):
        cdef int worker, index, slot
        cdef const Panel* panel
        cdef Tally* tally
        self.arena, self.panels, self.rounded, self.n_workers = Arena(), panels, rounded, n_workers
        self.panel_of_slot = <int*>self.arena.zeros(panels.layout.n_slots, sizeof(int))
        self.picks = <Picks*>self.arena.zeros(panels.n_panels, sizeof(Picks))
        self.by_worker = <Tally**>self.arena.zeros(n_workers, sizeof(Tally*))
        for worker in range(n_workers):
            self.by_worker[worker] = <Tally*>self.arena.zeros(panels.n_panels, sizeof(Tally))
            for index in range(panels.n_panels):
                panel, tally = &panels.at[index], &self.by_worker[worker][index]
                tally.n_cells = max(BYTE_CELLS, panels.layout.slots[panel.first_slot].n_cells)
                tally.packed = <uint64_t*>self.arena.zeros(panel.width * BYTE_CELLS, 8)
                tally.exact = <double*>self.arena.zeros(panel.width * 3 * <int64_t>tally.n_cells, 8)
                for slot in range(panel.first_slot, panel.first_slot + panel.width):
                    self.panel_of_slot[slot] = index

    cdef void pick(self, bint wants_all) noexcept nogil:
        """From now on add to all slots, or to those that the layout says are used."""
        cdef const Slot* slots
        cdef Picks* picks
        cdef int index, place
        for index in range(self.panels.n_dense_panels, self.panels.n_panels):
            self.picks[index].count = self.panels.at[index].width
        for index in range(self.panels.n_dense_panels):
            slots = self.panels.layout.slots + self.panels.at[index].first_slot
            picks = &self.picks[index]
            picks.count = 0
            for place in range(self.panels.at[index].width):
                picks.places[picks.count] = place
                picks.count += wants_all or slots[place].is_used

    cdef void begin(self) noexcept nogil:
        """Start another histogram, after every picked slot of the last was collected."""
        cdef int worker, index
        for worker in range(self.n_workers):
            for index in range(self.panels.n_panels):
                self.by_worker[worker][index].packed_rows = 0
                self.by_worker[worker][index].has_exact = False

    cdef void add(
        self, int worker, int index, const uint32_t* words, const uint32_t* rows, int n_rows
    ) noexcept nogil:
        """Add rows to one panel. LOOK_AHEAD more row numbers must follow them."""
        cdef const Panel* panel = &self.panels.at[index]
        cdef Tally* tally = &self.by_worker[worker][index]
        cdef const Picks* picks = &self.picks[index]
        cdef int count, n_added, done = 0
        if picks.count == 0:
            return
        if panel.cells == NULL and panel.entries == NULL:
            self.add_wide(panel, tally, words, rows, n_rows)
            return
        while done < n_rows:
            if words[rows[done]] == OUTLIER:
                self.add_outlier(index, tally, rows[done])
                done += 1
                continue
            self.make_room(index, tally)
            count = min(n_rows - done, MAX_PACKED_ROWS - tally.packed_rows)
            if panel.entries != NULL:
                n_added = add_entries(panel, words, rows + done, count, tally.packed)
            elif picks.count == panel.width:
                n_added = PACKED_LOOPS[(panel.width - 1) // 4](
                    panel.cells, panel.width, words, rows + done, count, tally.packed
                )
            else:
                n_added = PICKED_LOOPS[(picks.count - 1) // 4](
                    panel, picks, words, rows + done, count, tally.packed
                )
            tally.packed_rows += n_added
            done += n_added

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        """Write one slot's running sums, over its cells, to `out`."""
        cdef int worker, index = self.panel_of_slot[slot]
        cdef int place = slot - self.panels.at[index].first_slot
        cdef Py_ssize_t n_cells = self.panels.layout.slots[slot].n_cells
        cdef int64_t packed_rows = 0
        cdef bint has_exact = False
        cdef Tally* first = &self.by_worker[0][index]  # gathers the other workers' cells
        cdef Tally* tally
        for worker in reversed(range(self.n_workers)):
            tally = &self.by_worker[worker][index]
            packed_rows += tally.packed_rows
            has_exact |= tally.has_exact
            first = tally if tally.packed_rows or tally.has_exact else first
        cdef bint stays_packed = not has_exact and 0 < packed_rows <= MAX_PACKED_ROWS
        cdef uint64_t* packed = first.packed + place * BYTE_CELLS
        cdef Cells exact = exact_cells(first, place)

        for worker in range(self.n_workers):
            tally = &self.by_worker[worker][index]
            if tally.packed_rows and not stays_packed:
                spill(tally.packed + place * BYTE_CELLS, n_cells, self.rounded.coarse_step, exact)
            elif tally.packed_rows and tally != first:
                drain(tally.packed + place * BYTE_CELLS, n_cells, packed)
            if tally.has_exact and tally != first:
                drain(exact_cells(tally, place).gradient, 3 * tally.n_cells, exact.gradient)
        cdef const int8_t* continues = self.panels.layout.slots[slot].continues
        if stays_packed:
            add_up_packed(packed, n_cells, continues, self.rounded.coarse_step, out)
        else:
            add_up_exact(exact, n_cells, continues, out)

    cdef void make_room(self, int index, Tally* tally) noexcept nogil:
        cdef const Panel* panel = &self.panels.at[index]
        cdef int pick, place
        if tally.packed_rows < MAX_PACKED_ROWS:
            return
        for pick in range(self.picks[index].count):
            place = pick if panel.entries != NULL else self.picks[index].places[pick]
            spill(
                tally.packed + place * BYTE_CELLS,
                self.panels.layout.slots[panel.first_slot + place].n_cells,
                self.rounded.coarse_step,
                exact_cells(tally, place),
            )
        tally.packed_rows, tally.has_exact = 0, True

    cdef void add_outlier(self, int index, Tally* tally, size_t row) noexcept nogil:
        cdef const Panel* panel = &self.panels.at[index]
        cdef Pair pair = round_finely(&self.rounded.gradients[row, 0], self.rounded.fine_rounder)
        cdef double* exact = tally.exact
        tally.has_exact = True
        if panel.entries != NULL:
            add_entries_exactly(panel, row, pair, exact)
            return
        cdef const uint8_t* cells = panel.cells + row * panel.stride
        cdef Py_ssize_t pick, place, cell
        for pick in range(self.picks[index].count):
            place = self.picks[index].places[pick]
            cell = place * 3 * BYTE_CELLS + cells[place]
            exact[cell] += pair.gradient
            exact[cell + BYTE_CELLS] += pair.hessian
            exact[cell + 2 * BYTE_CELLS] += 1

    cdef void add_wide(
        self, const Panel* panel, Tally* tally, const uint32_t* words, const uint32_t* rows,
        int n_rows,
    ) noexcept nogil:
        cdef int feature = self.panels.layout.slots[panel.first_slot].members.feature
        cdef const uint32_t* bins = self.panels.bins.columns[feature].wide
        cdef Cells exact = exact_cells(tally, 0)
        cdef Pair pair, step = self.rounded.coarse_step
        cdef Py_ssize_t i, row
        cdef double one
        for i in range(n_rows):
            row = rows[i]
            if words[row] == OUTLIER:
                pair = round_finely(&self.rounded.gradients[row, 0], self.rounded.fine_rounder)
            else:
                pair = unpack(packed_of(words[row]), step, &one)
            exact.gradient[bins[row]] += pair.gradient
            exact.hessian[bins[row]] += pair.hessian
            exact.count[bins[row]] += 1
        tally.has_exact = True


# A type's size is a compile-time constant, so these unroll `add_packed` for each row length.
ctypedef struct Words1:
    uint32_t[1] words
ctypedef struct Words2:
    uint32_t[2] words
ctypedef struct Words3:
    uint32_t[3] words
ctypedef struct Words4:
    uint32_t[4] words
ctypedef struct Words5:
    uint32_t[5] words
ctypedef struct Words6:
    uint32_t[6] words
ctypedef struct Words7:
    uint32_t[7] words
ctypedef struct Words8:
    uint32_t[8] words
ctypedef fused Row:
    Words1
    Words2
    Words3
    Words4
    Words5
    Words6
    Words7
    Words8

cdef PackedLoop[8] PACKED_LOOPS = [
    <PackedLoop>add_packed[Words1], <PackedLoop>add_packed[Words2],
    <PackedLoop>add_packed[Words3], <PackedLoop>add_packed[Words4],
    <PackedLoop>add_packed[Words5], <PackedLoop>add_packed[Words6],
    <PackedLoop>add_packed[Words7], <PackedLoop>add_packed[Words8],
]
cdef PickedLoop[8] PICKED_LOOPS = [
    <PickedLoop>add_picked[Words1], <PickedLoop>add_picked[Words2],
    <PickedLoop>add_picked[Words3], <PickedLoop>add_picked[Words4],
    <PickedLoop>add_picked[Words5], <PickedLoop>add_picked[Words6],
    <PickedLoop>add_picked[Words7], <PickedLoop>add_picked[Words8],
]


cdef int add_packed(
    const Row* all_cells, int width, const uint32_t* words, const uint32_t* rows, int n_rows,
    uint64_t* packed,
) noexcept nogil:
    """Add rows up to the first outlier, and return how many.

    Cells are loaded four at a time, since loads in flight are what limits this loop.
    """
    cdef Py_ssize_t i, k, row, n_full = sizeof(Row) // 4 - 1, n_last = width - 4 * n_full
    cdef Py_ssize_t stride = 8 if sizeof(Row) == 28 else sizeof(Row) // 4
    cdef const uint32_t* start = <const uint32_t*>all_cells
    cdef uint64_t value
    for i in range(n_rows):
        row = rows[i + LOOK_AHEAD]
        prefetch(start + row * stride)
        prefetch(words + row)
        row = rows[i]
        if rarely(words[row] == OUTLIER):
            return i
        value = packed_of(words[row])
        for k in range(n_full):
            add_four(start[row * stride + k], 4, value, packed + 4 * k * BYTE_CELLS)
        add_four(start[row * stride + n_full], n_last, value, packed + 4 * n_full * BYTE_CELLS)
    return n_rows


cdef int add_picked(
    const Panel* panel, const Row* all_picks, const uint32_t* words, const uint32_t* rows,
    int n_rows, uint64_t* packed,
) noexcept nogil:
    """The same for some of a panel's slots, as many as fill the last word of a `Row`."""
    cdef Picks picks = (<const Picks*>all_picks)[0]
    cdef (uint64_t*)[MAX_PANEL_WIDTH] sums
    cdef const uint8_t* start = panel.cells
    cdef const uint8_t* cells
    cdef Py_ssize_t i, k, row, stride = panel.stride, n_picks = sizeof(Row)
    cdef uint64_t value
    for k in range(n_picks):
        sums[k] = packed + picks.places[k] * BYTE_CELLS
    for i in range(n_rows):
        row = rows[i + LOOK_AHEAD]
        prefetch(start + row * stride)
        prefetch(words + row)
        row = rows[i]
        if rarely(words[row] == OUTLIER):
            return i
        value, cells = packed_of(words[row]), start + row * stride
        for k in range(n_picks):
            if k < n_picks - 3 or k < picks.count:
                sums[k][cells[picks.places[k]]] += value
    return n_rows


cdef inline void add_four(
    uint64_t cells, int count, uint64_t value, uint64_t* packed
) noexcept nogil:
    packed[cells & 255] += value
    if count > 1:
        (packed + BYTE_CELLS)[cells >> 8 & 255] += value
        if count > 2:
            (packed + 2 * BYTE_CELLS)[cells >> 16 & 255] += value
            if count > 3:
                (packed + 3 * BYTE_CELLS)[cells >> 24] += value


cdef inline Cells exact_cells(const Tally* tally, int place) noexcept nogil:
    return cells_in(tally.exact + place * 3 * <int64_t>tally.n_cells, tally.n_cells)
