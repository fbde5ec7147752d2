from libc.stdint cimport int64_t

from ensembles._kernels.arena cimport Arena


cdef struct Column:
    const char* data
    Py_ssize_t stride  # in bytes
    int dtype  # NumPy's type number


cdef class Columns:
    cdef Arena arena
    cdef object arrays
    cdef Column* at
    cdef readonly int64_t n_rows
    cdef readonly int n_features


cdef Column column_of(array) except *
cdef void read_run(const Column* column, int64_t start, int count, double* out) noexcept nogil
cdef void read_rows(
    const Column* column, const int64_t* rows, int count, double* out
) noexcept nogil
