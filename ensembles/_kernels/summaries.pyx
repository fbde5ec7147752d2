"""A node's value, weight and impurity, from its rows and in the user's units."""

from libc.math cimport M_LN2, fabs
from libc.string cimport memset

from ensembles._kernels.arithmetic cimport log
from ensembles._kernels.criteria cimport ABSOLUTE_ERROR, GINI, POISSON, is_for_classes
from ensembles._kernels.ordering cimport Item, sort_items

cdef double HALF_TOLERANCE = 1e-14  # of the weight, within which a sum counts as exactly half
cdef double SMALLEST_NORMAL = 2.2250738585072014e-308


cdef Summary summarise(
    const Targets* targets, const int32_t* rows, const Sample* samples, Py_ssize_t count,
    Medians medians, double* value,
) noexcept nogil:
    """Writes `targets.n_values` values. `medians` lends its memory for absolute error."""
    cdef Py_ssize_t i, output
    cdef double weight = 0, error = 0
    for i in range(count):
        weight += samples[i].weight
    if is_for_classes(targets.criterion):
        error = class_shares(targets, rows, samples, count, weight, value)
        return Summary(weight, error / targets.n_outputs)
    for output in range(targets.n_outputs):
        if targets.criterion == ABSOLUTE_ERROR:
            value[output] = median(targets, rows, samples, count, weight, output, medians)
        else:
            value[output] = mean(targets, rows, samples, count, weight, output)
        for i in range(count if count > 1 else 0):
            error += samples[i].weight * loss(
                targets, target_of(targets, rows, samples, i, output), value[output]
            )
    return Summary(weight, max(error, 0.0) / weight / targets.n_outputs)


cdef inline double target_of(
    const Targets* targets, const int32_t* rows, const Sample* samples, Py_ssize_t member,
    Py_ssize_t output,
) noexcept nogil:
    if output == 0:
        return samples[member].target
    return targets.values[rows[member] * targets.n_outputs + output]


cdef inline double loss(const Targets* targets, double target, double value) noexcept nogil:
    if targets.criterion == ABSOLUTE_ERROR:
        return fabs(target - value)
    if targets.criterion == POISSON:
        return target * safe_log(target / value) if target > 0 else 0
    return (target - value) * (target - value)


cdef inline double safe_log(double x) noexcept nogil:
    return log(max(x, SMALLEST_NORMAL))


cdef inline double class_shares(
    const Targets* targets, const int32_t* rows, const Sample* samples, Py_ssize_t count,
    double weight, double* shares,
) noexcept nogil:
    """Returns the sum of the outputs' impurities."""
    cdef Py_ssize_t i, output
    cdef double share, impurity = 0
    memset(shares, 0, targets.n_values * sizeof(double))
    for output in range(targets.n_outputs):
        for i in range(count):
            shares[<Py_ssize_t>target_of(targets, rows, samples, i, output)] += samples[i].weight
    for i in range(targets.n_values):
        shares[i] = share = shares[i] / weight
        if targets.criterion == GINI:
            impurity += share * (1 - share)
        elif 0 < share < 1:
            impurity -= share * safe_log(share) / M_LN2
    return impurity


cdef inline double mean(
    const Targets* targets, const int32_t* rows, const Sample* samples, Py_ssize_t count,
    double weight, Py_ssize_t output,
) noexcept nogil:
    """Equal targets give exactly that target."""
    cdef double target, total = 0, first = target_of(targets, rows, samples, 0, output)
    cdef bint varies = False
    cdef Py_ssize_t i
    for i in range(count):
        target = target_of(targets, rows, samples, i, output)
        total += samples[i].weight * target
        varies |= target != first
    return total / weight if varies else first


cdef double median(
    const Targets* targets, const int32_t* rows, const Sample* samples, Py_ssize_t count,
    double weight, Py_ssize_t output, Medians medians,
) noexcept nogil:
    """Midway between two targets if half the weight lies on each side."""
    cdef Item* items = medians.items
    cdef double below = 0
    cdef Py_ssize_t i
    for i in range(count):
        items[i] = Item(target_of(targets, rows, samples, i, output), i)
    sort_items(items, count, medians.spare)
    for i in range(count - 1):
        below += samples[items[i].member].weight
        if fabs(2 * below - weight) <= HALF_TOLERANCE * weight:
            return (items[i].key + items[i + 1].key) / 2
        if 2 * below > weight:
            return items[i].key
    return items[count - 1].key
