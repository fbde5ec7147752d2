"""Sets of levels as hash tables in which a look-up reads one bucket, without a branch.

Each set has as many buckets as it takes for none to overflow. Most have one.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t

import numpy as np


@cython.final
cdef class Buckets:
    """Holds those of the sets of `trees` that `is_wanted` marks."""

    def __cinit__(self, trees, const uint8_t[::1] is_wanted):
        cdef Arena arena = Arena()
        cdef const int64_t* starts = <const int64_t*>arena.hold(trees.set_start, np.int64)
        cdef const int32_t* levels = <const int32_t*>arena.hold(trees.set_levels, np.int32)
        cdef uint64_t size_bits, n_buckets = 0
        cdef Py_ssize_t number, entry
        cdef uint32_t key
        cdef uint32_t* place
        self.arena = Arena()
        self.handles = <uint64_t*>self.arena.zeros(is_wanted.shape[0], sizeof(uint64_t))
        for number in range(is_wanted.shape[0]):
            if is_wanted[number]:
                size_bits = bits_for(levels + starts[number], starts[number + 1] - starts[number])
                self.handles[number] = self.highest_handle = n_buckets << SIZE_BITS | size_bits
                n_buckets += 1ULL << size_bits
        self.keys = <uint32_t*>self.arena.zeros(n_buckets * BUCKET, sizeof(uint32_t))
        for number in range(is_wanted.shape[0]):
            for entry in range(starts[number], starts[number + is_wanted[number]]):
                key = code_key(levels[entry])
                place = self.keys + BUCKET * bucket_of(self.handles[number], key)
                while place[0]:
                    place += 1
                place[0] = key


cdef int bits_for(const int32_t* levels, Py_ssize_t n_levels) except -1:
    """The levels are distinct, and so are their hashes, so some size will do."""
    cdef int size_bits = 0
    cdef int32_t[::1] counts
    cdef int32_t* count
    cdef int32_t fullest = n_levels
    cdef Py_ssize_t i
    while fullest > BUCKET:
        size_bits += 1
        if n_levels <= BUCKET << size_bits:
            counts, fullest = np.zeros(1 << size_bits, np.int32), 0
            for i in range(n_levels):
                count = &counts[bucket_of(size_bits, code_key(levels[i]))]
                count[0] += 1
                fullest = max(fullest, count[0])
    return size_bits
