"""Average the values of packed trees for each row of a table, or report the leaves' labels.

A block of rows goes through one tree after another, so that a tree is fetched once for many rows;
a few rows go through all trees at once. Every path adds the trees in order, so all give the same
bits. An averager is never written to, and serves many threads.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memmove, memset

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.buckets cimport code_key
from ensembles._kernels.columns cimport Column, Columns, first_entry_from, read_run
from ensembles._kernels.packed cimport MAX_WALKS, Block, PackedTrees, Walks, level_key, short_key
from ensembles._kernels.plain cimport PlainMatrix
from ensembles._kernels.team cimport Team, share_start

cnp.import_array()

cdef enum:
    MAX_FEW_ROWS = 24  # fewer rows than this do not keep the walks of one tree busy
    MAX_BLOCK_ROWS = 8192
    MAX_BLOCK_KEYS = 1 << 18  # a megabyte, so that a block stays in the cache beside a tree
    MAX_BLOCK_WALKS = 1 << 21  # keeps Ctrl-C prompt
    CYCLES_PER_WALK = 60

cdef uint32_t MISSING_KEY = 0xFFFFFFFFU

WALK_WORK = CYCLES_PER_WALK


@cython.final
cdef class Averager:
    """A leaf's label is its row of `values`."""

    cdef Arena arena
    cdef PackedTrees packed
    cdef PlainMatrix plain
    cdef const double* values
    cdef Py_ssize_t n_values

    def __cinit__(self, PackedTrees packed, values, PlainMatrix plain):
        self.arena, self.packed, self.plain = Arena(), packed, plain
        self.values = <const double*>self.arena.hold(values, np.float64)
        self.n_values = values.shape[1]

    def predict_few(self, X):
        """The result for a few rows that are plainly in order; None for any other input."""
        X = self.plain.matrix_of(X)
        if X is None:
            return None
        cdef cnp.npy_intp[2] shape
        shape[0], shape[1] = (<cnp.ndarray>X).shape[0], self.n_values
        result = cnp.PyArray_ZEROS(2, shape, cnp.NPY_FLOAT64, False)
        cdef Py_ssize_t row, place, n_places = self.packed.n_places
        cdef Column* columns = <Column*>PyMem_Malloc(
            n_places * (sizeof(Column) + sizeof(double)) + key_width(self.packed) * sizeof(uint32_t)
        )
        if columns == NULL:
            raise MemoryError
        cdef double* values = <double*>(columns + n_places)
        cdef uint32_t* keys = <uint32_t*>(values + n_places)
        cdef Block block = Block(keys, n_places, False, columns, 0)
        for place in range(n_places):
            columns[place] = Column(<const char*>(values + place), 0, cnp.NPY_FLOAT64, NULL, 0)
        for row in range(shape[0]):
            self.plain.read(X, row, <const int*>self.packed.features, n_places, values)
            encode(self.packed, &block, 1, keys)
            self.average_row(&block, <double*>cnp.PyArray_DATA(result) + row * self.n_values)
        PyMem_Free(columns)
        return result

    def predict(self, Team team, Columns table, in_bag):
        """`in_bag` is None, or has a row of bits for each tree: the table's rows that it skips.

        Bits count from the low end of a byte. A row that all trees skip gets NaN.
        """
        result = np.zeros((table.n_rows, self.n_values))
        Batch(self.packed, self, table, in_bag, result).run(team)
        return result

    cdef void average_row(self, const Block* block, double* out) noexcept nogil:
        cdef Py_ssize_t i, k, count, first = 0, n_trees = self.packed.n_trees
        cdef Walks walks
        cdef double total
        while first < n_trees:
            walks.count = count = min(<Py_ssize_t>MAX_WALKS, n_trees - first)
            for i in range(count):
                walks.numbers[i] = i
            self.packed.walk_trees(first, block, &walks)
            if self.n_values <= 2:
                for k in range(self.n_values):
                    total = out[k]
                    for i in range(count):
                        total += self.values[walks.labels[i] * self.n_values + k]
                    out[k] = total
            else:
                for i in range(count):
                    add(out, self.values, walks.labels[i], self.n_values)
            first += count
        for k in range(self.n_values):
            out[k] /= n_trees


def find_labels(Team team, PackedTrees packed, Columns table):
    """The label of each row's leaf in each tree."""
    result = np.empty((table.n_rows, packed.n_trees), np.intp)
    Batch(packed, None, table, None, result).run(team)
    return result


