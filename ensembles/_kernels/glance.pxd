from libc.stdint cimport int32_t, uint8_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node
from ensembles._kernels.ranks cimport Ranks


cdef enum Verdict:
    WORTH_TRYING
    BEATEN
    UNVARYING


cdef class Glance:
    cdef Arena arena
    cdef Ranks ranks
    cdef Py_ssize_t max_rows
    cdef int32_t* numbers  # the features that are being judged
    cdef float* scores  # of those
    cdef uint8_t* verdicts  # by feature

    cdef bint suits(self, const Node* node) noexcept nogil
    cdef void judge(
        self, const Node* node, const int32_t* rows, const int32_t* features, Py_ssize_t count
    ) noexcept nogil
