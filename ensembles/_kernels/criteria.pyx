"""Turn a node's weights and targets into integers, and score a cut from the sums of one side.

The integers are scaled to the node, so a wild target or weight costs no precision once it has been
split off. Their sums are exact: one side follows from the other, and every way of searching gives
a cut the same score. Gini impurity is the squared error of the classes' indicators, and entropy is
their Poisson deviance, so there are two formulas. Two classes need only one indicator.
"""

from libc.math cimport INFINITY, M_LN2
from libc.string cimport memset

from ensembles._kernels.arithmetic cimport bits_of, clamp, log

cdef double WEIGHT_UNITS = 2.0**51  # in a node, so that any sum of weights is exact as a double
cdef double VALUE_UNITS = 2.0**61
cdef double TINY = 1e-280  # keeps the scales finite
cdef double TIE = 1e-12  # scores this close differ only by rounding, and the first one stays
cdef double SQUARED_NOISE = 1e-20  # what rounding makes of a score of zero, with room to spare
cdef double LOG_NOISE = 1e-15


cdef bint prepare(Node* node, const int32_t* rows, const Sample* samples) noexcept nogil:
    """Start the search of `node.n_rows` rows. Returns False if all have the same targets."""
    cdef Criterion criterion = node.targets.criterion
    cdef Py_ssize_t i
    cdef double total = 0, weight_scale = 1
    if not node.has_whole_weights:
        for i in range(node.n_rows):
            total += samples[i].weight
        weight_scale = WEIGHT_UNITS / max(total, TINY)

    node.top_value = node.target_unit = 1
    if node.targets.n_outputs > 1 or criterion == POISSON:
        if not prepare_terms(node, rows, samples, weight_scale):
            return False
    elif not is_for_classes(criterion):
        if not prepare_numbers(node, samples, weight_scale):
            return False
    elif not prepare_classes(node, samples, weight_scale):
        return False

    node.weight = node.total[0]
    node.mean, node.real_weight = node.total[1] / node.weight, node.weight / weight_scale
    cdef double slack = 0 if node.has_whole_weights else TIE  # for the rounding of the weights
    cdef double least = min(node.min_real_weight * weight_scale * (1 - slack), node.weight)
    node.min_weight = max(<int64_t>least + (<int64_t>least < least), 1)
    node.gain_unit = node.real_weight / node.targets.n_outputs
    node.noise, node.perfect = LOG_NOISE * node.top_value, INFINITY
    if criterion == GINI or criterion == SQUARED_ERROR:
        node.gain_unit *= node.target_unit * node.target_unit
        node.noise = SQUARED_NOISE * node.top_value * node.top_value
        if node.form == PAIR:
            node.gain_unit *= 2 if criterion == GINI else 1
            node.perfect = node.mean * (node.top_value - node.mean)  # reached by two pure sides
    elif criterion == ABSOLUTE_ERROR:
        node.noise = 0
    else:
        node.gain_unit *= node.target_unit if criterion == POISSON else 1 / M_LN2
    node.best.feature, node.bar = -1, -1
    return True


cdef inline int64_t whole(double weight) noexcept nogil:
    """Round a number from 0 to 2^52. Unlike a cast, this vectorises."""
    return bits_of(weight + 2.0**52) - bits_of(2.0**52)


cdef inline bint prepare_numbers(Node* node, const Sample* samples, double scale) noexcept nogil:
    cdef Pair* pairs = node.pairs
    cdef Py_ssize_t i, n_rows = node.n_rows
    cdef double low = INFINITY, high = -INFINITY
    cdef int64_t weight, value, total_weight = 0, total_value = 0
    for i in range(n_rows):
        low, high = min(low, samples[i].target), max(high, samples[i].target)
        pairs[i].weight = weight = whole(samples[i].weight * scale)
        total_weight += weight
    if low == high or total_weight == 0:
        return False
    scale = set_value_scale(node, total_weight, high - low)
    for i in range(n_rows):
        pairs[i].value = value = <int64_t>((samples[i].target - low) * scale * pairs[i].weight)
        total_value += value
    node.form, node.width, node.origins[0] = PAIR, 2, low
    node.total[0], node.total[1] = total_weight, total_value
    return True


cdef inline double set_value_scale(Node* node, int64_t weight, double spread) noexcept nogil:
    node.top_value = VALUE_UNITS / weight
    node.target_unit = max(spread, TINY) / node.top_value
    return 1 / node.target_unit


cdef inline bint prepare_classes(Node* node, const Sample* samples, double scale) noexcept nogil:
    """Only the classes in the node get a lane, so most deep nodes are as cheap as binary ones."""
    cdef Pair* pairs = node.pairs
    cdef int64_t* lanes = node.lane_of_class
    cdef int64_t* total = node.total
    cdef Py_ssize_t i, label, width = 1, n_rows = node.n_rows
    cdef int64_t weight, value, total_weight = 0, total_value = 0
    cdef double second = 1
    if node.targets.n_values > 2 or node.targets.criterion == ENTROPY:
        memset(lanes, 0, node.targets.n_values * sizeof(int64_t))
        for i in range(n_rows):
            lanes[<Py_ssize_t>samples[i].target] = True
        for label in range(node.targets.n_values):
            second = label if lanes[label] else second
            lanes[label], width = width, width + lanes[label]
        if width == 2:
            return False
        if width > 3 or node.targets.criterion == ENTROPY:
            memset(total, 0, width * sizeof(int64_t))
            for i in range(n_rows):
                weight = whole(samples[i].weight * scale)
                value = lanes[<Py_ssize_t>samples[i].target]
                pairs[i] = Pair(weight, value)
                total[value] += weight
                total_weight += weight
            node.form, node.width, total[0] = CLASS, width, total_weight
            return total_weight > 0
    for i in range(n_rows):
        weight = whole(samples[i].weight * scale)
        value = weight & -<int64_t>(samples[i].target == second)
        pairs[i] = Pair(weight, value)
        total_weight, total_value = total_weight + weight, total_value + value
    node.form, node.width, total[0], total[1] = PAIR, 2, total_weight, total_value
    return 0 < total_value < total_weight