@cython.final
cdef class Batch:
    """One call's state."""

    cdef Arena arena
    cdef PackedTrees packed
    cdef Averager averager
    cdef Columns table
    cdef Column* columns  # by place
    cdef const uint8_t* in_bag
    cdef void* result
    cdef uint32_t* scratch  # for each worker: how many trees saw each row, then the rows' keys
    cdef Py_ssize_t block_rows, n_blocks, width

    def __cinit__(self, PackedTrees packed, Averager averager, Columns table, in_bag, result):
        self.arena, self.packed, self.averager, self.table = Arena(), packed, averager, table
        self.result, self.width = cnp.PyArray_DATA(result), key_width(packed)
        self.columns = <Column*>self.arena.zeros(packed.n_places, sizeof(Column))
        cdef Py_ssize_t place
        for place in range(packed.n_places):
            self.columns[place] = table.at[packed.features[place]]
        if in_bag is not None:
            self.in_bag = <const uint8_t*>self.arena.hold(in_bag, np.uint8)

    cdef run(self, Team team):
        cdef int64_t n_rows = self.table.n_rows, n_trees = self.packed.n_trees
        cdef Py_ssize_t most = MAX_BLOCK_KEYS // self.packed.n_places
        most = min(most, MAX_BLOCK_WALKS // n_trees)
        most = min(max(most, 2 * MAX_FEW_ROWS), <Py_ssize_t>MAX_BLOCK_ROWS)
        self.n_blocks = min(divide_up(n_rows, most * team.size) * team.size, n_rows)
        self.block_rows = divide_up(n_rows, self.n_blocks)
        self.scratch = <uint32_t*>self.arena.zeros(
            team.size * self.block_rows * (self.width + 1), sizeof(uint32_t)
        )
        with nogil:
            team.run(block_job, <void*>self, self.n_blocks, n_rows * n_trees * CYCLES_PER_WALK)

    cdef void do_block(self, int64_t number, int worker) noexcept nogil:
        cdef int64_t start = share_start(self.table.n_rows, self.n_blocks, number)
        cdef Py_ssize_t count = share_start(self.table.n_rows, self.n_blocks, number + 1) - start
        cdef uint32_t* n_seen = self.scratch + worker * self.block_rows * (self.width + 1)
        cdef uint32_t* keys = n_seen + self.block_rows
        cdef Block part, block = Block(keys, self.width, False, self.columns, start)
        cdef Py_ssize_t i, k, tree, first, size
        cdef Py_ssize_t n_values = 0 if self.averager is None else self.averager.n_values
        cdef double* out = <double*>self.result + start * n_values
        encode(self.packed, &block, count, keys)
        if count <= MAX_FEW_ROWS and n_values and self.in_bag == NULL:
            for i in range(count):
                part = rows_from(&block, i)
                self.averager.average_row(&part, out + i * n_values)
            return

        memset(n_seen, 0, count * sizeof(uint32_t))
        for tree in range(self.packed.n_trees):
            first = 0
            while first < count:
                part, size = rows_from(&block, first), min(<Py_ssize_t>MAX_WALKS, count - first)
                if self.in_bag == NULL:
                    self.add_tree(tree, &part, size, out + first * n_values)
                else:
                    self.add_out_of_bag(tree, &part, size, out + first * n_values, n_seen + first)
                first += size
        for i in range(count):
            for k in range(n_values):
                out[i * n_values + k] /= self.packed.n_trees if self.in_bag == NULL else n_seen[i]

    cdef void add_tree(
        self, Py_ssize_t tree, const Block* block, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef Walks walks
        walks.count = count
        for i in range(count):
            walks.numbers[i] = i
        self.packed.walk_rows(tree, block, &walks)
        if self.averager is None:
            for i in range(count):
                (<cnp.npy_intp*>self.result)[
                    (block.first_row + i) * self.packed.n_trees + tree
                ] = walks.labels[i]
            return
        cdef const double* values = self.averager.values
        cdef Py_ssize_t n_values = self.averager.n_values
        if n_values == 1:
            for i in range(count):
                add(out + i, values, walks.labels[i], 1)
        elif n_values == 2:
            for i in range(count):
                add(out + 2 * i, values, walks.labels[i], 2)
        else:
            for i in range(count):
                add(out + i * n_values, values, walks.labels[i], n_values)

    cdef void add_out_of_bag(
        self, Py_ssize_t tree, const Block* block, Py_ssize_t count, double* out, uint32_t* n_seen
    ) noexcept nogil:
        cdef const uint8_t* bits = self.in_bag + tree * divide_up(self.table.n_rows, 8)
        cdef Py_ssize_t i, row, n_out = 0, n_values = self.averager.n_values
        cdef int32_t[MAX_WALKS] chosen
        cdef Walks walks
        for i in range(count):
            row = block.first_row + i
            walks.numbers[n_out] = chosen[n_out] = i
            n_out += ~bits[row >> 3] >> (row & 7) & 1
        walks.count = n_out
        self.packed.walk_rows(tree, block, &walks)
        for i in range(n_out):
            add(out + chosen[i] * n_values, self.averager.values, walks.labels[chosen[i]], n_values)
            n_seen[chosen[i]] += 1


cdef void block_job(void* batch, int64_t block, int worker) noexcept nogil:
    (<Batch>batch).do_block(block, worker)


cdef inline void add(
    double* out, const double* values, Py_ssize_t label, Py_ssize_t n_values
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n_values):
        out[k] += values[label * n_values + k]


cdef inline Py_ssize_t key_width(PackedTrees packed) noexcept nogil:
    return packed.missing_first + packed.first_set_place


cdef inline Block rows_from(const Block* block, Py_ssize_t first) noexcept nogil:
    return Block(
        block.keys + first * block.width, block.width, block.has_missing, block.columns,
        block.first_row + first,
    )


cdef void encode(PackedTrees packed, Block* block, Py_ssize_t count, uint32_t* keys) noexcept nogil:
    """Write the block's keys, and set its width. Twin places exist only if a value is missing."""
    cdef Py_ssize_t row, place, width = packed.n_places
    cdef uint32_t* out
    if block.columns.entry_rows == NULL:
        block.has_missing = encode_dense(packed, block, count, keys) == MISSING_KEY
    else:
        block.has_missing = encode_sparse(block, width, count, keys) == MISSING_KEY
    block.width = key_width(packed) if block.has_missing else width
    if block.has_missing:
        for row in reversed(range(count)):
            out = keys + row * block.width
            memmove(out, keys + row * width, width * sizeof(uint32_t))
            for place in range(packed.first_set_place):
                out[packed.missing_first + place] = 0 if out[place] == MISSING_KEY else out[place]


cdef inline uint32_t encode_dense(
    PackedTrees packed, const Block* block, Py_ssize_t count, uint32_t* keys
) noexcept nogil:
    """Returns the highest key of a number."""
    cdef Py_ssize_t i, place, size, first = 0, width = packed.n_places
    cdef double[MAX_WALKS] values
    cdef uint32_t key, highest = 0
    cdef uint32_t* out
    while first < count:
        size, out = min(<Py_ssize_t>MAX_WALKS, count - first), keys + first * width
        for i in range(size):
            out[i * width] = 0
        for place in range(1, width):
            read_run(block.columns + place, block.first_row + first, size, values)
            if place < packed.first_set_place:
                for i in range(size):
                    out[i * width + place] = key = short_key(values[i])
                    highest = max(highest, key)
            elif place < packed.first_large_set_place:
                for i in range(size):
                    out[i * width + place] = level_key(values[i])
            else:
                for i in range(size):
                    out[i * width + place] = code_key(values[i])
        first += size
    return highest


cdef inline uint32_t encode_sparse(
    const Block* block, Py_ssize_t width, Py_ssize_t count, uint32_t* keys
) noexcept nogil:
    """The same for sparse columns, all of which are numbers."""
    cdef Py_ssize_t i, place, entry, start = block.first_row
    cdef uint32_t key, highest = 0
    cdef const Column* column
    for i in range(count * width):
        keys[i] = short_key(0)
    for i in range(count):
        keys[i * width] = 0
    for place in range(1, width):
        column = block.columns + place
        entry = first_entry_from(column, start)
        while entry < column.n_entries and column.entry_rows[entry] < start + count:
            key = short_key((<const double*>column.data)[entry])
            keys[(column.entry_rows[entry] - start) * width + place] = key
            entry, highest = entry + 1, max(highest, key)
    return highest
