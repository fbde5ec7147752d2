"""Score every cut of some sorted rows by absolute error.

Rows enter a Fenwick tree over the order of their targets, from the left and then from the right.
The tree gives a side's weighted median, and the sums below it, in logarithmic time.
"""

cimport cython
from libc.math cimport fabs
from libc.string cimport memset

from ensembles._kernels.criteria cimport is_allowed, offer
from ensembles._kernels.ordering cimport bit_length, sort_items

cdef enum:
    POLL_ROWS = 1 << 16  # some milliseconds; one scan of millions of rows takes seconds


@cython.final
cdef class Medians:
    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t n_outputs):
        self.arena = Arena()
        self.items = <Item*>self.arena.zeros(n_rows * n_outputs, sizeof(Item))
        self.spare = <Item*>self.arena.zeros(n_rows, sizeof(Item))
        self.places = <int32_t*>self.arena.zeros(n_rows * n_outputs, sizeof(int32_t))
        self.tallies = <Tally*>self.arena.zeros(n_rows + 1, sizeof(Tally))
        self.errors = <double*>self.arena.zeros(n_rows, sizeof(double))
        self.middles = <double*>self.arena.zeros(2 * n_rows, sizeof(double))

    cdef void prepare(self, Node* node, const int32_t* rows) noexcept nogil:
        """Sort the targets, and measure them from the node's median."""
        cdef Py_ssize_t i, output, n_rows = node.n_rows, n_outputs = node.targets.n_outputs
        cdef Item* items
        cdef int64_t below
        cdef double median
        self.node_error = 0
        for output in range(n_outputs):
            items = self.items + output * n_rows
            for i in range(n_rows):
                items[i] = Item(node.targets.values[rows[i] * n_outputs + output], i)
            sort_items(items, n_rows, self.spare)
            i, below = 0, node.pairs[items[0].member].weight
            while 2 * below < node.total[0]:
                i += 1
                below += node.pairs[items[i].member].weight
            node.origins[output] = median = items[i].key
            for i in range(n_rows):
                items[i].key -= median
                self.places[output * n_rows + items[i].member] = i
                self.node_error += node.pairs[items[i].member].weight * fabs(items[i].key)
        node.noise = 1e-14 * self.node_error / node.weight  # rounding, in a score of zero

    cdef void scan(self, Node* node, Order order, bint missing_left) noexcept nogil:
        cdef Py_ssize_t i, output
        cdef int64_t weight = 0
        cdef double score
        memset(self.errors, 0, node.n_rows * sizeof(double))
        for output in range(node.targets.n_outputs):
            self.sweep(node, order, output, False)
            self.sweep(node, order, output, True)
        for i in range(node.n_rows - 1):
            weight += node.pairs[order.members[i]].weight
            if order.ranks[i] < order.ranks[i + 1] and is_allowed(node, weight, i + 1):
                score = max(self.node_error - self.errors[i], 0.0) / node.weight
                if score > node.bar:
                    offer(
                        node, score, weight, self.middles[2 * i], self.middles[2 * i + 1],
                        order.ranks[i], missing_left,
                    )

    cdef void sweep(
        self, const Node* node, Order order, Py_ssize_t output, bint backwards
    ) noexcept nogil:
        """Add one side's error at each cut."""
        cdef Py_ssize_t step, cut, member, place, n_rows = node.n_rows
        cdef Py_ssize_t top_step = 1 << bit_length(n_rows) - 1
        cdef const Item* items = self.items + output * n_rows
        cdef Tally* tallies = self.tallies
        cdef Tally row, below, side = Tally(0, 0)
        cdef double median
        memset(tallies, 0, (n_rows + 1) * sizeof(Tally))
        for step in range(n_rows - 1):
            if step % POLL_ROWS == POLL_ROWS - 1 and self.is_stopped(self.owner):
                return
            cut = n_rows - 2 - step if backwards else step
            member = order.members[cut + backwards]
            place = self.places[output * n_rows + member]
            row = Tally(node.pairs[member].weight, node.pairs[member].weight * items[place].key)
            side = Tally(side.weight + row.weight, side.moment + row.moment)
            place += 1
            while place <= n_rows:
                tallies[place].weight += row.weight
                tallies[place].moment += row.moment
                place += place & -place
            if order.ranks[cut] >= order.ranks[cut + 1] or side.weight == 0:
                continue
            median = items[find(tallies, n_rows, top_step, (side.weight + 1) // 2, &below)].key
            self.errors[cut] += (
                side.moment - 2 * below.moment + median * (2 * below.weight - side.weight)
            )
            if node.sign:
                median += items[find(tallies, n_rows, top_step, side.weight // 2 + 1, &below)].key
                self.middles[2 * cut + backwards] = median / 2 + node.origins[output]


cdef inline Py_ssize_t find(
    const Tally* tallies, Py_ssize_t n_rows, Py_ssize_t step, int64_t weight, Tally* below
) noexcept nogil:
    """The first place at which the weights add up to `weight`, and the sums before it."""
    cdef Py_ssize_t place = 0
    below[0] = Tally(0, 0)
    while step:
        if place + step <= n_rows and below.weight + tallies[place + step].weight < weight:
            place += step
            below.weight += tallies[place].weight
            below.moment += tallies[place].moment
        step >>= 1
    return place
