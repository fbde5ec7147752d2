"""Speed up the exact search of all features in a large node, without changing its result.

Scouts score the features side by side on a team of threads, each in its own memory, and add up
few-valued features without sorting: dense ones a bundle at a time, sparse ones by their entries.
They only rule features out: the splitter then searches those that come close to the best, usually
one, in its own order. So ties fall as they do without scouts.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT8_MAX, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.cells cimport Cells
from ensembles._kernels.criteria cimport PAIR, Pair
from ensembles._kernels.intrinsics cimport add_pair
from ensembles._kernels.levels cimport Levels
from ensembles._kernels.ordering cimport SPARE_RANKS
from ensembles._kernels.ranks cimport Feature, Gathered, gather
from ensembles._kernels.scans cimport Scanner

# Both are a million times what counts as a tie, so no chain of ties leads across them.
cdef double CLOSE_SHARE = 1 - 1e-6
cdef double CLOSE_NOISES = 1e6
cdef int64_t CYCLES_PER_ROW = 4  # and feature
cdef int64_t MIN_SHARED_WORK = 100_000  # in CPU cycles; less is not worth moving between cores
cdef Py_ssize_t MIN_BUNDLED_ROWS = 256  # fewer take less time than a feature's cells may
cdef Py_ssize_t MAX_ENTRIES_PER_ROW = 8  # of the node; past this, looking its rows up is quicker

cdef enum:
    NARROW  # a byte a row
    LISTED
    OTHER

cdef enum:
    BUNDLE = 8  # enough sums under way that a run of equal values does not wait for each in turn
    MIN_BUNDLE = 4  # fewer features are quicker one by one, since the winner is searched again
    BYTE_CELLS = 260  # for every byte and missing; more keep the features' cells out of step


@cython.final
cdef class Scout:
    cdef Arena arena
    cdef Cells cells
    cdef Levels levels
    cdef Node node
    cdef RowSet row_set
    cdef Gathered gathered
    cdef Pair* sums  # (BUNDLE, BYTE_CELLS)
    cdef int64_t* left
    cdef int64_t visit
    cdef double best

    def __cinit__(self, Ranks ranks, Py_ssize_t width):
        cdef Py_ssize_t n_rows = ranks.n_rows
        self.arena, self.cells = Arena(), Cells(width, Scanner(n_rows, width, None))
        self.levels = Levels(n_rows, ranks.max_levels, self.cells)
        self.sums = <Pair*>self.arena.zeros(BUNDLE * BYTE_CELLS, sizeof(Pair))
        self.left = <int64_t*>self.arena.zeros(width, sizeof(int64_t))
        self.row_set.stamps = <int64_t*>self.arena.zeros(n_rows, sizeof(int64_t))
        self.gathered.ranks = <int32_t*>self.arena.zeros(2 * (n_rows + SPARE_RANKS), 4)
        self.gathered.members = self.gathered.ranks + n_rows + SPARE_RANKS

    cdef void work(self, Scouts scouts, Py_ssize_t item) noexcept nogil:
        if self.visit != scouts.visit:
            self.visit, self.node, self.best = scouts.visit, scouts.node[0], -INFINITY
            self.row_set.rows, self.row_set.count = scouts.row_set.rows, scouts.row_set.count
            self.row_set.is_stamped, self.node.left = False, self.left
        if item < scouts.n_bundles:
            self.score_bundle(scouts, item * BUNDLE)
        else:
            item += scouts.first_single - scouts.n_bundles
            self.score_feature(scouts, scouts.features[item])

    cdef void score_feature(self, Scouts scouts, Py_ssize_t number) noexcept nogil:
        cdef const Feature* feature = scouts.ranks.at + number
        cdef Gathered* gathered = &self.gathered
        self.begin(scouts, number)
        if (
            scouts.has_rows and feature.zero >= 0 and feature.missing <= UINT8_MAX
            and feature.n_entries <= MAX_ENTRIES_PER_ROW * self.node.n_rows
        ):
            self.add_entries(feature, scouts.by_row)
            self.scan_values(feature.missing)
        else:
            gather(feature, &self.row_set, True, gathered)
            if gathered.high - gathered.low < (gathered.n_missing == 0):
                pass
            elif feature.is_categorical:
                self.levels.search(&self.node, gathered, 0, False, True)
            else:
                self.cells.search(&self.node, gathered, True)
        self.report(scouts)

    cdef inline void add_entries(self, const Feature* feature, const Pair* by_row) noexcept nogil:
        """The zeros' cell gets what the entries leave of the node's total."""
        cdef Pair* sums = <Pair*>self.cells.sums
        cdef Pair pair, zeros = Pair(self.node.total[0], self.node.total[1])
        cdef Py_ssize_t entry
        memset(sums, 0, (feature.missing + 1) * sizeof(Pair))
        for entry in range(feature.n_entries):
            pair = by_row[feature.entry_rows[entry]]
            sums[feature.entry_ranks[entry]].weight += pair.weight
            sums[feature.entry_ranks[entry]].value += pair.value
            zeros = Pair(zeros.weight - pair.weight, zeros.value - pair.value)
        sums[feature.zero] = zeros

    cdef inline void scan_values(self, Py_ssize_t n_values) noexcept nogil:
        """The cells hold each value's sums, and then those of the missing values."""
        cdef bint has_missing = self.cells.sums[2 * n_values] > 0
        self.cells.n_cells, self.cells.shift = n_values, 0
        self.cells.scan(&self.node, has_missing, False)
        if has_missing:
            self.cells.scan(&self.node, has_missing, True)

    cdef void score_bundle(self, Scouts scouts, Py_ssize_t first) noexcept nogil:
        """Each value has a cell of its own. A short bundle repeats its last feature."""
        cdef Py_ssize_t k, n_values, count = min(<Py_ssize_t>BUNDLE, scouts.n_narrow - first)
        cdef const uint8_t* columns[BUNDLE]
        cdef const Feature* feature
        cdef Pair* sums
        for k in range(BUNDLE):
            feature = scouts.ranks.at + scouts.features[first + min(k, count - 1)]
            columns[k] = <const uint8_t*>feature.dense
            memset(self.sums + k * BYTE_CELLS, 0, (feature.missing + 1) * sizeof(Pair))
        add_bundle(columns, self.row_set.rows, self.node.pairs, self.node.n_rows, self.sums)
        for k in range(count):
            self.begin(scouts, scouts.features[first + k])
            sums, n_values = self.sums + k * BYTE_CELLS, scouts.ranks.at[self.node.feature].missing
            memcpy(self.cells.sums, sums, (n_values + 1) * sizeof(Pair))
            self.scan_values(n_values)
            self.report(scouts)

    cdef inline void begin(self, Scouts scouts, Py_ssize_t number) noexcept nogil:
        self.node.feature, self.node.sign = number, scouts.monotone[number]
        self.node.best.feature, self.node.bar = -1, close_to(self.best, &self.node)

    cdef inline void report(self, Scouts scouts) noexcept nogil:
        """The score is -inf if no cut came close to this scout's best in the node."""
        cdef double score = -INFINITY if self.node.best.feature < 0 else self.node.best.score
        scouts.scores[self.node.feature], self.best = score, max(self.best, score)


