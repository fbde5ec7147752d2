cimport numpy as cnp

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.derive cimport Deriver


cdef struct Levels:
    const double* values  # ascending; NULL for a numeric feature
    int count


cdef class PlainMatrix:
    cdef Arena arena
    cdef object convert
    cdef Deriver deriver
    cdef int width
    cdef Levels* levels

    cdef cnp.ndarray matrix_of(self, X)
    cdef bint accepts(self, X) noexcept
    cdef void read(
        self, cnp.ndarray X, Py_ssize_t row, const int* features, int count, double* out
    ) noexcept
