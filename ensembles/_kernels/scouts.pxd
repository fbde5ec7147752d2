from libc.stdint cimport int8_t, int32_t, int64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node, Pair
from ensembles._kernels.ranks cimport Ranks, RowSet
from ensembles._kernels.team cimport Team


cdef class Scouts:
    cdef Arena arena
    cdef Team team
    cdef Ranks ranks
    cdef list members
    cdef void** by_worker
    cdef const int8_t* monotone
    cdef const int32_t* features  # the narrow ones, then those that list entries, then the rest
    cdef Py_ssize_t n_narrow, first_listed, n_listed

    cdef const Node* node
    cdef const RowSet* row_set
    cdef Py_ssize_t n_bundles, first_single  # the items of a survey: bundles, then single features
    cdef Pair* by_row  # zero for the rows outside the node
    cdef bint has_rows  # whether that is filled in
    cdef int64_t visit
    cdef double* scores  # by feature
    cdef double least  # a feature that scores less cannot win

    cdef int survey(self, Node* node, const RowSet* row_set) except -1 nogil
    cdef void spread_pairs(self, bint clears) noexcept nogil
