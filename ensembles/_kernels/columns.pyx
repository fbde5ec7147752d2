"""Read a table's columns where they lie, a short run of values at a time, as doubles.

A column is a native-endian, aligned array of any real type and stride. Categories are integer
codes, negative where missing. A sparse column is its entries and their rows, in ascending order.
This is the only kernel that knows about dtypes.
"""

cimport numpy as cnp
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from libc.string cimport memset

import numpy as np

cnp.import_array()

ctypedef fused Number:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# By kind and size, since C's integer types have several type numbers for one width.
cdef dict TYPE_NUMBERS = {
    ("f", 8): cnp.NPY_FLOAT64,
    ("f", 4): cnp.NPY_FLOAT32,
    ("i", 1): cnp.NPY_INT8,
    ("i", 2): cnp.NPY_INT16,
    ("i", 4): cnp.NPY_INT32,
    ("i", 8): cnp.NPY_INT64,
    ("b", 1): cnp.NPY_UINT8,
    ("u", 1): cnp.NPY_UINT8,
    ("u", 2): cnp.NPY_UINT16,
    ("u", 4): cnp.NPY_UINT32,
    ("u", 8): cnp.NPY_UINT64,
}


cdef class Columns:
    """`arrays` is a list of columns, or a dense or CSR matrix of shape (n_features, n_rows)."""

    def __cinit__(self, arrays):
        cdef int feature
        cdef Py_ssize_t step
        self.arrays = arrays
        is_sparse = hasattr(arrays, "indptr")
        self.n_features, self.n_rows = arrays.shape if is_sparse else (len(arrays), len(arrays[0]))
        self.arena = Arena()
        self.at = <Column*>self.arena.zeros(self.n_features, sizeof(Column))
        if is_sparse:
            point_at_entries(self, arrays)
            return
        if isinstance(arrays, np.ndarray):
            self.at[0] = column_of(arrays[0])
            step = arrays.strides[0]
            for feature in range(1, self.n_features):
                self.at[feature] = self.at[0]
                self.at[feature].data += feature * step
            return
        for feature, array in enumerate(arrays):
            if len(array) != self.n_rows:
                raise ValueError("the columns differ in length")
            self.at[feature] = column_of(array)

    def take(self, int feature, const int64_t[::1] rows):
        """One column's values at `rows`, as float64."""
        cdef double[::1] out = np.empty(rows.shape[0])
        if rows.shape[0]:
            with nogil:
                read_rows(&self.at[feature], &rows[0], rows.shape[0], &out[0])
        return out.base


cdef point_at_entries(Columns columns, matrix):
    cdef const double* data = <const double*>columns.arena.hold(matrix.data, np.float64)
    cdef const int64_t* rows = <const int64_t*>columns.arena.hold(matrix.indices, np.int64)
    cdef const int64_t* starts = <const int64_t*>columns.arena.hold(matrix.indptr, np.int64)
    cdef Py_ssize_t feature
    for feature in range(columns.n_features):
        columns.at[feature] = Column(
            <const char*>(data + starts[feature]), sizeof(double), cnp.NPY_FLOAT64,
            rows + starts[feature], starts[feature + 1] - starts[feature],
        )


cdef Column column_of(array) except *:
    """The caller keeps `array` alive."""
    cdef cnp.ndarray checked = <cnp.ndarray?>array
    dtype = TYPE_NUMBERS.get((array.dtype.kind, array.itemsize))
    if dtype is None or checked.ndim != 1 or not cnp.PyArray_ISBEHAVED_RO(checked):
        raise TypeError(f"cannot read a {array.ndim}-dimensional column of {array.dtype} in place")
    return Column(cnp.PyArray_BYTES(checked), checked.strides[0], dtype, NULL, 0)


cdef void read_run(const Column* column, int64_t start, int count, double* out) noexcept nogil:
    if column.entry_rows == NULL:
        read(column, column.data + start * column.stride, NULL, count, out)
        return
    cdef int64_t entry = first_entry_from(column, start)
    memset(out, 0, count * sizeof(double))
    while entry < column.n_entries and column.entry_rows[entry] < start + count:
        out[column.entry_rows[entry] - start] = (<const double*>column.data)[entry]
        entry += 1


cdef void read_rows(
    const Column* column, const int64_t* rows, int count, double* out
) noexcept nogil:
    cdef int i
    if column.entry_rows == NULL:
        read(column, column.data, rows, count, out)
    else:
        for i in range(count):
            read_run(column, rows[i], 1, out + i)


cdef void read(
    const Column* column, const char* data, const int64_t* rows, int count, double* out
) noexcept nogil:
    if column.dtype == cnp.NPY_FLOAT64:
        convert(<const double*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_FLOAT32:
        convert(<const float*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_INT8:
        convert(<const int8_t*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_INT16:
        convert(<const int16_t*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_INT32:
        convert(<const int32_t*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_INT64:
        convert(<const int64_t*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_UINT8:
        convert(<const uint8_t*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_UINT16:
        convert(<const uint16_t*>data, column.stride, rows, count, out)
    elif column.dtype == cnp.NPY_UINT32:
        convert(<const uint32_t*>data, column.stride, rows, count, out)
    else:
        convert(<const uint64_t*>data, column.stride, rows, count, out)


cdef inline void convert(
    const Number* data, Py_ssize_t stride, const int64_t* rows, int count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if rows != NULL:
        for i in range(count):
            out[i] = <double>(<const Number*>(<const char*>data + rows[i] * stride))[0]
    elif stride == sizeof(Number):
        for i in range(count):
            out[i] = <double>data[i]
    else:
        for i in range(count):
            out[i] = <double>(<const Number*>(<const char*>data + i * stride))[0]
