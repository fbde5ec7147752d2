from libc.stdint cimport int32_t, uint8_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.cells cimport Cells
from ensembles._kernels.criteria cimport Node, Pair
from ensembles._kernels.ordering cimport Item
from ensembles._kernels.ranks cimport Gathered


cdef class Levels:
    cdef Arena arena
    cdef Cells cells
    cdef int32_t* ranks  # of the node's rows, while the gathered ones are replaced
    cdef Pair* sums  # by rank, like the next two
    cdef int32_t* places  # in the order being tried, from 1; all zero between searches
    cdef uint8_t* goes_right  # under the best cut
    cdef Item* items  # the levels in the node
    cdef Item* spare
    cdef Py_ssize_t n_items

    cdef void search(
        self, Node* node, Gathered* gathered, uint64_t bits, bint is_random, bint is_exact
    ) noexcept nogil
    cdef void order_by_lane(self, const Node* node, Py_ssize_t lane) noexcept nogil
    cdef void try_order(self, Node* node, Gathered* gathered, int32_t n_places) noexcept nogil
