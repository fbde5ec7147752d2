"""Split a categorical feature: put the node's levels in an order, and search that as ranks.

Missing is one more level. Ordering by mean target finds the best of all subsets for two classes or
one number, absolute error aside. With more classes or outputs, an exact search tries the order of
each, and a forest's that of a random row's class or a random output.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ensembles._kernels.arithmetic cimport random_below, random_bits
from ensembles._kernels.criteria cimport CLASS, PAIR, Term
from ensembles._kernels.ordering cimport sort_items


@cython.final
cdef class Levels:
    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t max_levels, Cells cells):
        self.arena, self.cells = Arena(), cells
        self.ranks = <int32_t*>self.arena.zeros(n_rows, sizeof(int32_t))
        self.sums = <Pair*>self.arena.zeros(max_levels, sizeof(Pair))
        self.places = <int32_t*>self.arena.zeros(max_levels, sizeof(int32_t))
        self.goes_right = <uint8_t*>self.arena.zeros(max_levels, 1)
        self.items = <Item*>self.arena.zeros(max_levels + 1, sizeof(Item))
        self.spare = <Item*>self.arena.zeros(max_levels, sizeof(Item))

    cdef void search(
        self, Node* node, Gathered* gathered, uint64_t bits, bint is_random, bint is_exact
    ) noexcept nogil:
        """The node has at least two levels."""
        cdef Py_ssize_t i, lane, n_right = 0, count = 0, n_outputs = node.targets.n_outputs
        cdef int32_t* places = self.places
        memcpy(self.ranks, gathered.ranks, node.n_rows * sizeof(int32_t))
        for i in range(node.n_rows):
            self.items[count].member = self.ranks[i]
            count += places[self.ranks[i]] == 0
            places[self.ranks[i]] = 1
        self.n_items = count

        if is_random:
            while n_right == 0 or n_right == count:
                bits, n_right = random_bits(bits, 0), 0
                for i in range(count):
                    places[self.items[i].member] = 1 + random_below(bits, self.items[i].member, 2)
                    n_right += places[self.items[i].member] - 1
            self.try_order(node, gathered, 2)
        elif is_exact or node.form == PAIR:
            for lane in range(1, 2 if node.form == CLASS and node.width == 3 else node.width):
                self.order_by_lane(node, lane)
                self.try_order(node, gathered, count)
        else:
            i = random_below(bits, 0, node.n_rows) * n_outputs + random_below(bits, 1, n_outputs)
            lane = node.pairs[i].value if node.form == CLASS else node.terms[i].lane
            self.order_by_lane(node, lane)
            self.try_order(node, gathered, count)
        for i in range(count):
            places[self.items[i].member] = 0

    cdef void order_by_lane(self, const Node* node, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t i
        cdef Pair* level
        for i in range(self.n_items):
            self.sums[self.items[i].member] = Pair(0, 0)
        for i in range(node.n_rows):
            level = self.sums + self.ranks[i]
            level.weight += node.pairs[i].weight
            level.value += amount_in(node, i, lane)
        for i in range(self.n_items):
            level = self.sums + self.items[i].member
            self.items[i].key = level.value / <double>max(level.weight, 1)
        sort_items(self.items, self.n_items, self.spare)
        for i in range(self.n_items):
            self.places[self.items[i].member] = i + 1

    cdef void try_order(self, Node* node, Gathered* gathered, int32_t n_places) noexcept nogil:
        cdef Py_ssize_t i, level
        cdef double bar = node.bar
        for i in range(node.n_rows):
            gathered.ranks[i] = self.places[self.ranks[i]]
        gathered.low, gathered.high, gathered.n_missing = 1, n_places, 0
        self.cells.search(node, gathered, True)
        if node.bar > bar:
            for i in range(self.n_items):
                level = self.items[i].member
                self.goes_right[level] = self.places[level] > node.best.rank


cdef inline int64_t amount_in(const Node* node, Py_ssize_t member, Py_ssize_t lane) noexcept nogil:
    cdef const Pair* row = node.pairs + member
    if node.form == PAIR:
        return row.value
    if node.form == CLASS:
        return row.weight & -<int64_t>(row.value == lane)
    cdef const Term* terms = node.terms + member * node.targets.n_outputs
    cdef Py_ssize_t output
    for output in range(node.targets.n_outputs):
        if terms[output].lane == lane:
            return terms[output].amount
    return 0
