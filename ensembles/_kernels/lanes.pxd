from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node

cdef enum:
    BY_LANE = -1  # in place of a cut's rank


cdef enum Outcome:
    DECLINED  # the feature must be tried by its ranks
    CONSTANT
    TRIED


cdef class Lanes:
    cdef Arena arena
    cdef const float* keys  # (n_rows, stride)
    cdef Py_ssize_t stride
    cdef const int32_t* lane_of  # each feature's column of `keys`, or -1
    cdef const uint8_t* is_rounded  # by lane, like all that follow
    cdef float* lows
    cdef float* highs
    cdef float* thresholds
    cdef int32_t* counts  # of the rows that go left
    cdef int64_t* weights
    cdef int64_t* values
    cdef int32_t* class_weights  # (vectors, classes, lanes of a vector)
    cdef Py_ssize_t max_width
    cdef int32_t* members  # of a left side that is added up row by row
    cdef uint64_t* visits  # for each vector, the last node that it was worked out for
    cdef uint64_t visit

    cdef Outcome try_cut(self, Node* node, const int32_t* rows, uint64_t key) noexcept nogil
    cdef void draw(
        self, const Node* node, const int32_t* rows, Py_ssize_t first, uint64_t key
    ) noexcept nogil
