"""Find leaves by walking down trees: for a few rows, and for models that replay does not fit.

Many walks advance in turn, a step each, so that their cache misses overlap: all trees for one row,
or a block of rows for one tree. Values become unsigned keys, so that a step has no branch:

- a number's key orders as the number does, with NaN last; adding one wraps NaN round to first;
- a level's key is one bit of a mask, or the level itself where the feature has too many for that.
"""

from libc.stdint cimport uint8_t

import numpy as np

from ensembles._kernels.intrinsics cimport rarely

cdef enum:
    MISSING_RIGHT = 0  # the first two kinds are also what a step adds to the key
    MISSING_LEFT = 1
    MASK = 2
    LISTED_LEFT = 3
    LISTED_RIGHT = 4
    MAX_MASK_LEVELS = 63  # the lowest bit stands for missing


cdef class Walker:
    def __cinit__(self, trees, is_categorical, n_levels):
        cdef Arena arena = Arena()
        if len(trees.value) >= 2**31:
            raise ValueError("a model may have at most 2**31 - 1 leaves")
        used = np.flatnonzero(np.bincount(trees.feature, minlength=len(n_levels)))
        self.arena, self.n_trees, self.n_used = arena, len(trees), len(used)
        self.has_sets = is_categorical[used].any()
        self.features = <const int*>arena.hold(used, np.intc)
        n_levels = np.where(is_categorical, n_levels, -1)
        self.n_levels = <const int*>arena.hold(n_levels[used], np.intc)
        self.set_start = <const int64_t*>arena.hold(trees.set_start, np.int64)
        self.set_levels = <const int32_t*>arena.hold(trees.set_levels, np.int32)
        first = trees.split_start[:len(trees)]
        roots = np.where(np.diff(trees.split_start), first, ~(first + np.arange(len(trees))))
        self.roots = <const int32_t*>arena.hold(roots, np.int32)
        self.nodes = <Node*>arena.zeros(len(trees.feature), sizeof(Node))
        fill_nodes(self, trees, np.searchsorted(used, trees.feature))

    cdef void encode(
        self, int place, const double* values, int count, uint64_t* keys
    ) noexcept nogil:
        """Write one used feature's keys for `count` rows; a row has `n_used` keys."""
        cdef Py_ssize_t i, stride = self.n_used
        cdef int n_levels = self.n_levels[place]
        for i in range(count):
            if n_levels < 0:
                keys[i * stride + place] = key_of(values[i])
            elif n_levels <= MAX_MASK_LEVELS:
                keys[i * stride + place] = 1ULL << <int>values[i] + 1
            else:
                keys[i * stride + place] = <int64_t>values[i]

    cdef void descend(
        self, int32_t* cursors, int count, const uint64_t* keys, Py_ssize_t key_stride
    ) noexcept nogil:
        """Move each cursor from its node down to a leaf; cursor i reads the keys of row i."""
        cdef uint8_t[MAX_LANES] walking
        cdef Py_ssize_t lane, n_walking = 0
        for lane in range(count):
            walking[n_walking] = lane
            n_walking += cursors[lane] >= 0
        while n_walking > 0:
            if self.has_sets:
                n_walking = step(self, cursors, walking, n_walking, keys, key_stride, True)
            elif key_stride == 0:
                n_walking = step(self, cursors, walking, n_walking, keys, 0, False)
            else:
                n_walking = step(self, cursors, walking, n_walking, keys, key_stride, False)

    cdef bint is_listed(self, uint64_t set_number, int64_t level) noexcept nogil:
        cdef const int32_t* levels = self.set_levels + self.set_start[set_number]
        cdef int64_t size = self.set_start[set_number + 1] - self.set_start[set_number]
        while size > 1:
            levels += size // 2 * (levels[size // 2] <= level)
            size -= size // 2
        return size == 1 and levels[0] == level


cdef inline Py_ssize_t step(
    Walker walker,
    int32_t* cursors,
    uint8_t* walking,
    Py_ssize_t n_walking,
    const uint64_t* keys,
    Py_ssize_t key_stride,
    bint has_sets,
) noexcept nogil:
    """Advance the lanes in `walking`, and keep there those that have not reached a leaf."""
    cdef const Node* nodes = walker.nodes
    cdef const Node* node
    cdef Py_ssize_t i, lane, n_kept = 0
    cdef uint64_t key, goes_right, is_mask
    cdef int32_t child
    for i in range(n_walking):
        lane = walking[i]
        node = &nodes[cursors[lane]]
        key = keys[lane * key_stride + node.place]
        goes_right = key + node.kind > node.test
        if has_sets:
            is_mask = node.kind == MASK
            goes_right ^= (goes_right ^ (key & node.test != 0)) & is_mask
            if rarely(node.kind > MASK):
                goes_right = walker.is_listed(node.test, key) == (node.kind == LISTED_RIGHT)
        cursors[lane] = child = node.children[goes_right]
        walking[n_kept] = lane
        n_kept += child >= 0
    return n_kept


cdef fill_nodes(Walker walker, trees, const Py_ssize_t[::1] places):
    cdef const int64_t[::1] split_start = trees.split_start
    cdef const double[::1] threshold = trees.threshold
    cdef const uint8_t[::1] missing_left = trees.missing_left.view(np.uint8)
    cdef const int32_t[::1] left = trees.left, right = trees.right
    cdef int64_t tree, split, first, entry
    cdef Node* node
    for tree in range(walker.n_trees):
        first = split_start[tree]
        for split in range(first, split_start[tree + 1]):
            node = &walker.nodes[split]
            node.place = places[split]
            node.children[0] = left[split] + (first if left[split] >= 0 else -first - tree)
            node.children[1] = right[split] + (first if right[split] >= 0 else -first - tree)
            if walker.n_levels[node.place] < 0:
                node.kind = MISSING_LEFT if missing_left[split] else MISSING_RIGHT
                node.test = key_of(threshold[split]) + node.kind
            elif walker.n_levels[node.place] > MAX_MASK_LEVELS:
                node.kind = LISTED_RIGHT if missing_left[split] else LISTED_LEFT
                node.test = <uint64_t>threshold[split]
            else:
                node.kind = MASK
                for entry in range(
                    walker.set_start[<int64_t>threshold[split]],
                    walker.set_start[<int64_t>threshold[split] + 1],
                ):
                    node.test |= 2ULL << walker.set_levels[entry]
                node.test = node.test if missing_left[split] else ~node.test
