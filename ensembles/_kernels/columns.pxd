from libc.stdint cimport int64_t

from ensembles._kernels.arena cimport Arena


cdef struct Column:
    const char* data
    Py_ssize_t stride  # in bytes
    int dtype  # NumPy's type number
    const int64_t* entry_rows  # of a sparse column, whose data are doubles; otherwise NULL
    int64_t n_entries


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


cdef inline int64_t first_entry_from(const Column* column, int64_t row) noexcept nogil:
    """The first entry of a sparse column that is not before `row`."""
    cdef int64_t entry = 0, size = column.n_entries + 1
    while size > 1:
        entry += (size >> 1) & -<int64_t>(column.entry_rows[entry + (size >> 1) - 1] < row)
        size -= size >> 1
    return entry
