"""Check that children read from a file form trees, before any other kernel follows them."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memset

import numpy as np

ctypedef fused Child:
    int8_t
    int16_t
    int32_t
    int64_t


def are_trees(const int64_t[::1] split_start, const Child[::1] left, const Child[::1] right):
    """Whether every node but a root has exactly one parent, which comes before it.

    The children are as in `Trees`, and `split_start` must rise from 0 to their number. A tree of n
    splits has 2n children, so it is enough that they cover all of -n - 1 to n - 1 except 0.
    """
    cdef uint8_t[::1] seen = np.empty(2 * np.diff(split_start).max(initial=0) + 1, np.uint8)
    cdef int64_t tree, first, n_splits, split
    cdef uint64_t one, other, root, last
    cdef bint is_wrong = False
    with nogil:
        for tree in range(split_start.shape[0] - 1):
            first = split_start[tree]
            n_splits = split_start[tree + 1] - first
            if n_splits == 0:
                continue
            root, last = n_splits + 1, 2 * n_splits  # child c is marked at root + c
            memset(&seen[0], 0, last + 1)
            seen[root] = 1
            for split in range(n_splits):
                one, other = <uint64_t>left[first + split], <uint64_t>right[first + split]
                is_wrong |= (one <= <uint64_t>split) | (other <= <uint64_t>split)
                one, other = one + root, other + root
                is_wrong |= (one > last) | (other > last)
                seen[min(one, last)] = seen[min(other, last)] = 1
            is_wrong |= memchr(&seen[0], 0, last + 1) != NULL
    return not is_wrong
