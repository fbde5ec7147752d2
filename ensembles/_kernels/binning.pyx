"""Replace each value by the number of its bin, column by column.

A feature's last bin holds its missing values. A bin number takes one byte, or four for a
feature with more bins than a byte can tell apart (a wide column).
"""

cimport cython

import numpy as np

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.columns cimport Columns, read_rows, read_run
from ensembles._kernels.locate cimport MAX_RUN, Locator, locate, make_locator
from ensembles._kernels.team cimport Team

cdef int64_t TILE_ROWS = 4096
cdef int TILE_FEATURES = 32  # their tables stay in L2, and a run of their rows in L1

ctypedef fused Bin:
    uint8_t
    uint32_t


cdef class Bins:
    """The bins of `rows` (None for all) of a table.

    `rules[feature]` is a numeric feature's edges (float64), or the bin of each level of a
    categorical one (uint32) after a first entry for the missing code, -1.
    """

    def __cinit__(self, Team team, Columns table, rows, rules, const int[::1] n_bins):
        cdef int feature
        cdef int64_t n_narrow = np.count_nonzero(np.asarray(n_bins) <= 256)
        self.arena = Arena()
        self.n_features = table.n_features
        self.n_rows = table.n_rows if rows is None else len(rows)
        self.columns = <BinColumn*>self.arena.zeros(self.n_features, sizeof(BinColumn))
        cdef int64_t stride = divide_up(self.n_rows, 64) * 64
        cdef uint8_t* narrow = <uint8_t*>self.arena.zeros(n_narrow, stride)
        for feature in range(self.n_features):
            self.columns[feature].n_bins = n_bins[feature]
            if n_bins[feature] <= 256:
                self.columns[feature].narrow = narrow
                narrow += stride
            else:
                self.columns[feature].wide = <uint32_t*>self.arena.zeros(self.n_rows, 4)
        self.has_missing = Binner(self, table, rows, rules).run(team)

    def column(self, int feature):
        """A copy of one feature's bins."""
        cdef BinColumn* column = &self.columns[feature]
        if column.narrow != NULL:
            return np.array(<uint8_t[:self.n_rows]>column.narrow)
        return np.array(<uint32_t[:self.n_rows]>column.wide)


@cython.final
cdef class Binner:
    cdef Arena arena
    cdef Bins bins
    cdef Columns table
    cdef const int64_t* rows
    cdef Locator* locators
    cdef const uint32_t** level_bins
    cdef const double** wide_edges
    cdef uint8_t[:, ::1] saw_missing  # (workers, features)
    cdef int64_t n_feature_groups

    def __cinit__(self, Bins bins, Columns table, rows, rules):
        self.arena, self.bins, self.table = Arena(), bins, table
        if rows is not None:
            self.rows = <const int64_t*>self.arena.hold(rows, np.int64)
        self.locators = <Locator*>self.arena.zeros(bins.n_features, sizeof(Locator))
        self.level_bins = <const uint32_t**>self.arena.zeros(bins.n_features, sizeof(void*))
        self.wide_edges = <const double**>self.arena.zeros(bins.n_features, sizeof(void*))
        for feature, rule in enumerate(rules):
            if rule.dtype == np.uint32:
                self.level_bins[feature] = <const uint32_t*>self.arena.hold(rule, np.uint32) + 1
            elif bins.columns[feature].narrow == NULL:
                self.wide_edges[feature] = <const double*>self.arena.hold(rule, np.float64)
            else:
                self.locators[feature] = make_locator(self.arena, rule)

    cdef run(self, Team team):
        self.saw_missing = np.zeros((team.size, self.bins.n_features), np.uint8)
        self.n_feature_groups = divide_up(self.bins.n_features, TILE_FEATURES)
        cdef int64_t n_tiles = divide_up(self.bins.n_rows, TILE_ROWS) * self.n_feature_groups
        with nogil:
            team.run(bin_tile, <void*>self, n_tiles, 4 * self.bins.n_rows * self.bins.n_features)
        return np.any(self.saw_missing, axis=0)

    cdef void bin_tile(self, int64_t tile, int worker) noexcept nogil:
        cdef int64_t start = tile // self.n_feature_groups * TILE_ROWS
        cdef int64_t stop = min(start + TILE_ROWS, self.bins.n_rows)
        cdef int feature, first = tile % self.n_feature_groups * TILE_FEATURES
        while start < stop:
            for feature in range(first, min(first + TILE_FEATURES, self.bins.n_features)):
                if self.bin_run(feature, start, min(<int64_t>MAX_RUN, stop - start)):
                    if not self.saw_missing[worker, feature]:  # spare a shared cache line
                        self.saw_missing[worker, feature] = True
            start += MAX_RUN

    cdef bint bin_run(self, int feature, int64_t start, int count) noexcept nogil:
        cdef double[MAX_RUN] values
        cdef BinColumn* column = &self.bins.columns[feature]
        cdef const uint32_t* level_bins = self.level_bins[feature]
        cdef int missing = column.n_bins - 1
        if self.rows == NULL:
            read_run(&self.table.at[feature], start, count, values)
        else:
            read_rows(&self.table.at[feature], self.rows + start, count, values)
        if self.wide_edges[feature] != NULL:
            return bisect(self.wide_edges[feature], values, count, missing, column.wide + start)
        if level_bins == NULL:
            return locate(&self.locators[feature], values, count, missing, column.narrow + start)
        if column.narrow != NULL:
            return look_up(level_bins, values, count, missing, column.narrow + start)
        return look_up(level_bins, values, count, missing, column.wide + start)


cdef void bin_tile(void* binner, int64_t tile, int worker) noexcept nogil:
    (<Binner>binner).bin_tile(tile, worker)


cdef bint bisect(
    const double* edges, const double* values, int count, uint32_t missing, uint32_t* out
) noexcept nogil:
    """All values take each step together, so that their cache misses overlap."""
    cdef Py_ssize_t i, half, size = missing
    cdef bint any_missing = False
    for i in range(count):
        out[i] = 0
    while size > 1:
        half = size >> 1
        size -= half
        for i in range(count):
            out[i] += half * (values[i] > edges[out[i] + half - 1])
    for i in range(count):
        out[i] = out[i] if values[i] == values[i] else missing
        any_missing |= out[i] == missing
    return any_missing


cdef inline bint look_up(
    const uint32_t* level_bins, const double* codes, int count, uint32_t missing, Bin* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef bint any_missing = False
    for i in range(count):
        out[i] = level_bins[<int>codes[i]]
    for i in range(count):
        any_missing |= out[i] == missing
    return any_missing
