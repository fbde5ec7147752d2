from libc.stdint cimport int32_t, int64_t


cpdef enum Criterion:
    GINI
    ENTROPY
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR


cdef struct Targets:
    Criterion criterion
    const double* values  # (n_rows, n_outputs); classes are numbered through all outputs
    Py_ssize_t n_outputs
    Py_ssize_t n_values  # in a leaf: one for each class, or for each output


cdef struct Sample:
    double weight, target  # of the first output


cdef struct Pair:
    int64_t weight, value


cdef struct Term:
    int64_t lane, amount


# How a row adds to a vector of sums, whose lane 0 is always the weight.
cdef enum Form:
    PAIR  # its value to lane 1
    CLASS  # its weight to the lane that its value names
    TERMS  # one term for each output


cdef struct Cut:
    double score
    Py_ssize_t feature  # -1 until a cut is found
    int32_t rank  # the last that goes left
    bint missing_left, left_is_heavier
    double middle  # between the two sides' values, under a monotone constraint


cdef struct Node:
    Targets targets
    bint has_whole_weights
    Py_ssize_t min_rows
    double min_real_weight
    int64_t* lane_of_class
    double* origins  # for each output, the target that a value of zero stands for

    Py_ssize_t n_rows, width
    Form form
    Pair* pairs
    Term* terms
    int64_t* total
    int64_t* left  # for whoever scans
    int64_t min_weight
    double weight, mean  # lane 0 of the total, and lane 1 over it
    double top_value  # the most that a row of weight one adds to a lane
    double real_weight, target_unit, gain_unit  # what the integers stand for
    double lower, upper  # bounds on the value, from monotone constraints

    Py_ssize_t feature  # the one being searched
    int sign  # its monotone constraint
    Cut best
    double bar, noise, perfect  # the score to beat; the least step; one that cannot be beaten


cdef bint prepare(Node* node, const int32_t* rows, const Sample* samples) noexcept nogil
cdef void consider(
    Node* node, const int64_t* left, Py_ssize_t n_left, int32_t rank, bint missing_left
) noexcept nogil
cdef void offer(
    Node* node, double score, int64_t left_weight, double left_value, double right_value,
    int32_t rank, bint missing_left,
) noexcept nogil


cdef inline bint is_for_classes(Criterion criterion) noexcept nogil:
    return criterion == GINI or criterion == ENTROPY


cdef inline bint is_allowed(const Node* node, int64_t weight, Py_ssize_t n_rows) noexcept nogil:
    """Whether a side of this size, and the other side, are large enough."""
    return min(weight, node.total[0] - weight) >= node.min_weight and (
        node.min_rows == 1 or min(n_rows, node.n_rows - n_rows) >= node.min_rows
    )


cdef inline bint beats(
    double weight, double value, double total_weight, double mean, double bar
) noexcept nogil:
    """Whether a side with this pair of sums scores above the bar, without a division."""
    cdef double excess = value - mean * weight
    return excess * excess > bar * (weight * (total_weight - weight))


cdef inline void add_row(const Node* node, Py_ssize_t member, int64_t* sums) noexcept nogil:
    cdef Pair pair = node.pairs[member]
    cdef Py_ssize_t term, n_outputs = node.targets.n_outputs
    sums[0] += pair.weight
    if node.form == PAIR:
        sums[1] += pair.value
    elif node.form == CLASS:
        sums[pair.value] += pair.weight
    else:
        for term in range(member * n_outputs, (member + 1) * n_outputs):
            sums[node.terms[term].lane] += node.terms[term].amount


cdef inline void add_members(Node* node, const int32_t* members, Py_ssize_t count) noexcept nogil:
    """Make `node.left` the sums of some of the node's rows."""
    cdef Py_ssize_t i
    for i in range(node.width):
        node.left[i] = 0
    for i in range(count):
        add_row(node, members[i], node.left)
