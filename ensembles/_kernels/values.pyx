"""Finish a tree from its leaves' exact sums: leaf values, and where unmet missing values go."""

from libc.stdint cimport int8_t, uint8_t

import numpy as np

from ensembles._kernels.partition cimport UNDECIDED, TreeSplit
from ensembles._kernels.split cimport Sums, newton_step


def finish_tree(TreeSplit[::1] splits, uint8_t[::1] routes, leaf_sums, double l2, settings):
    """Return each leaf's Newton step, within the step limit and the monotone constraints.

    `leaf_sums` is (n_leaves, 4): gradient, hessian, count and weight. A split that met no missing
    value sends them to its heavier child; `splits` and `routes` are updated to say so.
    """
    cdef int n_splits = splits.shape[0], index, left, right, part
    cdef const int8_t[::1] monotone = settings.monotone
    cdef const int[::1] n_bins = settings.n_bins
    # Nodes are the splits, then the leaves.
    cdef double[:, ::1] sums = np.concatenate([np.empty((n_splits, 4)), leaf_sums])
    cdef double[::1] lower = np.full(2 * n_splits + 1, -settings.max_step)
    cdef double[::1] upper = np.full(2 * n_splits + 1, settings.max_step)
    cdef double[::1] values = np.empty(n_splits + 1)
    cdef TreeSplit* split
    cdef double middle
    for index in reversed(range(n_splits)):
        split = &splits[index]
        left, right = node_of(split.left, n_splits), node_of(split.right, n_splits)
        for part in range(4):
            sums[index, part] = sums[left, part] + sums[right, part]
        if split.missing_left == UNDECIDED:
            split.missing_left = sums[left, 3] > sums[right, 3]
            if split.route_start >= 0:
                routes[split.route_start + n_bins[split.feature] - 1] = split.missing_left

    for index in range(n_splits):
        split = &splits[index]
        left, right = node_of(split.left, n_splits), node_of(split.right, n_splits)
        lower[left] = lower[right] = lower[index]
        upper[left] = upper[right] = upper[index]
        middle = (
            step_of(&sums[left, 0], l2, lower[index], upper[index])
            + step_of(&sums[right, 0], l2, lower[index], upper[index])
        ) / 2
        if monotone[split.feature] > 0:
            upper[left] = lower[right] = middle
        elif monotone[split.feature] < 0:
            lower[left] = upper[right] = middle

    for index in range(n_splits, 2 * n_splits + 1):
        values[index - n_splits] = step_of(&sums[index, 0], l2, lower[index], upper[index])
    return values.base


cdef inline int node_of(int child, int n_splits) noexcept:
    return child if child >= 0 else n_splits + ~child


cdef inline double step_of(const double* sums, double l2, double lower, double upper) noexcept:
    return newton_step(Sums(sums[0], sums[1], sums[2]), l2, lower, upper)
