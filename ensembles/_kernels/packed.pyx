"""Deep trees packed for walking, at eight bytes a node.

A node is a test and a link; the link holds the place of the row's key and the slot of the first
child, which the second follows. Split s has its children in slots 2s + 2 and 2s + 3, and the root
is in slot 1. A leaf links to itself and its test is its label, so walks need no branch: they take
a few steps at a time, side by side, and those that have arrived then drop out.

A number's key is the first 32 bits of its order. Only where that ties with a threshold's is the
exact value read. A level's key is one of 32 bits, and a set's test has the bits of its levels; for
a feature with more levels than that, the key is the code and the test leads to a hash table.
"""

cimport cython
from libc.stdint cimport uint8_t

import numpy as np

from ensembles._kernels.buckets cimport has_key
from ensembles._kernels.columns cimport read_run
from ensembles._kernels.intrinsics cimport rarely

# Trees whose slots and places do not fit 32 bits together take twice the room.
ctypedef fused Word:
    uint32_t
    uint64_t

cdef enum:
    MAX_MASK_LEVELS = 32
    ABREAST = 8  # walks that hide one another's cache misses; 4 and 16 are slower
    STEPS = 6  # between looks at who has arrived; more waste steps at leaves, fewer time on looks


cdef struct Walker:
    # What every step needs, copied to where the compiler can see that it does not change.
    void* trees
    const Block* block
    const uint32_t* set_keys
    uint64_t place_mask, first_set_place, first_large_set_place
    int place_bits


@cython.final
cdef class PackedTrees:
    """`labels` has a number below 2^32 - 1 for each leaf."""

    def __cinit__(self, trees, labels, is_categorical, n_levels, bint force_wide=False):
        cdef Arena arena = Arena()
        cdef Py_ssize_t tree
        is_used = np.zeros(len(n_levels), bool)
        is_used[trees.feature] = True
        used = np.flatnonzero(is_used)
        kinds = is_categorical[used] * (1 + (n_levels[used] > MAX_MASK_LEVELS))
        features = np.concatenate([[0], used[np.argsort(kinds, kind="stable")]])
        cdef int32_t[::1] places = np.zeros(len(n_levels), np.int32)
        places.base[features[1:]] = np.arange(1, len(features))
        self.arena, self.n_trees, self.n_places = arena, len(trees), len(features)
        self.first_set_place = 1 + np.count_nonzero(kinds < 1)
        self.first_large_set_place = 1 + np.count_nonzero(kinds < 2)
        self.features = <const int32_t*>arena.hold(features, np.int32)
        self.split_start = <const int64_t*>arena.hold(trees.split_start, np.int64)
        self.thresholds = <const double*>arena.hold(trees.threshold, np.float64)
        self.set_start = <const int64_t*>arena.hold(trees.set_start, np.int64)
        self.set_levels = <const int32_t*>arena.hold(trees.set_levels, np.int32)
        set_features = trees.feature[is_categorical[trees.feature]]
        self.large_sets = Buckets(trees, (n_levels[set_features] > MAX_MASK_LEVELS).view(np.uint8))

        self.place_bits = len(used).bit_length() + 1
        self.missing_first = 1 << self.place_bits - 1
        last_slot = 2 * int(np.diff(trees.split_start).max()) + 1
        self.is_wide = force_wide or last_slot.bit_length() + self.place_bits > 32
        self.is_wide |= self.large_sets.highest_handle >> 32 != 0
        self.nodes = arena.zeros(2 * len(labels), 16 if self.is_wide else 8)
        for tree in range(self.n_trees):
            if self.is_wide:
                pack_tree(self, <uint64_t*>self.nodes, tree, trees, labels, &places[0])
            else:
                pack_tree(self, <uint32_t*>self.nodes, tree, trees, labels, &places[0])

    cdef void walk_rows(self, Py_ssize_t tree, const Block* block, Walks* walks) noexcept nogil:
        """Walk the rows of the block that `walks` numbers down one tree."""
        if self.is_wide:
            walk(self, <const uint64_t*>self.nodes, tree, block, walks, False, True)
        elif self.first_set_place < self.n_places:
            walk(self, <const uint32_t*>self.nodes, tree, block, walks, False, True)
        else:
            walk(self, <const uint32_t*>self.nodes, tree, block, walks, False, False)

    cdef void walk_trees(self, Py_ssize_t first, const Block* block, Walks* walks) noexcept nogil:
        """Walk the block's first row down the trees that `walks` numbers, counting from `first`."""
        if self.is_wide:
            walk(self, <const uint64_t*>self.nodes, first, block, walks, True, True)
        elif self.first_set_place < self.n_places:
            walk(self, <const uint32_t*>self.nodes, first, block, walks, True, True)
        else:
            walk(self, <const uint32_t*>self.nodes, first, block, walks, True, False)