@cython.final
cdef class Scouts:
    def __cinit__(self, Team team, Ranks ranks, settings):
        cdef Py_ssize_t number, worker
        cdef const Feature* feature
        kinds = np.full(ranks.n_features, OTHER)
        cdef int64_t[::1] kind_of = kinds
        for number in range(ranks.n_features):
            feature = ranks.at + number
            if feature.zero >= 0:
                kind_of[number] = LISTED
            elif feature.rank_size == 1 and not feature.is_categorical:
                kind_of[number] = NARROW
        self.arena, self.team, self.ranks = Arena(), team, ranks
        self.features = <const int32_t*>self.arena.hold(kinds.argsort(kind="stable"), np.int32)
        self.n_narrow = self.first_listed = np.count_nonzero(kinds == NARROW)
        self.n_listed = np.count_nonzero(kinds == LISTED)
        self.by_row = <Pair*>self.arena.zeros(ranks.n_rows, sizeof(Pair))
        if self.n_narrow % BUNDLE < (MIN_BUNDLE if self.n_narrow < BUNDLE else MIN_BUNDLE - 1):
            self.n_narrow -= self.n_narrow % BUNDLE
        self.monotone = <const int8_t*>self.arena.hold(settings.monotone, np.int8)
        self.scores = <double*>self.arena.zeros(ranks.n_features, sizeof(double))
        self.members = [Scout(ranks, settings.n_values + 2) for _ in range(team.size)]
        self.by_worker = <void**>self.arena.zeros(team.size, sizeof(void*))
        for worker in range(team.size):
            self.by_worker[worker] = <void*>self.members[worker]

    cdef int survey(self, Node* node, const RowSet* row_set) except -1 nogil:
        """Set `scores` and `least` for a prepared node, and raise its bar to the latter."""
        cdef Py_ssize_t i, n_single, n_bundled = 0, n_features = self.ranks.n_features
        cdef bint needs_only_pairs = node.form == PAIR and node.min_rows == 1
        cdef double best = -INFINITY
        if needs_only_pairs and node.n_rows >= MIN_BUNDLED_ROWS:
            n_bundled = self.n_narrow
        self.least, self.n_bundles = -INFINITY, divide_up(n_bundled, BUNDLE)
        self.has_rows = needs_only_pairs and self.n_listed >= MIN_BUNDLE
        self.first_single, n_single = n_bundled, n_features - n_bundled
        if self.team.size == 1 or CYCLES_PER_ROW * node.n_rows * n_single < MIN_SHARED_WORK:
            # The splitter searches the others as quickly itself.
            self.first_single, n_single = self.first_listed, self.n_listed * self.has_rows
        if self.n_bundles + n_single == 0:
            return 0

        self.node, self.row_set = node, row_set
        self.visit += 1
        for i in range(n_features):
            self.scores[i] = INFINITY
        cdef int64_t work = CYCLES_PER_ROW * node.n_rows * (2 * self.n_bundles + n_single)
        work = work if work >= MIN_SHARED_WORK else 0  # which keeps it on this thread
        self.spread_pairs(False)
        try:
            self.team.run(scout_job, <void*>self, self.n_bundles + n_single, work)
        finally:
            self.spread_pairs(True)
        for i in range(n_features):
            best = max(best, self.scores[i] if self.scores[i] < INFINITY else -INFINITY)
        node.bar = self.least = close_to(best, node)
        return 0

    cdef void spread_pairs(self, bint clears) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.node.n_rows if self.has_rows else 0):
            self.by_row[self.row_set.rows[i]] = Pair(0, 0) if clears else self.node.pairs[i]


cdef void add_bundle(
    const uint8_t** columns, const int32_t* rows, const Pair* pairs, Py_ssize_t count, Pair* sums
) noexcept nogil:
    # Local copies, which the compiler knows that no sum overwrites.
    cdef const uint8_t* own[BUNDLE]
    cdef Py_ssize_t i, k, row
    cdef Pair pair
    for k in range(BUNDLE):
        own[k] = columns[k]
    for i in range(count):
        row, pair = rows[i], pairs[i]
        for k in range(BUNDLE):
            add_pair(sums + k * BYTE_CELLS + own[k][row], &pair)


cdef inline double close_to(double score, const Node* node) noexcept nogil:
    return max(score * CLOSE_SHARE - CLOSE_NOISES * node.noise, -1.0)


cdef void scout_job(void* scouts, int64_t item, int worker) noexcept nogil:
    (<Scout>(<Scouts>scouts).by_worker[worker]).work(<Scouts>scouts, item)
