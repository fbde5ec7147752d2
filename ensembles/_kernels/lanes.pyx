"""Draw and score random cuts for a whole vector of neighbouring features at once.

The features are lanes of a row-major float32 table, rounded up, so that a key is at most a float32
threshold exactly if its value is. Two passes over a node's rows serve every lane of a vector: one
finds the ranges, and one adds up the left sides. A cut depends on its lane and not on the vector,
so the vectors' width does not change a tree.
"""

cimport cython
from libc.math cimport fabsf
from libc.stdint cimport INT32_MAX, uint32_t
from libc.string cimport memset

import numpy as np

from ensembles._kernels.criteria cimport CLASS, PAIR, Pair, add_members, beats, consider
from ensembles._kernels.intrinsics cimport (
    INT_LANES,
    Floats,
    Ints,
    floats_at_most,
    floats_load,
    floats_max,
    floats_min,
    floats_store,
    ints_add_where,
    ints_load,
    ints_repeat,
    ints_store,
    ints_twice,
    longs_add_where,
)

# A range that spans only some dozen float32 values is too coarse for a rounded feature.
cdef float MIN_RELATIVE_RANGE = 2.0**-17
cdef float MIN_RANGE = 1e-30


@cython.final
cdef class Lanes:
    """`floats` is `RankedTable.floats`."""

    def __cinit__(self, floats, Py_ssize_t max_width):
        cdef Arena arena = Arena()
        cdef Py_ssize_t stride = floats.keys.shape[1]
        self.arena, self.stride, self.max_width = arena, stride, max_width
        self.keys = <const float*>arena.hold(floats.keys, np.float32)
        self.lane_of = <const int32_t*>arena.hold(floats.lane_of, np.int32)
        self.is_rounded = <const uint8_t*>arena.hold(floats.is_rounded, np.uint8)
        self.lows = <float*>arena.zeros(3 * stride, sizeof(float))
        self.highs, self.thresholds = self.lows + stride, self.lows + 2 * stride
        self.counts = <int32_t*>arena.zeros(stride, sizeof(int32_t))
        self.weights = <int64_t*>arena.zeros(2 * stride, sizeof(int64_t))
        self.values = self.weights + stride
        self.class_weights = <int32_t*>arena.zeros(stride * max_width, sizeof(int32_t))
        self.members = <int32_t*>arena.zeros(len(floats.keys), sizeof(int32_t))
        self.visits = <uint64_t*>arena.zeros(stride // INT_LANES, sizeof(uint64_t))

    cdef Outcome try_cut(self, Node* node, const int32_t* rows, uint64_t key) noexcept nogil:
        """Try `node.feature`. The caller adds one to `visit` for each node."""
        cdef Py_ssize_t label, lane = self.lane_of[node.feature]
        if lane < 0:
            return DECLINED
        cdef Py_ssize_t vector = lane // INT_LANES, first = vector * INT_LANES
        if self.visits[vector] != self.visit:
            self.visits[vector] = self.visit
            self.draw(node, rows, first, key)
        cdef float low = self.lows[lane], high = self.highs[lane]
        if self.is_rounded[lane] and high - low < fabsf(high) * MIN_RELATIVE_RANGE + MIN_RANGE:
            return DECLINED
        if low == high:
            return CONSTANT

        cdef const int32_t* class_weights = self.class_weights + first * self.max_width
        if not adds_by_vector(node):
            add_one_lane(self, node, rows, lane)
        elif node.form == CLASS:
            node.left[0] = 0
            for label in range(1, node.width):
                node.left[label] = class_weights[label * INT_LANES + lane - first]
                node.left[0] += node.left[label]
        elif beats(self.weights[lane], self.values[lane], node.weight, node.mean, node.bar):
            node.left[0], node.left[1] = self.weights[lane], self.values[lane]
        else:
            return TRIED
        consider(node, node.left, self.counts[lane], BY_LANE, False)
        return TRIED

    cdef void draw(
        self, const Node* node, const int32_t* rows, Py_ssize_t first, uint64_t key
    ) noexcept nogil:
        cdef const float* keys = self.keys + first
        cdef Py_ssize_t i, stride = self.stride
        cdef Floats row, low = floats_load(keys + rows[0] * stride), high = low
        cdef float[INT_LANES] lows, highs, thresholds
        cdef float share, threshold
        for i in range(1, node.n_rows):
            row = floats_load(keys + rows[i] * stride)
            low, high = floats_min(row, low), floats_max(row, high)
        floats_store(lows, low)
        floats_store(highs, high)
        for i in range(INT_LANES):
            share = random_share(key, <uint32_t>first + <uint32_t>i)
            threshold = lows[i] + share * (highs[i] - lows[i])
            thresholds[i] = threshold if threshold < highs[i] else lows[i]
        floats_store(self.lows + first, low)
        floats_store(self.highs + first, high)
        floats_store(self.thresholds + first, floats_load(thresholds))
        if not adds_by_vector(node):
            return
        if node.form == CLASS:
            add_classes(self, node, rows, first, floats_load(thresholds))
        elif max(node.total[0], node.total[1]) <= INT32_MAX:
            add_small_pairs(self, node, rows, first, floats_load(thresholds))
        else:
            add_pairs(self, node, rows, first, floats_load(thresholds))


cdef inline float random_share(uint64_t key, uint32_t lane) noexcept nogil:
    """Uniform on [0, 1), from a 32-bit hash, since vectors cannot multiply 64-bit numbers."""
    cdef uint32_t bits = <uint32_t>key + lane * 0x9E3779B9U
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU ^ <uint32_t>(key >> 32)
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U
    return <float><int32_t>((bits ^ (bits >> 16)) >> 8) * <float>(1.0 / 16777216)


cdef inline bint adds_by_vector(const Node* node) noexcept nogil:
    return node.form == PAIR or (node.form == CLASS and node.total[0] <= INT32_MAX)


cdef void add_one_lane(
    Lanes lanes, Node* node, const int32_t* rows, Py_ssize_t lane
) noexcept nogil:
    """Add the left side straight into `node.left`."""
    cdef int32_t* members = lanes.members
    cdef const float* keys = lanes.keys + lane
    cdef float threshold = lanes.thresholds[lane]
    cdef Py_ssize_t i, count = 0
    for i in range(node.n_rows):
        members[count] = i
        count += keys[rows[i] * lanes.stride] <= threshold
    add_members(node, members, count)
    lanes.counts[lane] = count


cdef inline void add_classes(
    Lanes lanes, const Node* node, const int32_t* rows, Py_ssize_t first, Floats thresholds
) noexcept nogil:
    cdef int32_t* sums = lanes.class_weights + first * lanes.max_width
    cdef const float* keys = lanes.keys + first
    cdef const Pair* pairs = node.pairs
    cdef Py_ssize_t i, stride = lanes.stride
    cdef Ints is_left, counts = ints_repeat(0)
    cdef int32_t* at
    memset(sums, 0, node.width * sizeof(Ints))
    for i in range(node.n_rows):
        is_left = floats_at_most(floats_load(keys + rows[i] * stride), thresholds)
        at = sums + pairs[i].value * INT_LANES
        ints_store(at, ints_add_where(ints_load(at), is_left, pairs[i].weight))
        counts = ints_add_where(counts, is_left, 1)
    ints_store(lanes.counts + first, counts)


cdef inline void add_small_pairs(
    Lanes lanes, const Node* node, const int32_t* rows, Py_ssize_t first, Floats thresholds
) noexcept nogil:
    """For sums that fit 32 bits, as those of two classes with whole weights do."""
    cdef const float* keys = lanes.keys + first
    cdef const Pair* pairs = node.pairs
    cdef Py_ssize_t i, stride = lanes.stride
    cdef Ints is_left, counts = ints_repeat(0), weights = counts, values = counts
    cdef int32_t[2][INT_LANES] sums
    for i in range(node.n_rows):
        is_left = floats_at_most(floats_load(keys + rows[i] * stride), thresholds)
        counts = ints_add_where(counts, is_left, 1)
        weights = ints_add_where(weights, is_left, pairs[i].weight)
        values = ints_add_where(values, is_left, pairs[i].value)
    ints_store(lanes.counts + first, counts)
    ints_store(sums[0], weights)
    ints_store(sums[1], values)
    cdef int64_t* wide_weights = lanes.weights + first
    cdef int64_t* wide_values = lanes.values + first
    for i in range(INT_LANES):
        wide_weights[i] = sums[0][i]
    for i in range(INT_LANES):
        wide_values[i] = sums[1][i]


cdef inline void add_pairs(
    Lanes lanes, const Node* node, const int32_t* rows, Py_ssize_t first, Floats thresholds
) noexcept nogil:
    """A vector holds half as many 64-bit sums, so the even and the odd lanes have one each."""
    cdef const float* keys = lanes.keys + first
    cdef const Pair* pairs = node.pairs
    cdef Py_ssize_t i, parity, stride = lanes.stride
    cdef Ints is_left, mask, counts = ints_repeat(0)
    cdef Ints[2] weights, values
    cdef int64_t[2][INT_LANES] sums
    weights[0] = weights[1] = values[0] = values[1] = counts
    for i in range(node.n_rows):
        is_left = floats_at_most(floats_load(keys + rows[i] * stride), thresholds)
        counts = ints_add_where(counts, is_left, 1)
        for parity in range(2):
            mask = ints_twice(is_left, parity)
            weights[parity] = longs_add_where(weights[parity], mask, pairs[i].weight)
            values[parity] = longs_add_where(values[parity], mask, pairs[i].value)
    ints_store(lanes.counts + first, counts)
    for parity in range(2):
        ints_store(<int32_t*>sums[0], weights[parity])
        ints_store(<int32_t*>sums[1], values[parity])
        for i in range(INT_LANES // 2):
            lanes.weights[first + 2 * i + parity] = sums[0][i]
            lanes.values[first + 2 * i + parity] = sums[1][i]
