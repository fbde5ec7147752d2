"""Spread the exact search of a large node over a team of threads, without changing its result.

Scouts score the features side by side, each in its own memory. They only rule features out: the
splitter then searches those that come close to the best, usually one, in its own order. So ties
fall as they do on one thread.
"""

cimport cython
from libc.math cimport INFINITY

import numpy as np

from ensembles._kernels.cells cimport Cells
from ensembles._kernels.levels cimport Levels
from ensembles._kernels.ordering cimport SPARE_RANKS
from ensembles._kernels.ranks cimport Feature, Gathered, gather
from ensembles._kernels.scans cimport Scanner

# Both are a million times what counts as a tie, so no chain of ties leads across them.
cdef double CLOSE_SHARE = 1 - 1e-6
cdef double CLOSE_NOISES = 1e6
cdef int64_t CYCLES_PER_ROW = 4  # and feature
cdef int64_t MIN_WORK = 100_000  # in CPU cycles; below it, searching the winner again is no gain
cdef Py_ssize_t MIN_FEATURES = 6  # likewise


@cython.final
cdef class Scout:
    cdef Arena arena
    cdef Cells cells
    cdef Levels levels
    cdef Node node
    cdef RowSet row_set
    cdef Gathered gathered
    cdef int64_t* left
    cdef int64_t visit
    cdef double best

    def __cinit__(self, Ranks ranks, Py_ssize_t width):
        cdef Py_ssize_t n_rows = ranks.n_rows
        self.arena, self.cells = Arena(), Cells(width, Scanner(n_rows, width, None))
        self.levels = Levels(n_rows, ranks.max_levels, self.cells)
        self.left = <int64_t*>self.arena.zeros(width, sizeof(int64_t))
        self.row_set.stamps = <int64_t*>self.arena.zeros(n_rows, sizeof(int64_t))
        self.gathered.ranks = <int32_t*>self.arena.zeros(2 * (n_rows + SPARE_RANKS), 4)
        self.gathered.members = self.gathered.ranks + n_rows + SPARE_RANKS

    cdef double score(self, Scouts scouts, Py_ssize_t number) noexcept nogil:
        """Of a feature's best cut; -inf if that is not close to this scout's best in the node."""
        cdef const Feature* feature = scouts.ranks.at + number
        cdef Gathered* gathered = &self.gathered
        cdef Node* node = &self.node
        if self.visit != scouts.visit:
            self.visit, self.node, self.best = scouts.visit, scouts.node[0], -INFINITY
            self.row_set.rows, self.row_set.count = scouts.row_set.rows, scouts.row_set.count
            self.row_set.is_stamped, node.left = False, self.left
        node.feature, node.sign, node.best.feature = number, scouts.monotone[number], -1
        node.bar = close_to(self.best, node)
        gather(feature, &self.row_set, True, gathered)
        if gathered.high - gathered.low < (gathered.n_missing == 0):
            return -INFINITY
        if feature.is_categorical:
            self.levels.search(node, gathered, 0, False, True)
        else:
            self.cells.search(node, gathered, True)
        if node.best.feature < 0:
            return -INFINITY
        self.best = max(self.best, node.best.score)
        return node.best.score


@cython.final
cdef class Scouts:
    def __cinit__(self, Team team, Ranks ranks, settings):
        self.arena, self.team, self.ranks = Arena(), team, ranks
        self.monotone = <const int8_t*>self.arena.hold(settings.monotone, np.int8)
        self.scores = <double*>self.arena.zeros(ranks.n_features, sizeof(double))
        self.members = [Scout(ranks, settings.n_values + 2) for _ in range(team.size)]
        self.by_worker = <void**>self.arena.zeros(team.size, sizeof(void*))
        for worker in range(team.size):
            self.by_worker[worker] = <void*>self.members[worker]

    cdef int survey(
        self, const Node* node, const RowSet* row_set, const int32_t* features, Py_ssize_t count
    ) except -1 nogil:
        """Set `scores` and `least` for a prepared node. A small one has no feature ruled out."""
        cdef int64_t i, work = CYCLES_PER_ROW * node.n_rows * count
        cdef double best = -INFINITY
        self.least = -INFINITY
        if work < MIN_WORK or count < MIN_FEATURES:
            return 0
        self.node, self.row_set, self.features = node, row_set, features
        self.visit += 1
        self.team.run(score_job, <void*>self, count, work)
        for i in range(count):
            best = max(best, self.scores[features[i]])
        self.least = close_to(best, node)
        return 0


cdef inline double close_to(double score, const Node* node) noexcept nogil:
    return max(score * CLOSE_SHARE - CLOSE_NOISES * node.noise, -1.0)


cdef void score_job(void* scouts, int64_t item, int worker) noexcept nogil:
    cdef int32_t number = (<Scouts>scouts).features[item]
    (<Scouts>scouts).scores[number] = (<Scout>(<Scouts>scouts).by_worker[worker]).score(
        <Scouts>scouts, number
    )
