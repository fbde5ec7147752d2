"""Sum the trees' values for each row of a table, by walking, replay or the sieve.

Tree t adds to score t mod n_scores, or to all scores if its leaves are vectors. Every path adds the
trees in order, starting from the baseline, so all give the same bits. One predictor serves many
threads at once.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from ensembles._kernels.plain import FEW_ROWS

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.columns cimport Columns, read_run
from ensembles._kernels.outputs cimport Output, new_result, write_result
from ensembles._kernels.plain cimport PlainMatrix
from ensembles._kernels.replay cimport BLOCK_ROWS, Replayer, add_vector
from ensembles._kernels.sieve cimport Sieve
from ensembles._kernels.team cimport Team
from ensembles._kernels.walk cimport MAX_LANES, Walker

cnp.import_array()

cdef int MAX_ROW_BY_ROW = FEW_ROWS


@cython.final
cdef class Predictor:
    """`make_sieve` is called for the first few rows that come, and may return None."""

    cdef Arena arena
    cdef Walker walker
    cdef PlainMatrix plain
    cdef Sieve sieve
    cdef object make_sieve
    cdef const double* values
    cdef const double* baseline
    cdef int n_scores
    cdef bint has_vectors

    def __cinit__(self, Walker walker, values, baseline, PlainMatrix plain, make_sieve):
        self.arena, self.walker, self.plain, self.make_sieve = Arena(), walker, plain, make_sieve
        self.values = <const double*>self.arena.hold(values, np.float64)
        self.baseline = <const double*>self.arena.hold(baseline, np.float64)
        self.n_scores, self.has_vectors = len(baseline), values.shape[1] > 1

    def predict_few(self, X, int output, int offset=-1, double max_offset=0):
        """The result for a few rows that are quick to read; None for any other input.

        `offset` is a feature to add to the scores. Input with one beyond `max_offset` gives None.
        """
        X = self.plain.matrix_of(X)
        if X is None:
            return None
        if self.make_sieve is not None:
            self.sieve, self.make_sieve = self.make_sieve(), None
        cdef Py_ssize_t row, used, n_rows = (<cnp.ndarray>X).shape[0], n_used = self.walker.n_used
        result = new_result(<Output>output, n_rows, self.n_scores)
        cdef size_t n_items = self.n_scores + n_used + self.walker.n_keys
        cdef double* scores = <double*>PyMem_Malloc(8 * n_items)
        if scores == NULL:
            raise MemoryError
        cdef double* values = scores + self.n_scores
        cdef uint64_t* keys = <uint64_t*>(values + n_used)
        cdef double shift
        keys[0] = 0
        for row in range(n_rows):
            memcpy(scores, self.baseline, self.n_scores * sizeof(double))
            if self.sieve is not None:
                self.plain.read(X, row, self.sieve.features, n_used, values)
                self.sieve.add_trees(values, scores, self.n_scores)
            else:
                self.plain.read(X, row, self.walker.features, n_used, values)
                for used in range(n_used):
                    self.walker.encode(used, values + used, 1, keys)
                self.walk_row(keys, scores)
            if offset >= 0:
                self.plain.read(X, row, &offset, 1, &shift)
                if not abs(shift) <= max_offset:
                    result = None
                    break
                for used in range(self.n_scores):
                    scores[used] += shift
            write_result(<Output>output, scores, 1, self.n_scores, 1, cnp.PyArray_DATA(result), row)
        PyMem_Free(scores)
        return result

    def predict(self, Team team, Columns table, Replayer replayer, Output output):
        """`replayer` may be None."""
        result = new_result(output, table.n_rows, self.n_scores)
        Batch(self, table, replayer, output, result).run(team, False)
        return result

    def apply(self, Team team, Columns table):
        """The leaf of each row in each tree, counted through all trees."""
        result = np.empty((table.n_rows, self.walker.n_trees), np.intp)
        Batch(self, table, None, Output.RAW, result).run(team, True)
        return result

    cdef void walk_row(self, const uint64_t* keys, double* scores) noexcept nogil:
        cdef uint32_t[MAX_LANES] cursors
        cdef Py_ssize_t k, lane, count, first = 0, n_scores = self.n_scores
        cdef double score
        while first < self.walker.n_trees:
            count = min(<Py_ssize_t>MAX_LANES, self.walker.n_trees - first)
            memcpy(cursors, self.walker.roots + first, count * sizeof(uint32_t))
            self.walker.descend(cursors, count, keys, 0)
            for lane in range(count if self.has_vectors else 0):
                add_vector(self.values + cursors[lane] * n_scores, n_scores, scores)
            for k in range(0 if self.has_vectors else min(n_scores, count)):
                lane, score = k, scores[(first + k) % n_scores]
                while lane < count:
                    score += self.values[cursors[lane]]
                    lane += n_scores
                scores[(first + k) % n_scores] = score
            first += count


@cython.final
cdef class Batch:
    """One call's state."""

    cdef Predictor predictor
    cdef Walker walker
    cdef Replayer replayer
    cdef Columns table
    cdef Output output
    cdef void* result
    cdef bint wants_leaves
    cdef uint8_t* scratch  # for each worker: a block's scores twice, then its planes or keys
    cdef Py_ssize_t scratch_size, block_rows

    def __cinit__(self, Predictor predictor, Columns table, replayer, Output output, result):
        self.predictor, self.walker, self.replayer = predictor, predictor.walker, replayer
        self.table, self.output, self.result = table, output, cnp.PyArray_DATA(result)

    cdef run(self, Team team, bint wants_leaves):
        cdef Arena arena = Arena()
        cdef int64_t n_rows = self.table.n_rows
        cdef int64_t work = n_rows * self.walker.n_trees * (40 if self.replayer is None else 4)
        self.wants_leaves, self.block_rows = wants_leaves, BLOCK_ROWS
        if self.replayer is None:
            self.block_rows = min(self.block_rows, n_rows)
        self.scratch_size = self.block_rows * (
            16 * self.predictor.n_scores
            + (8 * self.walker.n_keys if self.replayer is None else self.replayer.n_planes)
        )
        self.scratch = <uint8_t*>arena.zeros(team.size, self.scratch_size)
        with nogil:
            team.run(block_job, <void*>self, divide_up(n_rows, self.block_rows), work)

    cdef void do_block(self, int64_t block, int worker) noexcept nogil:
        """Scores are kept by row where a row takes a vector or all trees at once, else by score."""
        cdef int64_t start = block * self.block_rows
        cdef int count = min(self.block_rows, self.table.n_rows - start)
        cdef Py_ssize_t k, i, n_scores = self.predictor.n_scores, stride = self.block_rows
        cdef double* by_score = <double*>(self.scratch + worker * self.scratch_size)
        cdef double* by_row = by_score + n_scores * stride
        cdef void* encoded = by_row + n_scores * stride
        cdef bint is_few = self.replayer is None and count <= MAX_ROW_BY_ROW
        cdef bint is_by_row = is_few or self.predictor.has_vectors
        for i in range(count if is_by_row else 0):
            memcpy(by_row + i * n_scores, self.predictor.baseline, n_scores * sizeof(double))
        for k in range(0 if is_by_row else n_scores):
            for i in range(count):
                by_score[k * stride + i] = self.predictor.baseline[k]
        if self.replayer is None:
            self.walk_block(start, count, <uint64_t*>encoded, by_row if is_by_row else by_score)
        else:
            self.replayer.encode(self.table.at, start, count, <uint8_t*>encoded)
            if is_by_row:
                self.replayer.add_vectors(<uint8_t*>encoded, count, by_row)
            for k in range(0 if is_by_row else n_scores):
                self.replayer.add_trees(
                    k, n_scores, <uint8_t*>encoded, count, by_score + k * stride
                )
        for k in range(n_scores if is_by_row else 0):
            for i in range(count):
                by_score[k * stride + i] = by_row[i * n_scores + k]
        if not self.wants_leaves:
            write_result(self.output, by_score, stride, n_scores, count, self.result, start)

    cdef void walk_block(
        self, int64_t start, int count, uint64_t* keys, double* scores
    ) noexcept nogil:
        cdef double[BLOCK_ROWS] values
        cdef uint32_t[BLOCK_ROWS] cursors
        cdef Py_ssize_t i, used, tree, n_keys = self.walker.n_keys, n_trees = self.walker.n_trees
        cdef Py_ssize_t n_scores = self.predictor.n_scores
        cdef const double* leaves = self.predictor.values
        cdef double* tree_scores
        for used in range(self.walker.n_used):
            read_run(&self.table.at[self.walker.features[used]], start, count, values)
            self.walker.encode(used, values, count, keys)
        if count <= MAX_ROW_BY_ROW and not self.wants_leaves:
            for i in range(count):
                self.predictor.walk_row(keys + i * n_keys, scores + i * n_scores)
            return
        for tree in range(n_trees):
            for i in range(count):
                cursors[i] = self.walker.roots[tree]
            self.walker.descend(cursors, count, keys, n_keys)
            tree_scores = scores + tree % n_scores * self.block_rows
            for i in range(count):
                if self.wants_leaves:
                    (<cnp.npy_intp*>self.result)[(start + i) * n_trees + tree] = cursors[i]
                elif self.predictor.has_vectors:
                    add_vector(leaves + cursors[i] * n_scores, n_scores, scores + i * n_scores)
                else:
                    tree_scores[i] += leaves[cursors[i]]


cdef void block_job(void* batch, int64_t block, int worker) noexcept nogil:
    (<Batch>batch).do_block(block, worker)
