from libc.stdint cimport int64_t

from ensembles._kernels.partition cimport Route


cdef struct Cells:
    double* gradient
    double* hessian
    double* count


cdef class HistogramSource:
    cdef int begin_tree(self) except -1 nogil
    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil
    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil
    cdef void collect(self, int slot, Cells out) noexcept nogil
