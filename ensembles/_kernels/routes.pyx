"""Walk chosen rows down single trees, as they are stored: for each tree's out-of-bag rows.

Nothing is packed first, which pays when a tree sees few rows once. Walks advance in turn, so that
their cache misses overlap. Leaves are numbered through all of the trees that are given.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.columns cimport Column, Columns, read_run
from ensembles._kernels.walk cimport holds

cdef enum:
    MAX_WALKS = 256


cdef struct Tree:
    const int32_t* feature
    const int32_t* children  # each split's left one, then its right one
    const double* threshold
    const uint8_t* missing_left
    const uint8_t* is_categorical
    const int64_t* set_start
    const int32_t* set_levels
    const Column* columns


@cython.final
cdef class Routes:
    """Trees `start` to `stop` - 1, and a table. Methods count trees from the first of all."""

    cdef Arena arena
    cdef Columns table
    cdef Tree first
    cdef const int64_t* split_start
    cdef Py_ssize_t start

    def __cinit__(self, trees, Py_ssize_t start, Py_ssize_t stop, is_categorical, Columns table):
        cdef Arena arena = Arena()
        splits = slice(trees.split_start[start], trees.split_start[stop])
        children = np.empty((splits.stop - splits.start, 2), np.int32)
        children[:, 0], children[:, 1] = trees.left[splits], trees.right[splits]
        self.arena, self.table, self.start = arena, table, start
        self.split_start = <const int64_t*>arena.hold(trees.split_start, np.int64)
        self.first = Tree(
            <const int32_t*>arena.hold(trees.feature[splits], np.int32),
            <const int32_t*>arena.hold(children, np.int32),
            <const double*>arena.hold(trees.threshold[splits], np.float64),
            <const uint8_t*>arena.hold(trees.missing_left[splits].view(np.uint8), np.uint8),
            <const uint8_t*>arena.hold(is_categorical, np.uint8),
            <const int64_t*>arena.hold(trees.set_start, np.int64),
            <const int32_t*>arena.hold(trees.set_levels, np.int32),
            table.at,
        )

    cdef inline Tree tree_at(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t split = self.split_start[number] - self.split_start[self.start]
        cdef Tree tree = self.first
        tree.feature, tree.children = tree.feature + split, tree.children + 2 * split
        tree.threshold, tree.missing_left = tree.threshold + split, tree.missing_left + split
        return tree

    def leaves(self, Py_ssize_t number, const int64_t[::1] rows):
        """The leaf of each row in one tree."""
        cdef int64_t first_leaf = self.split_start[number] + number
        cdef int64_t[::1] leaves = np.full(rows.shape[0], first_leaf)
        cdef Tree tree = self.tree_at(number)
        cdef int32_t[MAX_WALKS] nodes
        cdef int64_t[MAX_WALKS] places
        cdef Py_ssize_t i, place, n_kept, count = 0, n_started = 0
        cdef int32_t node
        if self.split_start[number + 1] == self.split_start[number]:
            return leaves.base
        with nogil:
            while count or n_started < rows.shape[0]:
                while count < MAX_WALKS and n_started < rows.shape[0]:
                    nodes[count], places[count] = 0, n_started
                    count, n_started = count + 1, n_started + 1
                n_kept = 0
                for i in range(count):
                    place = places[i]
                    node = child_for(&tree, nodes[i], rows[place])
                    leaves[place] = first_leaf + ~node
                    nodes[n_kept], places[n_kept] = node, place
                    n_kept += node >= 0
                count = n_kept
        return leaves.base

    def detours(self, Py_ssize_t number, const int64_t[::1] rows, const int64_t[::1] donors):
        """Where rows end up in one tree if one feature's value is that of their donor.

        Returns a (place in `rows`, feature, leaf) for each case in which the leaf changes.
        """
        cdef int64_t first_leaf = self.split_start[number] + number
        cdef int64_t[:, ::1] found = np.empty((8 * rows.shape[0], 3), np.int64)
        cdef int64_t[::1] last_place = np.full(self.table.n_features, -1)  # with a detour
        cdef Tree tree = self.tree_at(number)
        cdef Py_ssize_t place, n_found = 0
        cdef int32_t node, own, other, feature
        if self.split_start[number + 1] == self.split_start[number]:
            return found.base[:0]
        with nogil:
            for place in range(rows.shape[0]):
                node = 0
                while node >= 0:
                    feature, own = tree.feature[node], child_for(&tree, node, rows[place])
                    other, node = child_for(&tree, node, donors[place]), own
                    if other == own or last_place[feature] == place:
                        continue
                    last_place[feature] = place
                    while other >= 0:
                        other = child_for(
                            &tree, other,
                            donors[place] if tree.feature[other] == feature else rows[place],
                        )
                    if n_found == found.shape[0]:
                        with gil:
                            found = np.concatenate([found.base, found.base])
                    found[n_found, 0], found[n_found, 1] = place, feature
                    found[n_found, 2] = first_leaf + ~other
                    n_found += 1
        return found.base[:n_found]


cdef inline int32_t child_for(const Tree* tree, Py_ssize_t split, int64_t row) noexcept nogil:
    cdef const Column* column = tree.columns + tree.feature[split]
    cdef double value, threshold = tree.threshold[split]
    cdef const int64_t* start
    cdef bint goes_right, missing_left = tree.missing_left[split]
    if column.dtype == cnp.NPY_FLOAT64 and column.entry_rows == NULL:
        value = (<const double*>(column.data + row * column.stride))[0]
    else:
        read_run(column, row, 1, &value)
    if tree.is_categorical[tree.feature[split]]:
        start = tree.set_start + <int64_t>threshold
        goes_right = missing_left == holds(
            tree.set_levels + start[0], start[1] - start[0], <int64_t>value
        )
    else:
        goes_right = (value > threshold) | ((value != value) & (missing_left ^ 1))
    return tree.children[2 * split + goes_right]
