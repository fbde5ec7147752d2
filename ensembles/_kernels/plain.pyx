"""Read a few rows straight from a float matrix, where the input layer would take most of the time.

Anything that is not exactly such a matrix is declined, and goes the general way.
"""

import numpy as np

cnp.import_array()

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


cdef inline Py_ssize_t code_of(Levels levels, double value) noexcept:
    cdef Py_ssize_t code = 0, size = levels.count
    while size > 1:
        code += size // 2 * (levels.values[code + size // 2] <= value)
        size -= size // 2
    return code if levels.values[code] == value else -1
