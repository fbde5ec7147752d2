from libc.stdint cimport int32_t, int64_t, uint8_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.criteria cimport Node, Pair
from ensembles._kernels.ranks cimport Gathered
from ensembles._kernels.scans cimport Scanner


cdef class Cells:
    cdef Arena arena
    cdef Scanner scanner
    cdef int64_t* sums  # (cells, width)
    cdef int32_t* counts  # of rows up to each cell's end; only kept where `min_rows` needs them
    cdef uint8_t* is_promising
    cdef Py_ssize_t n_cells  # without the one after them, for missing values
    cdef int32_t low, high
    cdef int shift

    cdef void search(self, Node* node, Gathered* gathered, bint is_exact) noexcept nogil
    cdef void add_up(self, const Node* node, Gathered* gathered) noexcept nogil
    cdef void scan(self, Node* node, Py_ssize_t n_missing, bint missing_left) noexcept nogil
    cdef void refine(self, Node* node, Gathered* gathered) noexcept nogil
    cdef void mark_promising(self, const Node* node, Pair left) noexcept nogil
