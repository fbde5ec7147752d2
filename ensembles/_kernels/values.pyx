"""Finish a tree from its leaves' exact sums: leaf values, and where unmet missing values go.

Nodes are numbered here with the splits first, then the leaves.
"""

from libc.stdint cimport int8_t, uint8_t

import numpy as np

from ensembles._kernels.arithmetic cimport clamp
from ensembles._kernels.partition cimport UNDECIDED, TreeSplit
from ensembles._kernels.split cimport Rules, Sums, newton_step


def route_missing(
    TreeSplit[::1] splits, uint8_t[::1] routes, const double[:] leaf_weights, const int[::1] n_bins
):
    """Make each split that met no missing value send them to its heavier child."""
    cdef int index, n_splits = splits.shape[0]
    cdef double[:, ::1] weights = np.empty((2 * n_splits + 1, 1))
    cdef TreeSplit* split
    for index in range(n_splits + 1):
        weights[n_splits + index, 0] = leaf_weights[index]
    sum_upwards(splits, weights)
    for index in range(n_splits):
        split = &splits[index]
        if split.missing_left == UNDECIDED:
            split.missing_left = (
                weights[node_of(split.left, n_splits), 0]
                > weights[node_of(split.right, n_splits), 0]
            )
            if split.route_start >= 0:
                routes[split.route_start + n_bins[split.feature] - 1] = split.missing_left


def leaf_values(
    const TreeSplit[::1] splits, const double[:, :, :] leaf_sums, const double[:] counts, settings
):
    """Each leaf's Newton step, within the step limit and the monotone constraints.

    `leaf_sums` is (n_outputs, n_leaves, 2), and the result (n_outputs, n_leaves).
    """
    cdef Py_ssize_t leaf, output, n_outputs = leaf_sums.shape[0], n_splits = splits.shape[0]
    cdef const int8_t[::1] monotone = settings.monotone
    cdef double[:, ::1] sums = np.empty((2 * n_splits + 1, 2 * n_outputs + 1))
    cdef double[:, ::1] nodes = np.empty((3, 2 * n_splits + 1))  # values and their two bounds
    cdef double[:, ::1] values = np.empty((n_outputs, n_splits + 1))
    for leaf in range(n_splits + 1):
        sums[n_splits + leaf, 0] = counts[leaf]
        for output in range(n_outputs):
            sums[n_splits + leaf, 2 * output + 1] = leaf_sums[output, leaf, 0]
            sums[n_splits + leaf, 2 * output + 2] = leaf_sums[output, leaf, 1]
    sum_upwards(splits, sums)
    cdef double smoothing = settings.path_smoothing
    cdef Rules rules
    rules.l1, rules.l2, rules.upper = settings.l1, settings.l2, settings.max_step
    rules.lower = -rules.upper
    for output in range(n_outputs):
        descend(
            splits, sums, output, rules, &monotone[0], smoothing,
            &nodes[0, 0], &nodes[1, 0], &nodes[2, 0],
        )
        for leaf in range(n_splits + 1):
            values[output, leaf] = nodes[0, n_splits + leaf]
    return values.base


cdef void descend(
    const TreeSplit[::1] splits, double[:, ::1] sums, int output, Rules rules,
    const int8_t* monotone, double smoothing, double* values, double* lower, double* upper,
) noexcept:
    cdef int index, left, right, sign, n_splits = splits.shape[0]
    cdef double middle
    lower[0], upper[0] = rules.lower, rules.upper
    values[0] = step_of(&sums[0, 0], output, &rules, 0, 0)
    for index in range(n_splits):
        left, right = node_of(splits[index].left, n_splits), node_of(splits[index].right, n_splits)
        rules.lower = lower[left] = lower[right] = lower[index]
        rules.upper = upper[left] = upper[right] = upper[index]
        values[left] = step_of(&sums[left, 0], output, &rules, values[index], smoothing)
        values[right] = step_of(&sums[right, 0], output, &rules, values[index], smoothing)
        sign = monotone[splits[index].feature]
        if sign == 0:
            continue
        if sign < 0:
            left, right = right, left
        upper[left] = lower[right] = middle = (values[left] + values[right]) / 2
        values[left], values[right] = min(values[left], middle), max(values[right], middle)


cdef void sum_upwards(const TreeSplit[::1] splits, double[:, ::1] sums) noexcept:
    """Fill in the splits' rows from the leaves'."""
    cdef int index, part, n_splits = splits.shape[0]
    for index in reversed(range(n_splits)):
        for part in range(sums.shape[1]):
            sums[index, part] = (
                sums[node_of(splits[index].left, n_splits), part]
                + sums[node_of(splits[index].right, n_splits), part]
            )


cdef inline int node_of(int child, int n_splits) noexcept:
    return child if child >= 0 else n_splits + ~child


cdef inline double step_of(
    const double* sums, int output, const Rules* rules, double parent, double smoothing
) noexcept:
    """The parent's value counts as `smoothing` further rows."""
    cdef double step = newton_step(Sums(sums[2 * output + 1], sums[2 * output + 2], sums[0]), rules)
    if smoothing > 0:
        step += (parent - step) * (smoothing / (sums[0] + smoothing))
    return clamp(step, rules.lower, rules.upper)
