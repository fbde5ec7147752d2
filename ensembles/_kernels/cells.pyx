"""Find a feature's best cut without sorting: add a node's rows into cells, and cut between those.

The node's range of ranks is shifted until it fits the cells, so they sharpen as nodes narrow. For
an exact search, a bound on the score within each cell leaves only a few cells whose rows have to
be sorted. Where sorting all rows is cheaper, or the only way, the search is handed to the scanner.
"""

cimport cython
from libc.string cimport memcpy, memset

from ensembles._kernels.criteria cimport CLASS, PAIR, add_row, beats, consider
from ensembles._kernels.intrinsics cimport add_pair, rarely
from ensembles._kernels.ordering cimport MAX_COUNTED, Order, sort_ranks
from ensembles._kernels.scans cimport scan_pairs

cdef enum:
    MAX_CELLS = 256
    MAX_REFINED_CELLS = 1024  # finer cells have tighter bounds; these fill half the L1 cache
    ROWS_PER_REFINED_CELL = 4
    # Consecutive rows add to different copies of the cells, so that a run of equal ranks does not
    # wait for each sum in turn.
    N_COPIES = 4
    ROWS_PER_COPIED_CELL = 8
    LANES_PER_SORTED_ROW = 3  # clearing and scanning this many sums costs as much as sorting a row


