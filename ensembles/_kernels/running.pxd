from libc.stdint cimport int8_t, uint64_t

from ensembles._kernels.rounding cimport Pair
from ensembles._kernels.source cimport Cells

ctypedef fused Sum:
    uint64_t
    double


cdef void spill(uint64_t* packed, Py_ssize_t n_cells, Pair step, Cells out) noexcept nogil
cdef void add_up_packed(
    uint64_t* packed, Py_ssize_t n_cells, const int8_t* continues, Pair step, Cells out
) noexcept nogil
cdef void add_up_exact(
    Cells exact, Py_ssize_t n_cells, const int8_t* continues, Cells out
) noexcept nogil


cdef inline void drain(Sum* sums, Py_ssize_t n_cells, Sum* out) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells):
        out[cell] += sums[cell]
        sums[cell] = 0
