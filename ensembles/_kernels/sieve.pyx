"""Predict one row by ruling leaves out, for small models of trees with at most 32 leaves.

A tree's leaves are the bits of a word, from left to right. A split that sends the row right clears
the leaves on its left, and the row's leaf is then the lowest bit that remains (QuickScorer;
Lucchese et al., 2015). For each feature, a table holds what all its splits together leave of each
tree, by the rank of the value. A prediction is one AND of a table row a feature, with no walk.
"""

from libc.stdint cimport int64_t, uint64_t

import numpy as np

from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.intrinsics cimport (
    BYTE_LANES,
    Bytes,
    bytes_and,
    bytes_load,
    bytes_repeat,
    bytes_store,
    lowest_set_bit,
)
from ensembles._kernels.locate cimport locate_one, make_locator

cdef enum:
    N_VECTORS = 4
    LANES = BYTE_LANES >> 2
    GROUP = N_VECTORS * LANES  # trees whose words stay in registers; `width` is a multiple

MAX_FEATURES = MAX_MESHES


cdef class Sieve:
    """Built by `ensembles.model.sieve`."""

    def __cinit__(self, meshes, values):
        cdef Mesh* mesh
        self.arena, self.n_meshes, self.n_trees = Arena(), len(meshes), len(values)
        self.features = <const int*>self.arena.hold([one.feature for one in meshes], np.intc)
        self.values = <const double*>self.arena.hold(values, np.float64)
        self.meshes = mesh = <Mesh*>self.arena.zeros(self.n_meshes, sizeof(Mesh))
        self.width = divide_up(self.n_trees, GROUP) * GROUP
        for one in meshes:
            mesh.masks = padded(self.arena, one.masks, self.width)
            mesh.missing_entry = len(one.masks) - 1
            if one.entries is None:
                mesh.locator = make_locator(self.arena, one.thresholds)
            else:
                mesh.entries = <const int32_t*>self.arena.hold(one.entries, np.int32) + 1
            mesh += 1

    cdef void add_trees(self, const double* row, double* scores, int n_scores) noexcept nogil:
        """`row` has a value for each mesh."""
        cdef (const uint32_t*)[MAX_MESHES] masks
        cdef const Mesh* mesh
        cdef Bytes[N_VECTORS] words
        cdef uint32_t[GROUP] alive
        cdef Py_ssize_t index, entry, k, output = 0, first = 0, width = self.width
        cdef double score = scores[0], value
        for index in range(self.n_meshes):
            mesh = &self.meshes[index]
            if mesh.entries != NULL:
                entry = mesh.entries[<int>row[index]]
            else:
                entry = locate_one(&mesh.locator, row[index])
                entry = entry if row[index] == row[index] else mesh.missing_entry
            masks[index] = mesh.masks + entry * width

        while first < self.n_trees:
            for k in range(N_VECTORS):
                words[k] = bytes_repeat(0xFFFFFFFFU)
            for index in range(self.n_meshes):
                for k in range(N_VECTORS):
                    words[k] = bytes_and(words[k], bytes_load(masks[index] + first + k * LANES))
            for k in range(N_VECTORS):
                bytes_store(&alive[k * LANES], words[k])
            for k in range(min(<Py_ssize_t>GROUP, self.n_trees - first)):
                value = self.values[32 * (first + k) + lowest_set_bit(alive[k])]
                if n_scores == 1:
                    score += value
                else:
                    scores[output] += value
                    output = output + 1 if output + 1 < n_scores else 0
            first += GROUP
        if n_scores == 1:
            scores[0] = score


cdef const uint32_t* padded(Arena arena, masks, int width) except NULL:
    cdef uint32_t* memory = <uint32_t*>arena.zeros(len(masks) * width, sizeof(uint32_t))
    np.asarray(<uint32_t[:len(masks), :width]>memory)[:, :masks.shape[1]] = masks
    return memory


def order_leaves(trees):
    """For each split, the leaves that remain on going right; for each leaf, its bit."""
    cdef const int64_t[::1] split_start = trees.split_start
    cdef const int32_t[::1] left = trees.left, right = trees.right
    cdef uint32_t[::1] masks = np.empty(len(trees.left), np.uint32)
    cdef int32_t[::1] places = np.zeros(len(trees.value), np.int32)
    cdef int[32] n_leaves, n_left, first_place  # by split
    cdef int64_t tree, first, split, side, child, place
    for tree in range(len(trees)):
        first = split_start[tree]
        for split in reversed(range(split_start[tree + 1] - first)):
            child = left[first + split]
            n_left[split] = n_leaves[child] if child >= 0 else 1
            child = right[first + split]
            n_leaves[split] = n_left[split] + (n_leaves[child] if child >= 0 else 1)
        first_place[0] = 0
        for split in range(split_start[tree + 1] - first):
            masks[first + split] = ~(((<uint64_t>1 << n_left[split]) - 1) << first_place[split])
            for side in range(2):
                child = right[first + split] if side else left[first + split]
                place = first_place[split] + side * n_left[split]
                if child >= 0:
                    first_place[child] = place
                else:
                    places[first + tree + ~child] = place
    return masks.base, places.base