@cython.final
cdef class Cells:
    def __cinit__(self, Py_ssize_t width, Scanner scanner):
        self.arena, self.scanner = Arena(), scanner
        cdef Py_ssize_t size = (MAX_CELLS + 1) * max(width, 2 * N_COPIES)
        self.sums = <int64_t*>self.arena.zeros(size, sizeof(int64_t))
        self.counts = <int32_t*>self.arena.zeros(MAX_REFINED_CELLS + 1, sizeof(int32_t))
        self.is_promising = <uint8_t*>self.arena.zeros(MAX_REFINED_CELLS + 1, 1)

    cdef void search(self, Node* node, Gathered* gathered, bint is_exact) noexcept nogil:
        """Overwrites the gathered ranks if the search is exact, or if any are missing."""
        cdef Py_ssize_t n_rows = node.n_rows, most = MAX_CELLS
        cdef int32_t span = gathered.high - gathered.low
        cdef bint must_sort = gathered.n_zeros or self.scanner.medians is not None
        self.low, self.high, self.shift = gathered.low, gathered.high, 0
        if span >= MAX_CELLS:
            # A feature that lists its entries must give the same cut with and without its zeros.
            must_sort |= n_rows <= MAX_COUNTED or gathered.zero >= 0
            must_sort |= is_exact and node.form != PAIR
            if is_exact:
                most = min(n_rows // ROWS_PER_REFINED_CELL, <Py_ssize_t>MAX_REFINED_CELLS)
            else:
                most = min(n_rows, most)
            while not must_sort and span >> self.shift >= most:
                self.shift += 1
        self.n_cells = (span >> self.shift) + 1
        if must_sort or self.n_cells * node.width > LANES_PER_SORTED_ROW * n_rows:
            self.scanner.search(node, gathered)
            return

        self.add_up(node, gathered)
        self.scan(node, gathered.n_missing, False)
        if gathered.n_missing:
            self.scan(node, gathered.n_missing, True)
        if is_exact and self.shift:
            self.refine(node, gathered)

    cdef void add_up(self, const Node* node, Gathered* gathered) noexcept nogil:
        cdef int32_t* ranks = gathered.ranks
        cdef int32_t low = self.low, missing = gathered.missing
        cdef int32_t past_the_end = low + (self.n_cells << self.shift)
        cdef Py_ssize_t i, width = node.width, n_rows = node.n_rows, n_cells = self.n_cells + 1
        cdef const Pair* pairs = node.pairs
        cdef int64_t* sums = self.sums
        cdef int64_t* cell
        cdef int shift = self.shift
        cdef Pair row
        if gathered.n_missing:
            for i in range(n_rows):
                ranks[i] = past_the_end if ranks[i] == missing else ranks[i]
        if node.form == PAIR:
            add_pairs(pairs, ranks, n_rows, low, shift, n_cells, <Pair*>sums)
        else:
            memset(sums, 0, n_cells * width * sizeof(int64_t))
            if node.form == CLASS:
                for i in range(n_rows):
                    row, cell = pairs[i], sums + ((ranks[i] - low) >> shift) * width
                    cell[0] += row.weight
                    cell[row.value] += row.weight
            else:
                for i in range(n_rows):
                    add_row(node, i, sums + ((ranks[i] - low) >> shift) * width)
        if node.min_rows > 1:
            memset(self.counts, 0, n_cells * sizeof(int32_t))
            for i in range(n_rows):
                self.counts[(ranks[i] - low) >> shift] += 1
            for i in range(1, n_cells):
                self.counts[i] += self.counts[i - 1]

    cdef void scan(self, Node* node, Py_ssize_t n_missing, bint missing_left) noexcept nogil:
        cdef Py_ssize_t cell, lane, width = node.width
        cdef Py_ssize_t n_cuts = self.n_cells - (missing_left or n_missing == 0)
        cdef const int64_t* sums = self.sums
        cdef int64_t* left = node.left
        cdef double total_weight = node.weight, mean = node.mean, bar = node.bar
        if missing_left:
            memcpy(left, sums + self.n_cells * width, width * sizeof(int64_t))
        else:
            memset(left, 0, width * sizeof(int64_t))
            n_missing = 0
        cdef int64_t weight = left[0], value = left[1]
        if node.form == PAIR:
            for cell in range(n_cuts):
                weight, value = weight + sums[2 * cell], value + sums[2 * cell + 1]
                if rarely(beats(weight, value, total_weight, mean, bar)):
                    left[0], left[1] = weight, value
                    consider_cell(self, node, cell, n_missing, missing_left)
                    bar = node.bar
            return
        for cell in range(n_cuts):
            if sums[cell * width] or node.min_rows > 1:
                for lane in range(width):
                    left[lane] += sums[cell * width + lane]
                consider_cell(self, node, cell, n_missing, missing_left)

    cdef void refine(self, Node* node, Gathered* gathered) noexcept nogil:
        """Try the cuts within cells."""
        cdef Pair* sums = <Pair*>self.sums
        cdef Pair left, missing = sums[self.n_cells]
        cdef int32_t* ranks = gathered.ranks
        cdef int32_t* members = gathered.members
        cdef const uint8_t* is_promising = self.is_promising
        cdef Order run, order = self.scanner.order
        cdef Py_ssize_t i, cell, n_left, first = 0, count = 0
        cdef int32_t rank, low = self.low
        cdef int shift = self.shift
        memset(self.is_promising, 0, self.n_cells + 1)
        self.mark_promising(node, Pair(0, 0))
        if gathered.n_missing:
            self.mark_promising(node, missing)
        for cell in range(self.n_cells):
            count += is_promising[cell]
        if count == 0:
            return

        count = 0
        for i in range(node.n_rows):
            rank = ranks[i]
            ranks[count], members[count] = rank, i
            count += is_promising[(rank - low) >> shift]
        sort_ranks(ranks, members, count, low, self.high, order, self.scanner.spare)
        left = Pair(0, 0)
        for cell in range(self.n_cells):
            i = first
            while i < count and (order.ranks[i] - low) >> shift == cell:
                i += 1
            if i > first + 1:
                run = Order(order.ranks + first, order.members + first)
                n_left = self.counts[cell - 1] if cell else 0
                scan_pairs(node, run, i - first, left, n_left, False)
                if gathered.n_missing:
                    n_left += gathered.n_missing
                    scan_pairs(node, run, i - first, plus(left, missing), n_left, True)
            first, left = i, plus(left, sums[cell])

    cdef void mark_promising(self, const Node* node, Pair left) noexcept nogil:
        """The score is convex in a side's sums, so it peaks where a cell's rows are most unlike:
        if some all have the highest target, the others the lowest, and either kind comes first.
        """
        cdef const Pair* sums = <const Pair*>self.sums
        cdef double highs, weight, value, inverse = 1 / node.top_value
        cdef Py_ssize_t cell
        for cell in range(self.n_cells):
            weight, value, highs = left.weight, left.value, sums[cell].value * inverse
            left = plus(left, sums[cell])
            self.is_promising[cell] |= (
                beats(weight + highs, left.value, node.weight, node.mean, node.bar)
                | beats(left.weight - highs, value, node.weight, node.mean, node.bar)
                # An end can be above the bar if it was refused for a side's size or value.
                | beats(weight, value, node.weight, node.mean, node.bar)
                | beats(left.weight, left.value, node.weight, node.mean, node.bar)
                & (left.weight < node.total[0])
            )


cdef inline void consider_cell(
    Cells cells, Node* node, Py_ssize_t cell, Py_ssize_t n_missing_left, bint missing_left
) noexcept nogil:
    cdef int32_t rank = min(cells.low + ((cell + 1) << cells.shift) - 1, cells.high)
    consider(node, node.left, cells.counts[cell] + n_missing_left, rank, missing_left)


cdef inline Pair plus(Pair first, Pair second) noexcept nogil:
    return Pair(first.weight + second.weight, first.value + second.value)


cdef inline void add_pairs(
    const Pair* pairs, const int32_t* ranks, Py_ssize_t n_rows, int32_t low, int shift,
    Py_ssize_t n_cells, Pair* sums,
) noexcept nogil:
    cdef Py_ssize_t i, copy, group, cell, n_copied = 0
    cdef Pair* at
    if n_cells <= MAX_CELLS + 1 and n_rows >= ROWS_PER_COPIED_CELL * n_cells:
        n_copied = n_rows // N_COPIES * N_COPIES
        memset(sums, 0, N_COPIES * n_cells * sizeof(Pair))
        for group in range(n_rows // N_COPIES):
            for copy in range(N_COPIES):
                i = group * N_COPIES + copy
                at = sums + copy * n_cells + ((ranks[i] - low) >> shift)
                add_pair(at, pairs + i)
        for copy in range(1, N_COPIES):
            for cell in range(n_cells):
                add_pair(sums + cell, sums + copy * n_cells + cell)
    else:
        memset(sums, 0, n_cells * sizeof(Pair))
    for i in range(n_copied, n_rows):
        add_pair(sums + ((ranks[i] - low) >> shift), pairs + i)
