"""Weighted quantiles for a quantile forest: of a leaf's targets in fit, and of a row's leaves.

A quantile is the smallest value at which the running weight reaches its share. One selection finds
all the quantiles that are asked for, and orders only the stretches in which one lies.
"""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from ensembles._kernels.arithmetic cimport random_below

cdef double SHORTFALL = 1 - 1e-12  # ten weights of 0.01 must reach a share of 0.1


cdef struct Point:
    double value, weight


def sample_leaves(
    const int32_t[::1] rows,
    const int64_t[::1] counts,
    const int64_t[::1] sampled,
    const double[::1] targets,
    const double[::1] weights,
    Py_ssize_t size,
    double offset,
):
    """Up to `size` targets of each of the `sampled` leaves, with their weights.

    `rows` lists one leaf's rows after another's. A larger leaf gives its quantiles at
    (i + offset) / size, which weigh one each. `weights` may be None.
    """
    cdef Py_ssize_t number, i, count, leaf = 0, start = 0, n_kept = 0, largest = 0
    for number in range(sampled.shape[0]):
        n_kept += min(counts[sampled[number]], size)
        largest = max(largest, counts[sampled[number]])
    cdef double[::1] values = np.empty(n_kept), shares = np.ones(n_kept)
    cdef double[::1] scratch = np.empty(2 * largest + size)
    cdef Point* points = <Point*>&scratch[size]
    cdef bint is_weighted = weights is not None
    cdef double total
    with nogil:
        n_kept = 0
        for number in range(sampled.shape[0]):
            while leaf < sampled[number]:
                start, leaf = start + counts[leaf], leaf + 1
            count, total = counts[leaf], 0
            for i in range(count):
                points[i].value = targets[rows[start + i]]
                points[i].weight = weights[rows[start + i]] if is_weighted else 1
                total += points[i].weight
            if count <= size:
                for i in range(count):
                    values[n_kept + i], shares[n_kept + i] = points[i].value, points[i].weight
            else:
                for i in range(size):
                    scratch[i] = total * (i + offset) / size
                select(points, count, 0, &scratch[0], size, &values[n_kept])
            n_kept += min(count, size)
    return values.base, shares.base


def pooled_quantiles(
    const Py_ssize_t[:, ::1] leaves,
    const double[::1] leaf_values,
    const int64_t[::1] starts,
    const double[::1] values,
    const double[::1] shares,
    Py_ssize_t most,
    const double[::1] quantiles,
):
    """For each row of `leaves`, the rising `quantiles` of its leaves' samples, of `most` at most.

    A leaf's sample is a stretch of `values`, whose `shares` add up to one. If that is empty, or
    `starts` is None, it is the leaf's own value.
    """
    cdef Py_ssize_t row, tree, leaf, i, count, n_trees = leaves.shape[1]
    cdef double[:, ::1] result = np.empty((leaves.shape[0], quantiles.shape[0]))
    cdef const double[::1] goals = np.multiply(quantiles, n_trees * SHORTFALL)
    cdef double[::1] scratch = np.empty(2 * most)
    cdef Point* points = <Point*>&scratch[0]
    cdef bint has_samples = starts is not None
    with nogil:
        for row in range(leaves.shape[0]):
            count = 0
            for tree in range(n_trees):
                leaf = leaves[row, tree]
                if has_samples and starts[leaf] < starts[leaf + 1]:
                    for i in range(starts[leaf], starts[leaf + 1]):
                        points[count] = Point(values[i], shares[i])
                        count += 1
                else:
                    points[count] = Point(leaf_values[leaf], 1)
                    count += 1
            select(points, count, 0, &goals[0], goals.shape[0], &result[row, 0])
    return result.base


cdef void select(
    Point* points, Py_ssize_t count, double below, const double* goals, Py_ssize_t n_goals,
    double* out,
) noexcept nogil:
    """The values at which the running weight, from `below` on, reaches each of the rising goals."""
    cdef Py_ssize_t n_lower, n_equal, n_passed
    cdef double pivot, before
    while n_goals:
        pivot, before = points[random_below(count, n_goals, count)].value, below
        n_lower = move_forward(points, count, pivot, False, &below)
        n_passed = 0
        while n_lower and n_passed < n_goals and goals[n_passed] <= below:
            n_passed += 1
        if n_passed == n_goals:
            count, below = n_lower, before
            continue
        select(points, n_lower, before, goals, n_passed, out)
        points, count = points + n_lower, count - n_lower
        n_equal = move_forward(points, count, pivot, True, &below)
        points, count = points + n_equal, count - n_equal
        while n_passed < n_goals and (goals[n_passed] <= below or count == 0):
            out[n_passed] = pivot
            n_passed += 1
        goals, n_goals, out = goals + n_passed, n_goals - n_passed, out + n_passed


cdef inline Py_ssize_t move_forward(
    Point* points, Py_ssize_t count, double pivot, bint takes_equal, double* weight
) noexcept nogil:
    """Put the points below the pivot first, without a branch. Count them and add their weight."""
    cdef Py_ssize_t i, n_moved = 0
    cdef double total = 0
    cdef Point point
    for i in range(count):
        point = points[i]
        points[i] = points[n_moved]
        points[n_moved] = point
        n_moved += point.value <= pivot if takes_equal else point.value < pivot
    for i in range(n_moved):
        total += points[i].weight
    weight[0] += total
    return n_moved
