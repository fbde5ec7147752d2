from libc.stdint cimport int8_t, int32_t, int64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node
from ensembles._kernels.ranks cimport Ranks, RowSet
from ensembles._kernels.team cimport Team


cdef class Scouts:
    cdef Arena arena
    cdef Team team
    cdef Ranks ranks
    cdef list members
    cdef void** by_worker
    cdef const int8_t* monotone
    cdef const int32_t* features  # those with a byte a row come first
    cdef Py_ssize_t n_narrow

    cdef const Node* node
    cdef const RowSet* row_set
    cdef Py_ssize_t n_bundled, n_bundles  # of the narrow features, in this node
    cdef int64_t visit
    cdef double* scores  # by feature
    cdef double least  # a feature that scores less cannot win

    cdef int survey(self, Node* node, const RowSet* row_set) except -1 nogil
