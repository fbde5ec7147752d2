"""Compute derived columns: arithmetic on numeric columns, and look-ups by categorical ones.

`ensembles.data.derived` defines both. A column is built by folding in its sources one at a time,
which serves a run of rows and a single row alike, with the same bits.
"""

import numpy as np

from ensembles._kernels.columns cimport Columns, read_run

cdef enum:
    RUN = 256  # rows that stay in cache while all their columns are derived

cdef dict OPERATIONS = {"sum": SUM, "product": PRODUCT, "ratio": RATIO}


cdef class Deriver:
    """`derived` holds formulas and lookups; `n_levels` has an entry for each source column."""

    def __cinit__(self, derived, n_levels):
        cdef Recipe* recipe
        self.arena, self.n_recipes, self.n_sources = Arena(), len(derived), len(n_levels)
        self.recipes = <Recipe*>self.arena.zeros(self.n_recipes, sizeof(Recipe))
        for number, column in enumerate(derived):
            recipe = &self.recipes[<Py_ssize_t>number]
            recipe.n_sources = len(column.sources)
            recipe.sources = <const int*>self.arena.hold(column.sources, np.intc)
            if hasattr(column, "keys"):
                recipe.operation, weights = LOOKUP, n_levels[list(column.sources)] + 1.0
                fill(self.arena, recipe, column.keys, column.values, column.default)
            else:
                recipe.operation, weights = OPERATIONS[column.operation], column.weights or (1, 1)
            recipe.weights = <const double*>self.arena.hold(weights, np.float64)

    def compute(self, Columns table):
        """The derived columns, shaped (n_derived, n_rows)."""
        result = np.empty((self.n_recipes, table.n_rows))
        cdef double[:, ::1] out = result
        cdef double[RUN] values
        cdef const Recipe* recipe
        cdef int64_t start = 0
        cdef int number, turn, count
        with nogil:
            while start < table.n_rows:
                count = min(<int64_t>RUN, table.n_rows - start)
                for number in range(self.n_recipes):
                    recipe = &self.recipes[number]
                    for turn in range(recipe.n_sources):
                        read_run(&table.at[recipe.sources[turn]], start, count, values)
                        take_in(recipe, turn, values, count, &out[number, start])
                start += count
        return result


cdef fill(
    Arena arena, Recipe* recipe, const int64_t[:] keys, const double[:] values, double default
):
    cdef int n_bits = (2 * len(keys) + 1).bit_length()  # so that it is at most half full
    cdef Py_ssize_t i, size = <Py_ssize_t>1 << n_bits
    recipe.entries, recipe.shift = <Entry*>arena.zeros(size, sizeof(Entry)), 64 - n_bits
    for i in range(size):
        recipe.entries[i] = Entry(-1, default)
    for i in range(keys.shape[0]):
        entry_of(recipe, keys[i])[0] = Entry(keys[i], values[i])
