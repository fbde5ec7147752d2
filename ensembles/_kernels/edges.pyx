"""Choose the edges of a numeric feature's bins from a sorted sample.

With few distinct values, each has a bin. Otherwise a value that alone outweighs an average bin
gets a bin to itself, and the other edges go to the quantiles of what remains. An edge lies midway
between two neighbouring values, and a value on an edge belongs to the bin below it.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport int64_t, uint8_t

import numpy as np

from ensembles._kernels.arithmetic cimport clamp


def choose_edges(double[::1] values, int64_t[::1] weights, int max_bins):
    """`values` ascend and hold no NaN; `weights` are positive. Both are overwritten."""
    if values.shape[0] == 0:
        return np.empty(0)
    cdef uint8_t[::1] cut_after = np.zeros(values.shape[0], np.uint8)
    cdef double[::1] edges = np.empty(max_bins)
    cdef Py_ssize_t i, n_distinct, n_edges = 0
    with nogil:
        n_distinct = merge_equal(&values[0], &weights[0], values.shape[0])
        if n_distinct > max_bins:
            place_cuts(&weights[0], n_distinct, max_bins, &cut_after[0])
        for i in range(n_distinct - 1):
            if cut_after[i] or n_distinct <= max_bins:
                edges[n_edges] = midpoint(values[i], values[i + 1])
                n_edges += 1
    return edges.base[:n_edges]


cdef Py_ssize_t merge_equal(double* values, int64_t* weights, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, n_distinct = 0
    cdef int64_t weight = 0
    cdef double value, previous = 0
    cdef bint is_new
    for i in range(count):
        value = values[i]
        is_new = (i == 0) | (value != previous)
        n_distinct += is_new
        weight = weights[i] + (weight & (<int64_t>is_new - 1))
        values[n_distinct - 1] = previous = value + 0.0  # -0.0 and 0.0 sort in either order
        weights[n_distinct - 1] = weight
    return n_distinct


cdef void place_cuts(
    const int64_t* weights, Py_ssize_t count, int max_bins, uint8_t* cut_after
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t light_total = 0, heavy = weight_of_a_bin(weights, count, max_bins)
    cdef int n_cuts = 0
    for i in range(count):
        if weights[i] <= heavy:
            light_total += weights[i]
        elif i < count - 1:
            cut_after[i] = True
            n_cuts += 1
    for i in range(count - 1):
        if weights[i + 1] > heavy and not cut_after[i] and n_cuts < max_bins - 1:
            cut_after[i] = True
            n_cuts += 1

    cdef int64_t n_shares = max_bins - n_cuts, share = 1, light_so_far = 0
    for i in range(count - 1):
        light_so_far += weights[i] if weights[i] <= heavy else 0
        while share < n_shares and light_so_far * n_shares >= share * light_total:
            cut_after[i] = True
            share += 1


cdef int64_t weight_of_a_bin(const int64_t* weights, Py_ssize_t count, int max_bins) noexcept nogil:
    """The average weight of a bin, once each value that is heavier has been given its own."""
    cdef int64_t light_total, average = 1LL << 62, previous = -1
    cdef Py_ssize_t i, n_heavy
    while average != previous:
        light_total = n_heavy = 0
        for i in range(count):
            n_heavy += weights[i] > average
            light_total += 0 if weights[i] > average else weights[i]
        previous, average = average, light_total // (max_bins - n_heavy)
    return average


cdef inline double midpoint(double below, double above) noexcept nogil:
    cdef double middle = clamp(below, -DBL_MAX, DBL_MAX) / 2 + clamp(above, -DBL_MAX, DBL_MAX) / 2
    return middle if below <= middle < above else below
