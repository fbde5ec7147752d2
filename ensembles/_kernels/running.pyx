"""Turn one slot's cells into running sums. Each function leaves the cells that it reads zero.

`continues` is NULL for one sum through the whole slot, or as a bundle's layout gives it.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from ensembles._kernels.layout cimport BYTE_CELLS
from ensembles._kernels.rounding cimport unpack
from ensembles._kernels.split cimport Sums, plus, put, sums_at


cdef void spill(uint64_t* packed, Py_ssize_t n_cells, Pair step, Cells out) noexcept nogil:
    """Add packed cells to exact ones."""
    cdef Py_ssize_t cell
    cdef Pair pair
    cdef double count
    for cell in range(n_cells):
        pair = unpack(packed[cell], step, &count)
        out.gradient[cell] += pair.gradient
        out.hessian[cell] += pair.hessian
        out.count[cell] += count
    memset(packed, 0, n_cells * sizeof(uint64_t))


cdef void add_up_packed(
    uint64_t* packed, Py_ssize_t n_cells, const int8_t* continues, Pair step, Cells out
) noexcept nogil:
    cdef uint64_t[BYTE_CELLS] running
    cdef uint64_t so_far = 0
    cdef Py_ssize_t cell
    cdef Pair pair
    cdef double count
    for cell in range(n_cells):
        if continues != NULL:
            so_far &= <int64_t>continues[cell]
        so_far += packed[cell]
        running[cell] = so_far
    memset(packed, 0, n_cells * sizeof(uint64_t))
    for cell in range(n_cells):
        pair = unpack(running[cell], step, &count)
        put(out, cell, Sums(pair.gradient, pair.hessian, count))


cdef void add_up_exact(
    Cells exact, Py_ssize_t n_cells, const int8_t* continues, Cells out
) noexcept nogil:
    if continues == NULL:
        add_up_in_pairs(exact, n_cells, out)
    else:
        add_up_runs(exact, n_cells, continues, out)
    memset(exact.gradient, 0, n_cells * sizeof(double))
    memset(exact.hessian, 0, n_cells * sizeof(double))
    memset(exact.count, 0, n_cells * sizeof(double))


cdef inline void add_up_in_pairs(Cells exact, Py_ssize_t n_cells, Cells out) noexcept nogil:
    """Two cells a step, which halves the chain of dependent additions."""
    cdef Sums first, so_far = Sums(0, 0, 0)
    cdef Py_ssize_t pair
    for pair in range(n_cells // 2):
        first = sums_at(exact, 2 * pair)
        put(out, 2 * pair, plus(so_far, first))
        so_far = plus(so_far, plus(first, sums_at(exact, 2 * pair + 1)))
        put(out, 2 * pair + 1, so_far)
    if n_cells % 2:
        put(out, n_cells - 1, plus(so_far, sums_at(exact, n_cells - 1)))


cdef inline void add_up_runs(
    Cells exact, Py_ssize_t n_cells, const int8_t* continues, Cells out
) noexcept nogil:
    cdef Sums so_far = Sums(0, 0, 0)
    cdef Py_ssize_t cell
    cdef double carried
    for cell in range(n_cells):
        carried = -continues[cell]
        so_far = Sums(carried * so_far.gradient, carried * so_far.hessian, carried * so_far.count)
        so_far = plus(so_far, sums_at(exact, cell))
        put(out, cell, so_far)
