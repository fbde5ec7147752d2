from libc.stdint cimport int32_t, int64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node
from ensembles._kernels.ordering cimport Item, Order


cdef struct Tally:
    int64_t weight
    double moment  # weight times target


cdef class Medians:
    cdef Arena arena
    cdef Item* items  # for each output, the node's targets in ascending order
    cdef Item* spare
    cdef int32_t* places  # for each output, each member's place among `items`
    cdef Tally* tallies
    cdef double* errors  # of both sides of the cut after each row
    cdef double* middles  # the left and the right median at each cut
    cdef double node_error
    cdef bint (*is_stopped)(void* owner) noexcept nogil  # if so, a scan's result is not used
    cdef void* owner

    cdef void prepare(self, Node* node, const int32_t* rows) noexcept nogil
    cdef void scan(self, Node* node, Order order, bint missing_left) noexcept nogil
    cdef void sweep(
        self, const Node* node, Order order, Py_ssize_t output, bint backwards
    ) noexcept nogil
