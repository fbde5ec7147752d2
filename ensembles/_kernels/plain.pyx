"""Read a numeric matrix and match its categories, which would cost more than predicting.

`accepts` and `read` serve a few rows of floats; anything else goes the general way.
"""

import numpy as np

from ensembles._kernels.columns cimport Columns, read_run

cnp.import_array()

cdef enum:
    RUN = 128  # rows that stay in L1 while each of their features is read

cdef int MAX_ROWS = 24  # one by one, these cost about as much as a block of a batch
FEW_ROWS = MAX_ROWS


cdef class PlainMatrix:
    """`levels` is `Schema.plain_levels`."""

    def __cinit__(self, levels):
        self.arena, self.width = Arena(), -1 if levels is None else len(levels)
        self.levels = <Levels*>self.arena.zeros(max(self.width, 0), sizeof(Levels))
        for feature, values in enumerate(levels or ()):
            if values is not None:
                # A last level that equals nothing gives an empty search a place to land.
                self.levels[feature].values = <const double*>self.arena.hold(
                    [*values, np.nan], np.float64
                )
                self.levels[feature].count = len(values)

    def encode(self, matrix):
        """The columns of a (features, rows) matrix of any size, with levels replaced by codes."""
        cdef Columns table = Columns(matrix)
        cdef const int[::1] features = np.array(
            [i for i in range(self.width) if self.levels[i].values != NULL], np.intc
        )
        cdef int[:, ::1] codes = np.empty((features.shape[0], table.n_rows), np.intc)
        cdef double[RUN] values
        cdef Py_ssize_t index, i, count, start = 0
        with nogil:
            while start < table.n_rows:
                count = min(<Py_ssize_t>RUN, table.n_rows - start)
                for index in range(features.shape[0]):
                    read_run(&table.at[features[index]], start, count, values)
                    for i in range(count):
                        codes[index, start + i] = code_of(self.levels[features[index]], values[i])
                start += count
        columns = list(matrix)
        for index in range(features.shape[0]):
            columns[features[index]] = codes.base[index]
        return columns

    cdef bint accepts(self, X) noexcept:
        return (
            type(X) is cnp.ndarray
            and (<cnp.ndarray>X).ndim == 2
            and (<cnp.ndarray>X).shape[1] == self.width
            and 0 < (<cnp.ndarray>X).shape[0] <= MAX_ROWS
            and cnp.PyArray_TYPE(X) in (cnp.NPY_FLOAT64, cnp.NPY_FLOAT32)
            and cnp.PyArray_ISBEHAVED_RO(X)
        )

    cdef void read(
        self, cnp.ndarray X, Py_ssize_t row, const int* features, int count, double* out
    ) noexcept:
        """Some features of one row: numbers as they are, and levels as codes."""
        cdef const char* cells = cnp.PyArray_BYTES(X) + row * X.strides[0]
        cdef const char* cell
        cdef Py_ssize_t i, stride = X.strides[1]
        cdef bint is_double = cnp.PyArray_TYPE(X) == cnp.NPY_FLOAT64
        for i in range(count):
            cell = cells + features[i] * stride
            out[i] = (<const double*>cell)[0] if is_double else (<const float*>cell)[0]
            if self.levels[features[i]].values != NULL:
                out[i] = code_of(self.levels[features[i]], out[i])


cdef inline Py_ssize_t code_of(Levels levels, double value) noexcept nogil:
    cdef Py_ssize_t code = 0, size = levels.count
    if 0 <= value < levels.count and levels.values[<int>value] == value:
        return <int>value  # the usual case: the levels are 0, 1, 2...
    while size > 1:
        code += size // 2 * (levels.values[code + size // 2] <= value)
        size -= size // 2
    return code if levels.values[code] == value else -1
