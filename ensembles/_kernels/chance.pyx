"""Score the one cut that an extremely randomised tree draws for a numeric feature.

The threshold is uniform between the node's lowest and highest value, and missing values go to a
random side.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ensembles._kernels.arithmetic cimport unit_interval
from ensembles._kernels.criteria cimport PAIR, Pair, add_members, beats, consider
from ensembles._kernels.scans cimport subtract_from_total

cdef enum:
    MAX_LOOKED_UP = 16  # looking up this many rows' values costs as much as a binary search


cdef double try_random_cut(
    Node* node, Gathered* gathered, const double* values, uint64_t bits, Scanner scanner
) noexcept nogil:
    """Returns the threshold. Overwrites the gathered ranks."""
    cdef double low = values[gathered.low], high = values[gathered.high]
    cdef double share = unit_interval(bits), threshold = low + share * (high - low)
    cdef bint missing_left = gathered.n_missing > 0 and bits & 1
    cdef int32_t cut = gathered.low
    if gathered.low == gathered.high:
        threshold, missing_left = INFINITY, False
    elif not threshold < high:  # an infinite range, or one too narrow to divide
        cut += <int32_t>(share * (gathered.high - gathered.low))
        threshold = values[cut]
    else:
        cut = last_rank_up_to(threshold, gathered, values)

    if missing_left:
        move_missing_first(gathered)
    if scanner.medians is not None:
        score_by_sorting(node, gathered, cut, missing_left, scanner)
    elif node.form == PAIR and gathered.n_zeros == 0:
        score_pairs(node, gathered.ranks, cut, missing_left)
    else:
        score_sums(node, gathered, cut, missing_left)
    return threshold


cdef inline int32_t last_rank_up_to(
    double threshold, const Gathered* gathered, const double* values
) noexcept nogil:
    """Or any rank that divides the gathered ones in the same way."""
    cdef int32_t rank, cut = gathered.low, size = gathered.high - gathered.low
    cdef Py_ssize_t i
    if gathered.count <= MAX_LOOKED_UP < size and gathered.n_missing + gathered.n_zeros == 0:
        for i in range(gathered.count):
            rank = gathered.ranks[i]
            cut = max(cut, rank & -<int32_t>(values[rank] <= threshold))
        return cut
    while size > 1:
        cut += (size >> 1) & -<int32_t>(values[cut + (size >> 1)] <= threshold)
        size -= size >> 1
    return cut


cdef inline void move_missing_first(Gathered* gathered) noexcept nogil:
    cdef int32_t* ranks = gathered.ranks
    cdef int32_t missing = gathered.missing
    cdef Py_ssize_t i
    for i in range(gathered.count):
        ranks[i] = -1 if ranks[i] == missing else ranks[i]


cdef inline void score_pairs(
    Node* node, const int32_t* ranks, int32_t cut, bint missing_left
) noexcept nogil:
    cdef const Pair* pairs = node.pairs
    cdef int64_t is_left, weight = 0, value = 0, n_left = 0
    cdef Py_ssize_t i
    for i in range(node.n_rows):
        is_left = -<int64_t>(ranks[i] <= cut)
        weight += pairs[i].weight & is_left
        value += pairs[i].value & is_left
        n_left -= is_left
    if beats(weight, value, node.weight, node.mean, node.bar):
        node.left[0], node.left[1] = weight, value
        consider(node, node.left, n_left, cut, missing_left)


cdef void score_sums(Node* node, Gathered* gathered, int32_t cut, bint missing_left) noexcept nogil:
    """Add up the side that holds none of the rows that were left out."""
    cdef bint adds_right = gathered.n_zeros > 0 and gathered.zero <= cut
    cdef int32_t* members = gathered.members
    cdef Py_ssize_t i, count = 0
    for i in range(gathered.count):
        members[count] = members[i] if gathered.n_zeros else i
        count += (gathered.ranks[i] > cut) == adds_right
    add_members(node, members, count)
    if adds_right:
        subtract_from_total(node, node.left)
        count = node.n_rows - count
    consider(node, node.left, count, cut, missing_left)


cdef void score_by_sorting(
    Node* node, Gathered* gathered, int32_t cut, bint missing_left, Scanner scanner
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(gathered.count):
        gathered.ranks[i] = cut + (gathered.ranks[i] > cut)
    gathered.low, gathered.high, gathered.n_missing = cut, cut + 1, 0
    scanner.search(node, gathered)
    if node.best.feature == node.feature:
        node.best.missing_left = missing_left
