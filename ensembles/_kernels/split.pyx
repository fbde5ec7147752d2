"""The best cut of one feature in one node.

Histograms arrive as running sums over the bins, so the gain of each cut stands alone and the scan
vectorises. The last bin is the missing one, and its running sum is the node's total. A gain is
twice the fall in the loss's quadratic approximation. Ties go to the first candidate.
"""

from ensembles._kernels.arithmetic cimport bits_of, double_of, random_below
from ensembles._kernels.intrinsics cimport keep_scalar

cdef enum:
    CHUNK = 256  # cuts whose scores are held at once
    STRIDE = 32  # cuts that a screen skips or takes together

cdef double SLACK = 1 - 1e-9  # far more than the rounding errors between a screen and a scan


cdef void search_numeric(Cells running, int n_bins, const Rules* rules, Split* best) noexcept nogil:
    cdef Sums total = sums_at(running, n_bins - 1)
    cdef Sums missing = minus(total, sums_at(running, n_bins - 2))
    best.has_missing = missing.count > 0
    scan(running, 0, n_bins - 1, Sums(0, 0, 0), total, rules, best)
    if best.has_missing:
        scan(running, 0, n_bins - 2, missing, total, rules, best)


cdef void scan(
    Cells running, int start, int stop, Sums rest, Sums total, const Rules* rules, Split* best
) noexcept nogil:
    """Improve `best` with the cuts `start` to `stop` - 1, each having `rest` on its left too."""
    cdef int draw, cut
    if not (rules.n_random_cuts or screen(running, start, stop, rest, total, rules)):
        return
    narrow_down(running, &start, &stop, rest, minus(total, rest), rules)
    if not 0 < rules.n_random_cuts < stop - start:
        scan_range(running, start, stop, rest, total, rules, best)
        return
    for draw in range(rules.n_random_cuts):
        cut = start + random_below(rules.key, draw, stop - start)
        scan_range(running, cut, cut + 1, rest, total, rules, best)


cdef bint may_hold_best(Cells sides, int count, Sums total, const Rules* rules) noexcept nogil:
    """Whether any of these cuts, given by either of their sides, can reach `rules.least_gain`."""
    return any_reaches(sides, 0, count, Sums(0, 0, 0), total, rules)


