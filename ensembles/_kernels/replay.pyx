"""Predict a block of rows by replaying each tree's splits on all of them at once.

The block is encoded as planes of bytes (`ensembles.model.planes`). Each row's place in the tree is
a byte too, its slot: split number n moves the rows that go right from their slot to slot n + 1.
A vector instruction serves 16 or 32 rows, with no gather and no branch. The cost grows with the
number of leaves, which may be at most 256.
"""

from libc.string cimport memcpy, memset

import numpy as np

from ensembles._kernels.columns cimport first_entry_from, read_run
from ensembles._kernels.intrinsics cimport (
    BYTE_LANES,
    Bytes,
    bytes_and,
    bytes_equal,
    bytes_greater,
    bytes_load,
    bytes_repeat,
    bytes_store,
    bytes_xor,
)
from ensembles._kernels.locate cimport locate, locate_one, make_locator

cdef enum:
    N_VECTORS = 8  # of slots, held in registers through a tree
    TREES_AT_ONCE = 4  # whose values are added to a score while it is in a register

cdef uint32_t FOUR_TIMES = 0x01010101


cdef class Replayer:
    def __cinit__(self, trees, planes):
        cdef Arena arena = Arena()
        cdef Encoder* encoder
        self.arena, self.n_trees, self.n_planes = arena, len(trees), planes.n_planes
        self.n_encoders = len(planes.encoders)
        self.encoders = encoder = <Encoder*>arena.zeros(self.n_encoders, sizeof(Encoder))
        for source in planes.encoders:
            encoder.feature, encoder.first_plane = source.feature, source.first_plane
            if source.entries is None:
                encoder.locator = make_locator(arena, source.table)
            else:
                encoder.n_planes, encoder.n_entries = source.table.shape
                encoder.entries = <const int32_t*>arena.hold(source.entries, np.int32) + 1
                encoder.tables = <const uint8_t*>arena.hold(source.table, np.uint8)
            encoder += 1
        self.split_start = <const int64_t*>arena.hold(trees.split_start, np.int64)
        self.moves = <Move*>arena.zeros(len(trees.feature), sizeof(Move))
        self.n_values = trees.value.shape[1]
        self.values = <double*>arena.zeros(trees.value.size, sizeof(double))
        fill_moves(self, trees, planes.tests)

    cdef void encode(
        self, const Column* columns, int64_t start, int count, uint8_t* planes
    ) noexcept nogil:
        cdef double[BLOCK_ROWS] values
        cdef const Encoder* encoder
        cdef uint8_t* plane
        cdef Py_ssize_t index, i
        for index in range(self.n_encoders):
            encoder = &self.encoders[index]
            plane = planes + encoder.first_plane * BLOCK_ROWS
            if columns[encoder.feature].entry_rows != NULL:
                encode_entries(&encoder.locator, &columns[encoder.feature], start, count, plane)
                continue
            read_run(&columns[encoder.feature], start, count, values)
            if encoder.entries != NULL:
                encode_levels(encoder, values, count, plane)
                continue
            locate(&encoder.locator, values, count, 255, plane)
            for i in range(BLOCK_ROWS):
                plane[i] ^= 128  # vectors compare signed bytes
                plane[BLOCK_ROWS + i] = plane[i] + 1  # NaN wraps round from last to first

    cdef void add_trees(
        self, int first, int step, const uint8_t* planes, int count, double* scores
    ) noexcept nogil:
        """Add the values of every `step`-th tree from `first` on, in order."""
        cdef uint8_t[TREES_AT_ONCE][BLOCK_ROWS] slots
        cdef (const double*)[TREES_AT_ONCE] values
        cdef Py_ssize_t i, k, tree = first, n_together
        cdef const int64_t* starts = self.split_start
        cdef double score
        while tree < self.n_trees:
            n_together = TREES_AT_ONCE if tree + (TREES_AT_ONCE - 1) * step < self.n_trees else 1
            for k in range(n_together):
                replay(self.moves + starts[tree], self.moves + starts[tree + 1], planes, count,
                       slots[k])
                values[k] = self.values + starts[tree] + tree
                tree += step
            if n_together == 1:
                for i in range(count):
                    scores[i] += values[0][slots[0][i]]
                continue
            for i in range(count):
                score = scores[i]
                for k in range(TREES_AT_ONCE):
                    score += values[k][slots[k][i]]
                scores[i] = score

    cdef void add_vectors(self, const uint8_t* planes, int count, double* scores) noexcept nogil:
        """Add all trees' vectors, in order, to scores that are shaped (count, n_values)."""
        cdef uint8_t[TREES_AT_ONCE][BLOCK_ROWS] slots
        cdef (const double*)[TREES_AT_ONCE] values, leaves
        cdef Py_ssize_t i, k, place, n_together, tree = 0, size = self.n_values
        cdef const int64_t* starts = self.split_start
        cdef double score
        while tree < self.n_trees:
            n_together = TREES_AT_ONCE if tree + TREES_AT_ONCE <= self.n_trees else 1
            for k in range(n_together):
                replay(self.moves + starts[tree], self.moves + starts[tree + 1], planes, count,
                       slots[k])
                values[k] = self.values + (starts[tree] + tree) * size
                tree += 1
            for i in range(count):
                if n_together == 1:
                    add_vector(values[0] + slots[0][i] * size, size, scores + i * size)
                    continue
                for k in range(TREES_AT_ONCE):
                    leaves[k] = values[k] + slots[k][i] * size
                for place in range(size):
                    score = scores[i * size + place]
                    for k in range(TREES_AT_ONCE):
                        score += leaves[k][place]
                    scores[i * size + place] = score


