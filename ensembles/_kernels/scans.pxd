from libc.stdint cimport int32_t, int64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node, Pair
from ensembles._kernels.medians cimport Medians
from ensembles._kernels.ordering cimport Order
from ensembles._kernels.ranks cimport Gathered


cdef class Scanner:
    cdef Arena arena
    cdef Medians medians  # only for absolute error
    cdef Order order, spare
    cdef int64_t* zeros  # the sums of the rows that a gather left out

    cdef void search(self, Node* node, Gathered* gathered) noexcept nogil
    cdef void scan(
        self, Node* node, Order order, Py_ssize_t count, Py_ssize_t n_zeros, bint missing_left
    ) noexcept nogil


cdef void scan_pairs(
    Node* node, Order order, Py_ssize_t count, Pair left, Py_ssize_t n_left, bint missing_left
) noexcept nogil


cdef inline void subtract_from_total(const Node* node, int64_t* sums) noexcept nogil:
    """Turn one side's sums into the other's."""
    cdef Py_ssize_t lane
    for lane in range(node.width):
        sums[lane] = node.total[lane] - sums[lane]