cdef bint prepare_terms(
    Node* node, const int32_t* rows, const Sample* samples, double scale
) noexcept nogil:
    cdef Py_ssize_t i, output, n_outputs = node.targets.n_outputs
    cdef const double* values = node.targets.values
    cdef bint has_classes = is_for_classes(node.targets.criterion), varies = False
    cdef double value, low, high, spread = 0
    cdef int64_t weight, total_weight = 0
    cdef Term* term = node.terms
    for i in range(node.n_rows):
        node.pairs[i].weight = weight = whole(samples[i].weight * scale)
        total_weight += weight
    for output in range(n_outputs):
        low, high = INFINITY, -INFINITY
        for i in range(node.n_rows):
            value = values[rows[i] * n_outputs + output]
            low, high = min(low, value), max(high, value)
        varies |= low < high
        node.origins[output] = 0 if has_classes or node.targets.criterion == POISSON else low
        spread = max(spread, high - node.origins[output])
    if not varies or total_weight == 0:
        return False

    if not has_classes:
        scale = set_value_scale(node, total_weight, spread)
    node.form, node.width = TERMS, node.targets.n_values + 1
    memset(node.total, 0, node.width * sizeof(int64_t))
    for i in range(node.n_rows):
        weight = node.pairs[i].weight
        for output in range(n_outputs):
            value = values[rows[i] * n_outputs + output] - node.origins[output]
            if has_classes:
                term[0] = Term(<int64_t>value + 1, weight)
            else:
                term[0] = Term(output + 1, <int64_t>(value * scale * weight))
            term += 1
        add_row(node, i, node.total)
    return True


cdef void consider(
    Node* node, const int64_t* left, Py_ssize_t n_left, int32_t rank, bint missing_left
) noexcept nogil:
    """Keep the cut whose left side has these sums, if it is allowed and the best so far."""
    if not is_allowed(node, left[0], n_left):
        return
    cdef Criterion criterion = node.targets.criterion
    cdef double left_value = 0, right_value = 0, score
    cdef Py_ssize_t last = node.width - 1
    if criterion == GINI or criterion == SQUARED_ERROR:
        score = squared_score(node, left)
    else:
        score = log_score(node, left)
    if score <= node.bar:
        return
    if node.sign:
        left_value = left[last] / <double>left[0] * node.target_unit + node.origins[0]
        right_value = (node.total[last] - left[last]) / (node.weight - left[0])
        right_value = right_value * node.target_unit + node.origins[0]
    offer(node, score, left[0], left_value, right_value, rank, missing_left)


cdef void offer(
    Node* node, double score, int64_t left_weight, double left_value, double right_value,
    int32_t rank, bint missing_left,
) noexcept nogil:
    """Keep a cut that is above the bar, unless it breaks a monotone constraint."""
    cdef double slack
    if node.sign:
        slack = TIE * node.top_value * node.target_unit
        if (
            min(left_value, right_value) < node.lower - slack
            or max(left_value, right_value) > node.upper + slack
            or (left_value - right_value) * node.sign > slack
        ):
            return
        node.best.middle = clamp(left_value / 2 + right_value / 2, node.lower, node.upper)
    node.best.score, node.best.feature = score, node.feature
    node.best.rank, node.best.missing_left = rank, missing_left
    node.best.left_is_heavier = 2 * left_weight > node.total[0]
    node.bar = score * (1 + TIE) + node.noise


cdef inline double squared_score(const Node* node, const int64_t* left) noexcept nogil:
    cdef double excess, score = 0, weight = left[0], share = weight / node.weight
    cdef Py_ssize_t lane
    for lane in range(1, node.width):
        excess = left[lane] - node.total[lane] * share
        score += excess * excess
    return score / (weight * (node.weight - weight))


cdef inline double log_score(const Node* node, const int64_t* left) noexcept nogil:
    cdef double left_share = left[0] / node.weight
    cdef double right_share = (node.weight - left[0]) / node.weight
    cdef double score = 0, on_left, on_right, total
    cdef Py_ssize_t lane
    for lane in range(1, node.width):
        total, on_left, on_right = node.total[lane], left[lane], node.total[lane] - left[lane]
        if node.targets.criterion == POISSON and total > 0 and min(on_left, on_right) == 0:
            return -1  # a leaf would predict a rate of zero
        if on_left > 0:
            score += on_left * log(on_left / (total * left_share))
        if on_right > 0:
            score += on_right * log(on_right / (total * right_share))
    return max(score / node.weight, 0.0)