cdef void replay(
    const Move* first, const Move* end, const uint8_t* planes, int count, uint8_t* out
) noexcept nogil:
    cdef Bytes[N_VECTORS] slots
    cdef Bytes mask, threshold, slot, flip, goes_right
    cdef const Move* move
    cdef const uint8_t* plane
    cdef Py_ssize_t k, start = 0
    while start < count:
        for k in range(N_VECTORS):
            slots[k] = bytes_repeat(0)
        move = first
        while move < end:
            plane = planes + move.plane_offset + start
            mask, threshold = bytes_repeat(move.mask), bytes_repeat(move.threshold)
            slot, flip = bytes_repeat(move.slot), bytes_repeat(move.flip)
            for k in range(N_VECTORS):
                goes_right = bytes_greater(
                    bytes_and(bytes_load(plane + k * BYTE_LANES), mask), threshold
                )
                goes_right = bytes_and(goes_right, bytes_equal(slots[k], slot))
                slots[k] = bytes_xor(slots[k], bytes_and(goes_right, flip))
            move += 1
        for k in range(N_VECTORS):
            bytes_store(out + start + k * BYTE_LANES, slots[k])
        start += N_VECTORS * BYTE_LANES


cdef void encode_entries(
    const Locator* locator, const Column* column, int64_t start, int count, uint8_t* plane
) noexcept nogil:
    cdef int64_t place, entry = first_entry_from(column, start)
    cdef uint8_t rank = locate_one(locator, 0) ^ 128
    cdef double value
    memset(plane, rank, BLOCK_ROWS)
    memset(plane + BLOCK_ROWS, rank + 1, BLOCK_ROWS)
    while entry < column.n_entries and column.entry_rows[entry] < start + count:
        value, place = (<const double*>column.data)[entry], column.entry_rows[entry] - start
        rank = (locate_one(locator, value) if value == value else 255) ^ 128
        plane[place], plane[BLOCK_ROWS + place] = rank, rank + 1
        entry += 1


cdef void encode_levels(
    const Encoder* encoder, const double* codes, int count, uint8_t* plane
) noexcept nogil:
    cdef int32_t[BLOCK_ROWS] entries
    cdef const uint8_t* table = encoder.tables
    cdef Py_ssize_t i
    for i in range(count):
        entries[i] = encoder.entries[<int>codes[i]]
    for _ in range(encoder.n_planes):
        for i in range(count):
            plane[i] = table[entries[i]]
        plane += BLOCK_ROWS
        table += encoder.n_entries


cdef fill_moves(Replayer replayer, trees, const int32_t[:, ::1] tests):
    cdef const int32_t[::1] left = trees.left, right = trees.right
    cdef const double[:, ::1] value = trees.value
    cdef uint8_t[256] slot_of_split
    cdef int64_t tree, first, split, side, child
    cdef Py_ssize_t size = replayer.n_values
    cdef double* values
    cdef uint8_t slot
    for tree in range(replayer.n_trees):
        first = replayer.split_start[tree]
        slot_of_split[0] = 0
        values = replayer.values + (first + tree) * size
        memcpy(values, &value[first + tree, 0], 8 * size)  # for a tree with no split
        for split in range(replayer.split_start[tree + 1] - first):
            slot = slot_of_split[split]
            replayer.moves[first + split] = Move(
                tests[first + split, 0] * BLOCK_ROWS,
                <uint8_t>tests[first + split, 1] * FOUR_TIMES,
                <uint8_t>tests[first + split, 2] * FOUR_TIMES,
                slot * FOUR_TIMES,
                (slot ^ (split + 1)) * FOUR_TIMES,
            )
            for side in range(2):
                child = right[first + split] if side else left[first + split]
                slot = split + 1 if side else slot
                if child >= 0:
                    slot_of_split[child] = slot
                else:
                    memcpy(values + slot * size, &value[first + tree + ~child, 0], 8 * size)
