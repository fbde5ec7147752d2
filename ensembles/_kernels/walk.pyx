"""Find leaves by walking down trees: for a few rows, and for models that replay does not fit.

Many walks advance in turn, a step each, so that their cache misses overlap: all trees for one row,
or a block of rows for one tree. A row becomes unsigned keys, so that a step has no branch. Its
first key is zero, which keeps a walk on its leaf. Then each feature has two, for the splits that
send missing values right and left:

- a number's key orders as the number does, with NaN last; adding one wraps NaN round to first;
- a level's key is one bit of a mask, or the level itself where the feature has too many for that.
"""

from libc.stdint cimport uint8_t

import numpy as np

from ensembles._kernels.arithmetic cimport bits_of
from ensembles._kernels.intrinsics cimport keep_scalar, rarely

cdef int MAX_MASK_LEVELS = 63  # the lowest bit stands for missing
cdef int STEPS_AT_ONCE = 3  # between two looks for walks that have ended; a look costs a step


cdef class Walker:
    def __cinit__(self, trees, is_categorical, n_levels):
        cdef Arena arena = Arena()
        cdef int64_t n_nodes = 2 * len(trees.feature) + len(trees)
        if n_nodes >= 2**32:
            raise ValueError("a model may have at most 2**32 - 1 nodes")
        kinds = np.where(is_categorical, 1 + (n_levels > MAX_MASK_LEVELS), 0)
        used = np.flatnonzero(np.bincount(trees.feature, minlength=len(kinds)))
        used = used[np.argsort(kinds[used], kind="stable")]
        self.arena, self.n_trees = arena, len(trees)
        self.n_used, self.n_keys = len(used), 1 + 2 * len(used)
        self.features = <const int*>arena.hold(used, np.intc)
        self.first_mask, self.first_list = 1 + 2 * np.searchsorted(kinds[used], [1, 2])
        self.set_start = <const int64_t*>arena.hold(trees.set_start, np.int64)
        self.set_levels = <const int32_t*>arena.hold(trees.set_levels, np.int32)
        roots = 2 * trees.split_start[:len(trees)] + np.arange(len(trees))
        self.roots = <const uint32_t*>arena.hold(roots, np.uint32)
        self.nodes = <Node*>arena.zeros(n_nodes, sizeof(Node))
        places = np.zeros(len(kinds), np.uint32)
        places[used] = 1 + 2 * np.arange(len(used))
        fill_nodes(self, trees, places[trees.feature] + trees.missing_left)

    cdef void encode(
        self, int used, const double* values, int count, uint64_t* keys
    ) noexcept nogil:
        """Write one feature's keys for `count` rows; a row has `n_keys`, zero to begin with."""
        cdef uint32_t place = 2 * used + 1
        cdef Py_ssize_t i
        for i in range(count):
            if place < self.first_mask:
                keys[place], keys[place + 1] = key_of(values[i]), key_of(values[i]) + 1
            elif place < self.first_list:
                keys[place] = keys[place + 1] = 1ULL << <int>values[i] + 1
            else:
                keys[place] = keys[place + 1] = <int64_t>values[i]
            keys += self.n_keys

    cdef void descend(
        self, uint32_t* cursors, int count, const uint64_t* keys, Py_ssize_t key_stride
    ) noexcept nogil:
        """Replace each cursor, a node, by its leaf's number; cursor i reads the keys of row i."""
        cdef uint8_t[MAX_LANES] lanes, is_walking
        cdef uint32_t[MAX_LANES] places, stepped
        cdef const Node* nodes = self.nodes
        cdef const uint32_t* walking = cursors
        cdef Py_ssize_t i, n_kept, n_walking = count
        for i in range(count):
            lanes[i] = i
        while n_walking > 0:
            for _ in range(STEPS_AT_ONCE):
                if self.first_mask < <uint32_t>self.n_keys:
                    step(self, walking, lanes, n_walking, keys, key_stride, True, stepped)
                elif key_stride == 0:
                    step(self, walking, lanes, n_walking, keys, 0, False, stepped)
                else:
                    step(self, walking, lanes, n_walking, keys, key_stride, False, stepped)
                walking = stepped
            # Apart from the loop below, whose stores would make these loads wait for each other.
            for i in range(n_walking):
                keep_scalar()
                cursors[lanes[i]] = nodes[stepped[i]].test
                is_walking[i] = nodes[stepped[i]].place != 0
            n_kept = 0
            for i in range(n_walking):
                places[n_kept], lanes[n_kept] = stepped[i], lanes[i]
                n_kept += is_walking[i]
            walking, n_walking = places, n_kept

    cdef bint is_listed(self, uint64_t set_number, int64_t level) noexcept nogil:
        cdef const int64_t* start = self.set_start + set_number
        return holds(self.set_levels + start[0], start[1] - start[0], level)


cdef inline void step(
    Walker walker,
    const uint32_t* cursors,
    const uint8_t* lanes,
    Py_ssize_t count,
    const uint64_t* keys,
    Py_ssize_t key_stride,
    bint has_sets,
    uint32_t* out,
) noexcept nogil:
    cdef const Node* nodes = walker.nodes
    cdef const Node* node
    cdef uint32_t first_mask = walker.first_mask, first_list = walker.first_list, goes_right
    cdef uint64_t key
    cdef Py_ssize_t i
    for i in range(count):
        keep_scalar()
        node = &nodes[cursors[i]]
        key = keys[lanes[i] * key_stride + node.place]
        goes_right = key > node.test
        if has_sets:
            goes_right ^= (goes_right ^ (key & node.test != 0)) & (node.place >= first_mask)
            if rarely(node.place >= first_list):
                goes_right = walker.is_listed(node.test, key) ^ node.place & 1
        out[i] = node.left + goes_right


cdef inline uint64_t key_of(double value) noexcept nogil:
    cdef uint64_t bits = bits_of(value + 0.0)  # -0.0 becomes 0.0
    return bits ^ (-(bits >> 63) | 1ULL << 63) | -<uint64_t>(value != value)


cdef fill_nodes(Walker walker, trees, const uint32_t[::1] places):
    """A tree's root comes first, then the two children of each split."""
    cdef const int64_t[::1] split_start = trees.split_start
    cdef const double[::1] threshold = trees.threshold
    cdef const int32_t[::1] left = trees.left, right = trees.right
    cdef int64_t tree, first, index, child, split, root
    for tree in range(walker.n_trees):
        first, root = split_start[tree], walker.roots[tree]
        for index in range(2 * (split_start[tree + 1] - first) + 1):
            if index == 0:
                child = 0 if split_start[tree + 1] > first else ~0
            else:
                split = first + (index - 1) // 2
                child = left[split] if index % 2 else right[split]
            if child < 0:
                walker.nodes[root + index] = Node(first + tree + ~child, root + index, 0)
            else:
                split = first + child
                walker.nodes[root + index] = Node(
                    test_of(walker, places[split], threshold[split]),
                    root + 1 + 2 * child,
                    places[split],
                )


cdef uint64_t test_of(Walker walker, uint32_t place, double threshold) noexcept:
    cdef bint missing_left = place % 2 == 0
    cdef uint64_t mask = 0
    cdef int64_t entry
    if place < walker.first_mask:
        return key_of(threshold) + missing_left
    if place >= walker.first_list:
        return <uint64_t>threshold
    cdef const int64_t* bounds = walker.set_start + <size_t>threshold
    for entry in range(bounds[0], bounds[1]):
        mask |= 2ULL << walker.set_levels[entry]
    return mask if missing_left else ~mask
