"""Replace each value by the number of its bin, column by column.

A feature's last bin holds its missing values. A bin number takes one byte, or four for a
feature with more bins than a byte can tell apart (a wide column). A listed column, which is mostly
zero, keeps only the rows that are in another bin than zero's.
"""

cimport cython

import numpy as np

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.columns cimport Column, Columns, read_rows, read_run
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
    categorical one (uint32) after a first entry for the missing code, -1. A listed feature is
    numeric and not wide; `zero_bins` is -1 for the others.
    """

    def __cinit__(self, Team team, Columns table, rows, rules, all_n_bins, is_listed=None):
        cdef const int[::1] n_bins = all_n_bins
        cdef int feature
        self.arena = Arena()
        self.n_features = table.n_features
        self.n_rows = table.n_rows if rows is None else len(rows)
        self.columns = <BinColumn*>self.arena.zeros(self.n_features, sizeof(BinColumn))
        for feature in range(self.n_features):
            self.columns[feature].n_bins, self.columns[feature].zero_bin = n_bins[feature], -1
        if is_listed is None:
            is_listed = np.zeros(self.n_features, bool)
        cdef int64_t stride = divide_up(self.n_rows, 64) * 64
        narrow_features = np.flatnonzero((all_n_bins <= 256) & ~is_listed)
        cdef uint8_t* narrow = <uint8_t*>self.arena.zeros(len(narrow_features), stride)
        for feature in narrow_features:
            self.columns[feature].narrow = narrow
            narrow += stride
        for feature in np.flatnonzero(all_n_bins > 256):
            self.columns[feature].wide = <uint32_t*>self.arena.zeros(self.n_rows, 4)
        self.has_missing = Binner(self, table, rows, rules, is_listed).run(team)
        self.zero_bins = np.array(
            [self.columns[feature].zero_bin for feature in range(self.n_features)], np.intc
        )

    def column(self, int feature):
        """A copy of one feature's bins."""
        cdef BinColumn* column = &self.columns[feature]
        cdef int64_t entry
        if column.entry_bins != NULL:
            bins = np.full(self.n_rows, column.zero_bin, np.uint8)
            for entry in range(column.n_entries):
                bins[column.entry_rows[entry]] = column.entry_bins[entry]
            return bins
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
    cdef const double** edges  # of the features that have no locator
    cdef uint8_t[:, ::1] saw_missing  # (workers, features)
    cdef const int64_t[::1] features  # those that are not listed, then those that are
    cdef int64_t n_dense

    def __cinit__(self, Bins bins, Columns table, rows, rules, is_listed):
        cdef int feature
        self.arena, self.bins, self.table = Arena(), bins, table
        if rows is not None:
            self.rows = <const int64_t*>self.arena.hold(rows, np.int64)
        self.features = np.argsort(is_listed, kind="stable").astype(np.int64)
        self.n_dense = np.count_nonzero(~is_listed)
        self.locators = <Locator*>self.arena.zeros(bins.n_features, sizeof(Locator))
        self.level_bins = <const uint32_t**>self.arena.zeros(bins.n_features, sizeof(void*))
        self.edges = <const double**>self.arena.zeros(bins.n_features, sizeof(void*))
        for feature, rule in enumerate(rules):
            if rule.dtype == np.uint32:
                self.level_bins[feature] = <const uint32_t*>self.arena.hold(rule, np.uint32) + 1
            elif bins.columns[feature].narrow == NULL:
                self.edges[feature] = <const double*>self.arena.hold(rule, np.float64)
            else:
                self.locators[feature] = make_locator(self.arena, rule)

    cdef run(self, Team team):
        self.saw_missing = np.zeros((team.size, self.bins.n_features), np.uint8)
        cdef int64_t n_rows = self.bins.n_rows, n_listed = self.bins.n_features - self.n_dense
        cdef int64_t n_tiles = divide_up(n_rows, TILE_ROWS) * divide_up(self.n_dense, TILE_FEATURES)
        cdef int64_t n_groups = divide_up(n_listed, TILE_FEATURES)
        with nogil:
            team.run(bin_tile, <void*>self, n_tiles, 4 * n_rows * self.n_dense)
            team.run(list_group, <void*>self, n_groups, n_rows * n_listed)
        self.make_room_for_entries()
        with nogil:
            team.run(list_group, <void*>self, n_groups, n_rows * n_listed)
        return np.any(self.saw_missing, axis=0)

    cdef void bin_tile(self, int64_t tile, int worker) noexcept nogil:
        cdef int64_t n_groups = divide_up(self.n_dense, TILE_FEATURES)
        cdef int64_t start = tile // n_groups * TILE_ROWS
        cdef int64_t stop = min(start + TILE_ROWS, self.bins.n_rows)
        cdef int64_t place, first = tile % n_groups * TILE_FEATURES
        while start < stop:
            for place in range(first, min(first + TILE_FEATURES, self.n_dense)):
                if self.bin_run(self.features[place], start, min(<int64_t>MAX_RUN, stop - start)):
                    self.note_missing(self.features[place], worker)
            start += MAX_RUN

    cdef bint bin_run(self, int feature, int64_t start, int count) noexcept nogil:
        cdef double[MAX_RUN] values
        cdef BinColumn* column = &self.bins.columns[feature]
        cdef const uint32_t* level_bins = self.level_bins[feature]
        cdef int missing = column.n_bins - 1
        self.read(feature, start, count, values)
        if self.edges[feature] != NULL:
            return bisect(self.edges[feature], values, count, missing, column.wide + start)
        if level_bins == NULL:
            return locate(&self.locators[feature], values, count, missing, column.narrow + start)
        if column.narrow != NULL:
            return look_up(level_bins, values, count, missing, column.narrow + start)
        return look_up(level_bins, values, count, missing, column.wide + start)

    cdef void read(self, int feature, int64_t start, int count, double* values) noexcept nogil:
        if self.rows == NULL:
            read_run(&self.table.at[feature], start, count, values)
        else:
            read_rows(&self.table.at[feature], self.rows + start, count, values)

    cdef void note_missing(self, int feature, int worker) noexcept nogil:
        if not self.saw_missing[worker, feature]:  # spare a shared cache line
            self.saw_missing[worker, feature] = True

    cdef void list_group(self, int64_t group, int worker) noexcept nogil:
        """Append some listed features' non-zeros: to count them, and again once they have room."""
        cdef double[MAX_RUN] values
        cdef int64_t[MAX_RUN] rows
        cdef const Column* column
        cdef int64_t i, run, place, n_kept, first = self.n_dense + group * TILE_FEATURES
        cdef int64_t stop = min(first + TILE_FEATURES, self.bins.n_features)
        cdef bint is_sparse = self.table.at[0].entry_rows != NULL and self.rows == NULL
        cdef int count
        for place in range(first, stop if is_sparse else first):
            column = &self.table.at[self.features[place]]
            for run in range(divide_up(column.n_entries, MAX_RUN)):
                self.append(
                    self.features[place], <const double*>column.data + run * MAX_RUN,
                    column.entry_rows + run * MAX_RUN,
                    min(<int64_t>MAX_RUN, column.n_entries - run * MAX_RUN), worker,
                )
        for run in range(0 if is_sparse else divide_up(self.bins.n_rows, MAX_RUN)):
            count = min(<int64_t>MAX_RUN, self.bins.n_rows - run * MAX_RUN)
            for place in range(first, stop):
                self.read(self.features[place], run * MAX_RUN, count, values)
                n_kept = 0
                for i in range(count):
                    values[n_kept], rows[n_kept] = values[i], run * MAX_RUN + i
                    n_kept += values[i] != 0
                self.append(self.features[place], values, rows, n_kept, worker)

    cdef void append(
        self, int feature, const double* values, const int64_t* rows, int count, int worker
    ) noexcept nogil:
        cdef uint32_t[MAX_RUN] bins
        cdef BinColumn* column = &self.bins.columns[feature]
        cdef int64_t i, entry = column.n_entries
        if column.entry_bins == NULL:
            column.n_entries += count
            return
        if bisect(self.edges[feature], values, count, column.n_bins - 1, bins):
            self.note_missing(feature, worker)
        for i in range(count):
            column.entry_bins[entry], column.entry_rows[entry] = bins[i], rows[i]
            entry += bins[i] != <uint32_t>column.zero_bin
        column.n_entries = entry

    cdef make_room_for_entries(self):
        cdef BinColumn* column
        cdef int64_t place, n_entries = 0
        cdef uint32_t zero_bin
        cdef double zero = 0
        for place in range(self.n_dense, self.bins.n_features):
            n_entries += self.bins.columns[self.features[place]].n_entries
        cdef uint8_t* bins = <uint8_t*>self.bins.arena.zeros(n_entries, 1)
        cdef uint32_t* rows = <uint32_t*>self.bins.arena.zeros(n_entries, sizeof(uint32_t))
        for place in range(self.n_dense, self.bins.n_features):
            column = &self.bins.columns[self.features[place]]
            bisect(self.edges[self.features[place]], &zero, 1, column.n_bins - 1, &zero_bin)
            column.entry_bins, column.entry_rows, column.zero_bin = bins, rows, zero_bin
            bins, rows, column.n_entries = bins + column.n_entries, rows + column.n_entries, 0


cdef void bin_tile(void* binner, int64_t tile, int worker) noexcept nogil:
    (<Binner>binner).bin_tile(tile, worker)


cdef void list_group(void* binner, int64_t group, int worker) noexcept nogil:
    (<Binner>binner).list_group(group, worker)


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
