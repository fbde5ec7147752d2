"""Passes over one tree for the views that number its splits and leaves together."""

from libc.stdint cimport int32_t

import numpy as np


def preorder(const int32_t[::1] left, const int32_t[::1] right):
    """The node numbers and the depths of a tree's splits, followed by those of its leaves.

    The children are as in `Trees`.
    """
    cdef Py_ssize_t split, first, second, n_splits = left.shape[0]
    cdef Py_ssize_t[::1] sizes = np.ones(2 * n_splits + 1, np.intp)
    cdef Py_ssize_t[::1] numbers = np.zeros_like(sizes), depths = np.zeros_like(sizes)
    with nogil:
        for split in reversed(range(n_splits)):
            sizes[split] += sizes[place_of(left[split], n_splits)]
            sizes[split] += sizes[place_of(right[split], n_splits)]
        for split in range(n_splits):
            first, second = place_of(left[split], n_splits), place_of(right[split], n_splits)
            numbers[first] = numbers[split] + 1
            numbers[second] = numbers[first] + sizes[first]
            depths[first] = depths[second] = depths[split] + 1
    return numbers.base, depths.base


def add_upwards(const Py_ssize_t[::1] left, const Py_ssize_t[::1] right, double[:, ::1] totals):
    """Add to each node's row those of all nodes below it. A leaf's children are -1."""
    cdef Py_ssize_t node, k
    with nogil:
        for node in reversed(range(left.shape[0])):
            if left[node] >= 0:
                for k in range(totals.shape[1]):
                    totals[node, k] += totals[left[node], k] + totals[right[node], k]


cdef inline Py_ssize_t place_of(int32_t child, Py_ssize_t n_splits) noexcept nogil:
    return child if child >= 0 else n_splits + ~child
