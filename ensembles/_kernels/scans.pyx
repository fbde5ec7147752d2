"""Find a feature's best cut by sorting a node's rows and moving them left one by one.

Missing values sort last, and are then tried first as well. The zeros that a gather left out move
as one row. Most cuts fail a cheap test against the best score so far, and are never scored.
"""

cimport cython
from libc.string cimport memcpy, memset

from ensembles._kernels.criteria cimport CLASS, GINI, PAIR, add_row, beats, consider
from ensembles._kernels.intrinsics cimport rarely
from ensembles._kernels.ordering cimport SPARE_RANKS, sort_ranks

# An expanded square cancels where one class holds nearly all the weight. A cut must not fail the
# cheap test through that, or the ways of searching would disagree.
cdef double ROOM_FOR_ROUNDING = 1 + 1e-9


@cython.final
cdef class Scanner:
    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t width, Medians medians):
        cdef Py_ssize_t size = n_rows + SPARE_RANKS
        self.arena, self.medians = Arena(), medians
        cdef int32_t* block = <int32_t*>self.arena.zeros(4 * size, sizeof(int32_t))
        self.order = Order(block, block + size)
        self.spare = Order(block + 2 * size, block + 3 * size)
        self.zeros = <int64_t*>self.arena.zeros(width, sizeof(int64_t))

    cdef void search(self, Node* node, Gathered* gathered) noexcept nogil:
        cdef Py_ssize_t i, count = gathered.count, n_missing = gathered.n_missing
        cdef Order order = self.order, turned = self.spare
        cdef int32_t* members = NULL
        if gathered.n_zeros:
            members = gathered.members
            memset(self.zeros, 0, node.width * sizeof(int64_t))
            for i in range(count):
                add_row(node, members[i], self.zeros)
            subtract_from_total(node, self.zeros)
            gathered.ranks[count], members[count] = gathered.zero, -1
            count += 1
        cdef int32_t high = gathered.missing if n_missing else gathered.high
        sort_ranks(gathered.ranks, members, count, gathered.low, high, order, turned)
        self.scan(node, order, count, gathered.n_zeros, False)
        if n_missing:
            # The ranks now fall after the last missing value, and a cut needs them to rise.
            turn(order.ranks, count, n_missing, turned.ranks)
            turn(order.members, count, n_missing, turned.members)
            self.scan(node, turned, count, gathered.n_zeros, True)

    cdef void scan(
        self, Node* node, Order order, Py_ssize_t count, Py_ssize_t n_zeros, bint missing_left
    ) noexcept nogil:
        cdef Py_ssize_t i, lane, n_left = 0
        if self.medians is not None:
            self.medians.scan(node, order, missing_left)
        elif node.form == PAIR and n_zeros == 0:
            scan_pairs(node, order, count, Pair(0, 0), 0, missing_left)
        elif node.form == CLASS and node.targets.criterion == GINI and n_zeros == 0:
            scan_classes(node, order, count, missing_left)
        else:
            memset(node.left, 0, node.width * sizeof(int64_t))
            for i in range(count - 1):
                if order.members[i] >= 0:
                    add_row(node, order.members[i], node.left)
                    n_left += 1
                else:
                    for lane in range(node.width):
                        node.left[lane] += self.zeros[lane]
                    n_left += n_zeros
                if order.ranks[i] < order.ranks[i + 1]:
                    consider(node, node.left, n_left, order.ranks[i], missing_left)


cdef inline void turn(
    const int32_t* source, Py_ssize_t count, Py_ssize_t n_last, int32_t* out
) noexcept nogil:
    memcpy(out, source + count - n_last, n_last * sizeof(int32_t))
    memcpy(out + n_last, source, (count - n_last) * sizeof(int32_t))


cdef void scan_pairs(
    Node* node, Order order, Py_ssize_t count, Pair left, Py_ssize_t n_left, bint missing_left
) noexcept nogil:
    """`left` and `n_left` are for the rows that come before all of these."""
    cdef const Pair* pairs = node.pairs
    cdef double total_weight = node.weight, mean = node.mean, bar = node.bar
    cdef int64_t weight = left.weight, value = left.value
    cdef Py_ssize_t i
    for i in range(count - 1):
        weight += pairs[order.members[i]].weight
        value += pairs[order.members[i]].value
        if rarely(
            beats(weight, value, total_weight, mean, bar) & (order.ranks[i] < order.ranks[i + 1])
        ):
            node.left[0], node.left[1] = weight, value
            consider(node, node.left, n_left + i + 1, order.ranks[i], missing_left)
            bar = node.bar


cdef void scan_classes(Node* node, Order order, Py_ssize_t count, bint missing_left) noexcept nogil:
    """Expanding the square in the score makes a row's cost independent of the number of classes."""
    cdef const int64_t* total = node.total
    cdef int64_t* left = node.left
    cdef double left_squares = 0, products = 0, total_squares = 0, weight = 0
    cdef double share, added, inverse = 1 / node.weight, bar = node.bar
    cdef Py_ssize_t i
    cdef Pair row
    for i in range(1, node.width):
        total_squares += <double>total[i] * total[i]
        left[i] = 0
    for i in range(count - 1):
        row = node.pairs[order.members[i]]
        added = row.weight
        left_squares += added * (2 * left[row.value] + row.weight)
        products += added * total[row.value]
        left[row.value] += row.weight
        weight += added
        share = weight * inverse
        if rarely(
            (order.ranks[i] < order.ranks[i + 1])
            & (
                left_squares * ROOM_FOR_ROUNDING + share * (share * total_squares - 2 * products)
                > bar * (weight * (node.weight - weight))
            )
        ):
            left[0] = <int64_t>weight
            consider(node, left, i + 1, order.ranks[i], missing_left)
            bar = node.bar