cdef pack_tree(
    PackedTrees packed, Word* nodes, Py_ssize_t tree, trees, all_labels, const int32_t* places
):
    first, last = packed.split_start[tree], packed.split_start[tree + 1]
    cdef const int32_t[::1] feature = trees.feature[first:last].astype(np.int32)
    cdef const int32_t[::1] left = trees.left[first:last].astype(np.int32)
    cdef const int32_t[::1] right = trees.right[first:last].astype(np.int32)
    cdef const uint8_t[::1] missing_left = trees.missing_left[first:last].view(np.uint8)
    cdef const uint32_t[::1] labels = all_labels[first + tree:last + tree + 1].astype(np.uint32)
    cdef const double* thresholds = packed.thresholds + packed.split_start[tree]
    cdef uint32_t[::1] slots = np.ones(feature.shape[0] + 1, np.uint32)
    cdef Py_ssize_t split, side, child, slot, entry, number
    cdef Word test, place
    cdef bint is_swapped
    nodes += 4 * (packed.split_start[tree] + tree)
    nodes[0] = tree
    nodes[2], nodes[3] = labels[0] + 1, 1 << packed.place_bits
    for split in range(feature.shape[0]):
        place, test, is_swapped = places[feature[split]], 0, False
        if <Py_ssize_t>place < packed.first_set_place:
            test = short_key(thresholds[split]) | 1
            place += packed.missing_first * missing_left[split]
        else:
            # The second child is the one for the levels in the set.
            number, is_swapped = <Py_ssize_t>thresholds[split], not missing_left[split]
            if <Py_ssize_t>place >= packed.first_large_set_place:
                test = packed.large_sets.handles[number]
            else:
                for entry in range(packed.set_start[number], packed.set_start[number + 1]):
                    test |= level_key(packed.set_levels[entry])
        slot = slots[split]
        nodes[2 * slot] = test
        nodes[2 * slot + 1] = <Word>(2 * split + 2) << packed.place_bits | place
        for side in range(2):
            child, slot = right[split] if side != is_swapped else left[split], 2 * split + 2 + side
            if child >= 0:
                slots[child] = slot
            else:
                nodes[2 * slot] = labels[~child] + 1  # above the key at place 0
                nodes[2 * slot + 1] = <Word>slot << packed.place_bits


cdef inline void walk(
    PackedTrees packed, const Word* all_nodes, Py_ssize_t first, const Block* block, Walks* walks,
    bint by_tree, bint has_sets,
) noexcept nogil:
    cdef Walker walker = Walker(
        <void*>packed, block, packed.large_sets.keys,
        (packed.missing_first << block.has_missing) - 1,
        packed.first_set_place, packed.first_large_set_place, packed.place_bits,
    )
    cdef const Word* tree_nodes = all_nodes + 4 * (packed.split_start[first] + first)
    cdef const Word* nodes[ABREAST]
    cdef const uint32_t* keys[ABREAST]
    cdef uint64_t[ABREAST] slots
    cdef Py_ssize_t i, _step, lane, group, number, tree, n_kept, count = walks.count
    cdef const Word* node
    for i in range(count):
        walks.slots[i] = 1
    while count:
        for lane in range(ABREAST - 1):  # the last group is filled up with repeats
            walks.slots[count + lane] = walks.slots[0]
            walks.numbers[count + lane] = walks.numbers[0]
        for group in range((count + ABREAST - 1) // ABREAST):
            for lane in range(ABREAST):
                slots[lane] = walks.slots[group * ABREAST + lane]
                number = walks.numbers[group * ABREAST + lane]
                nodes[lane], keys[lane] = tree_nodes, block.keys + number * block.width
                if by_tree:
                    tree = first + number
                    nodes[lane] = all_nodes + 4 * (packed.split_start[tree] + tree)
                    keys[lane] = block.keys
            for _step in range(STEPS):
                for lane in range(ABREAST):
                    slots[lane] = step(&walker, nodes[lane], slots[lane], keys[lane], has_sets)
            for lane in range(ABREAST):
                walks.slots[group * ABREAST + lane] = slots[lane]
        n_kept = 0
        for i in range(count):
            number, slots[0] = walks.numbers[i], walks.slots[i]
            node = tree_nodes + 2 * slots[0]
            if by_tree:
                node = all_nodes + 4 * (packed.split_start[first + number] + first + number)
                node += 2 * slots[0]
            walks.labels[number] = node[0] - 1
            walks.numbers[n_kept], walks.slots[n_kept] = number, slots[0]
            n_kept += node[1] & walker.place_mask != 0
        count = n_kept


cdef inline uint64_t step(
    const Walker* walker, const Word* nodes, uint64_t slot, const uint32_t* keys, bint has_sets
) noexcept nogil:
    cdef uint64_t link = nodes[2 * slot + 1], place = link & walker.place_mask
    cdef uint32_t test = nodes[2 * slot], key = keys[place]
    cdef uint64_t is_second = key > test, is_set, is_unsure = key == test
    if has_sets:
        place &= (1ULL << walker.place_bits - 1) - 1
        if place >= walker.first_large_set_place:
            return (link >> walker.place_bits) + has_key(walker.set_keys, nodes[2 * slot], key)
        is_set = place >= walker.first_set_place
        is_second ^= (is_second ^ (key & test != 0)) & is_set
        is_unsure &= ~is_set
    if rarely(is_unsure):
        return (link >> walker.place_bits) + decide(walker.trees, walker.block, nodes, link, keys)
    return (link >> walker.place_bits) + is_second


cdef bint decide(
    void* trees, const Block* block, const void* nodes, uint64_t link, const uint32_t* keys
) noexcept nogil:
    """Whether the row goes to the second child, by its exact value, which is not missing."""
    cdef Py_ssize_t place = link & ((<PackedTrees>trees).missing_first - 1)
    cdef int64_t row = block.first_row + (keys - block.keys) // block.width
    cdef double value
    read_run(block.columns + place, row, 1, &value)
    return value > threshold_of(<PackedTrees>trees, nodes, link)


cdef inline double threshold_of(
    PackedTrees packed, const void* nodes, uint64_t link
) noexcept nogil:
    """A tree's unused slot 0 holds its number."""
    cdef Py_ssize_t tree = (<uint64_t*>nodes)[0] if packed.is_wide else (<uint32_t*>nodes)[0]
    return packed.thresholds[packed.split_start[tree] + (link >> packed.place_bits) // 2 - 1]