cdef inline bint screen(
    Cells running, Py_ssize_t start, Py_ssize_t stop, Sums rest, Sums total, const Rules* rules
) noexcept nogil:
    """The same for running sums, whose first and last strides may have too few rows beyond them."""
    cdef double fewest = rules.min_rows - rest.count
    cdef double most = total.count - rules.min_rows - rest.count
    cdef Py_ssize_t stride, n_early = 0, n_late = 0
    for stride in range(1, (stop - start) // STRIDE + 1):
        keep_scalar()
        n_early += running.count[start + STRIDE * stride - 1] < fewest
        n_late += running.count[stop - STRIDE * stride] > most
    start, stop = start + STRIDE * n_early, stop - STRIDE * n_late
    return any_reaches(running, start, stop, rest, total, rules)


cdef inline bint any_reaches(
    Cells sides, Py_ssize_t start, Py_ssize_t stop, Sums rest, Sums total, const Rules* rules
) noexcept nogil:
    """Few features beat the best so far, and ruling one out takes no division."""
    cdef double l2 = rules.l2
    cdef double bar = SLACK * (rules.least_gain * (total.hessian + 2 * l2) + toll_of(total, l2))
    cdef double middle = total.count / 2 - rest.count, reach = total.count / 2 - rules.min_rows
    cdef double left_hessian = rest.hessian, right_hessian = total.hessian - rest.hessian
    cdef double left_gradient = rest.gradient, right_gradient = total.gradient - rest.gradient
    cdef double left, right, contrast
    cdef bint is_plain = l2 == 0 and rest.count == 0
    cdef int64_t signs = 0
    cdef Py_ssize_t i
    for i in range(start, stop):
        left, right = sides.hessian[i], right_hessian - sides.hessian[i]
        contrast = sides.gradient[i]
        if not is_plain:
            left, right, contrast = (left_hessian + left) + l2, right + l2, left_gradient + contrast
        contrast = contrast * right - (right_gradient - sides.gradient[i]) * left
        signs |= bits_of(bar * (left * right) - contrast * contrast) & -<int64_t>(
            abs(sides.count[i] - middle) <= reach
        )
    return signs < 0


cdef inline double toll_of(Sums total, double l2) noexcept nogil:
    """The part of a score that the penalty on a second leaf takes."""
    return total.gradient * total.gradient * l2 / (total.hessian + l2)


cdef void scan_range(
    Cells running, int start, int stop, Sums rest, Sums total, const Rules* rules, Split* best
) noexcept nogil:
    cdef int64_t[CHUNK] scores  # non-negative doubles order as integers do, which vectorises
    cdef int64_t highest
    cdef double gain
    cdef int cut, count
    while start < stop:
        count = min(stop - start, <int>CHUNK)
        highest = score_freely(running, start, count, rest, total, rules.l2, scores, &gain)
        if gain > best.gain and gain >= rules.least_gain:
            cut = start + first_equal(scores, count, highest)
            # Bounds and L1 can only lower a gain, so they matter only if they touch the winner.
            if is_bound(plus(sums_at(running, cut), rest), total, rules):
                highest = score_within_bounds(running, start, count, rest, total, rules, scores)
                cut = start + first_equal(scores, count, highest)
                gain = min(gain, double_of(highest))  # not even by a rounding error
            if gain > best.gain:
                best.gain, best.cut, best.rest_left = gain, cut, rest.count > 0
                best.left = plus(sums_at(running, cut), rest)
                best.right = minus(total, best.left)
        start += count


cdef inline void narrow_down(
    Cells running, int* start, int* stop, Sums rest, Sums most, const Rules* rules
) noexcept nogil:
    """Counts and hessians never fall, so the cuts that leave enough on both sides are one range."""
    cdef double low_count = rules.min_rows - rest.count, high_count = most.count - rules.min_rows
    cdef double low_hessian = rules.min_hessian - rest.hessian
    cdef double high_hessian = most.hessian - rules.min_hessian
    cdef Py_ssize_t half, size = stop[0] - start[0], low = start[0], high = start[0]
    while size > 0:
        half = size - (size >> 1)
        size >>= 1
        low += half & -<Py_ssize_t>(
            (running.count[low + size] < low_count) | (running.hessian[low + size] < low_hessian)
        )
        high += half & -<Py_ssize_t>(
            (running.count[high + size] <= high_count)
            & (running.hessian[high + size] <= high_hessian)
        )
    start[0], stop[0] = low, high


cdef inline int64_t score_freely(
    Cells running, int start, Py_ssize_t count, Sums rest, Sums total, double l2, int64_t* scores,
    double* gain,
) noexcept nogil:
    """Return the highest score. It is a squared difference, so that large sums do not cancel."""
    cdef int64_t highest = 0
    cdef const double* gradients = running.gradient + start
    cdef const double* hessians = running.hessian + start
    cdef double left_hessian = rest.hessian, right_hessian = total.hessian - rest.hessian
    cdef double left_gradient = rest.gradient, right_gradient = total.gradient - rest.gradient
    cdef double left, right, contrast
    cdef Py_ssize_t i
    for i in range(count):
        left, right = (left_hessian + hessians[i]) + l2, (right_hessian - hessians[i]) + l2
        contrast = (left_gradient + gradients[i]) * right - (right_gradient - gradients[i]) * left
        scores[i] = bits_of(contrast * contrast / (left * right))
        highest = max(highest, scores[i])
    gain[0] = (double_of(highest) - toll_of(total, l2)) / (total.hessian + 2 * l2)
    return highest


cdef inline int first_equal(const int64_t* scores, int count, int64_t wanted) noexcept nogil:
    cdef int i, first = count - 1
    for i in range(count):
        first = min(first, i if scores[i] == wanted else count)
    return first


cdef inline bint is_bound(Sums left, Sums total, const Rules* rules) noexcept nogil:
    cdef Sums right = minus(total, left)
    cdef double left_value = -left.gradient / (left.hessian + rules.l2)
    cdef double right_value = -right.gradient / (right.hessian + rules.l2)
    cdef double value = -total.gradient / (total.hessian + rules.l2)
    return (
        rules.l1 > 0
        or min(left_value, right_value, value) < rules.lower
        or max(left_value, right_value, value) > rules.upper
        or rules.monotone * (right_value - left_value) < 0
    )


cdef int64_t score_within_bounds(
    Cells running, int start, int count, Sums rest, Sums total, const Rules* rules, int64_t* scores
) noexcept nogil:
    """These scores are the gains themselves."""
    cdef int64_t highest = 0
    cdef Py_ssize_t i
    cdef Sums left, right
    cdef Rules own = rules[0]  # which no score can overwrite, so the loop vectorises
    cdef double left_value, right_value, score, sign = own.monotone
    cdef double before = benefit(total, &own, newton_step(total, &own))
    for i in range(count):
        left = plus(sums_at(running, start + i), rest)
        right = minus(total, left)
        left_value, right_value = newton_step(left, &own), newton_step(right, &own)
        score = (benefit(left, &own, left_value) + benefit(right, &own, right_value)) - before
        if (score <= 0) | (left_value == right_value) | (sign * (right_value - left_value) < 0):
            score = 0
        scores[i] = bits_of(score)
        highest = max(highest, scores[i])
    return highest


cdef inline double benefit(Sums sums, const Rules* rules, double value) noexcept nogil:
    cdef double fall = -value * (2 * sums.gradient + (sums.hessian + rules.l2) * value)
    return fall - 2 * rules.l1 * abs(value)
