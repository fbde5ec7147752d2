"""Speed up the exact search of all features in a large node, without changing its result.

Scouts score the features side by side on a team of threads, each in its own memory, and add up
few-valued features a bundle at a time. They only rule features out: the splitter then searches
those that come close to the best, usually one, in its own order. So ties fall as they do without.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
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
            self.score_feature(scouts, scouts.features[scouts.n_bundled + item - scouts.n_bundles])

    cdef void score_feature(self, Scouts scouts, Py_ssize_t number) noexcept nogil:
        cdef const Feature* feature = scouts.ranks.at + number
        cdef Gathered* gathered = &self.gathered
        self.begin(scouts, number)
        gather(feature, &self.row_set, True, gathered)
        if gathered.high - gathered.low >= (gathered.n_missing == 0):
            if feature.is_categorical:
                self.levels.search(&self.node, gathered, 0, False, True)
            else:
                self.cells.search(&self.node, gathered, True)
        self.report(scouts)

    cdef void score_bundle(self, Scouts scouts, Py_ssize_t first) noexcept nogil:
        """Each value has a cell of its own. A short bundle repeats its last feature."""
        cdef Py_ssize_t k, n_values, count = min(<Py_ssize_t>BUNDLE, scouts.n_bundled - first)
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
            self.cells.n_cells, self.cells.shift = n_values, 0
            self.cells.scan(&self.node, sums[n_values].weight > 0, False)
            if sums[n_values].weight > 0:
                self.cells.scan(&self.node, 1, True)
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
        is_wide = np.empty(ranks.n_features, bool)
        for number in range(ranks.n_features):
            feature = ranks.at + number
            is_wide[number] = feature.rank_size != 1 or feature.is_categorical or feature.zero >= 0
        self.arena, self.team, self.ranks = Arena(), team, ranks
        self.features = <const int32_t*>self.arena.hold(is_wide.argsort(kind="stable"), np.int32)
        self.n_narrow = ranks.n_features - is_wide.sum()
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
        cdef Py_ssize_t i, n_single, n_features = self.ranks.n_features
        cdef double best = -INFINITY
        self.least, self.n_bundled = -INFINITY, 0
        if node.form == PAIR and node.min_rows == 1 and node.n_rows >= MIN_BUNDLED_ROWS:
            self.n_bundled = self.n_narrow
        self.n_bundles, n_single = divide_up(self.n_bundled, BUNDLE), n_features - self.n_bundled
        if self.team.size == 1 or CYCLES_PER_ROW * node.n_rows * n_single < MIN_SHARED_WORK:
            n_single = 0  # the splitter searches these as quickly itself
        if self.n_bundles + n_single == 0:
            return 0

        self.node, self.row_set = node, row_set
        self.visit += 1
        cdef int64_t work = CYCLES_PER_ROW * node.n_rows * (2 * self.n_bundles + n_single)
        work = work if work >= MIN_SHARED_WORK else 0  # which keeps it on this thread
        self.team.run(scout_job, <void*>self, self.n_bundles + n_single, work)
        for i in range(self.n_bundled + n_single):
            best = max(best, self.scores[self.features[i]])
        for i in range(self.n_bundled + n_single, n_features):
            self.scores[self.features[i]] = INFINITY
        node.bar = self.least = close_to(best, node)
        return 0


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
