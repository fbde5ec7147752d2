from libc.stdint cimport int64_t, uint8_t, uint64_t

from ensembles._kernels.arithmetic cimport clamp
from ensembles._kernels.source cimport Cells


cdef struct Sums:
    double gradient, hessian, count


cdef struct Rules:
    double min_rows, min_hessian, l1, l2
    double lower, upper  # bounds on the values of a node and its children
    double level_smoothing  # a hessian that pulls rare levels to the middle of the order
    double level_cost  # taken off a categorical split's gain for each level that it orders
    double least_gain  # another feature's; a split with less need not be reported
    int monotone  # +1 if the left value may not exceed the right one, -1 for the reverse
    int n_random_cuts  # to try in each scan; zero for all
    uint64_t key  # draws them


cdef struct Split:
    double gain  # zero if there is no split
    Sums left, right
    int feature
    int64_t cut  # the last bin on the left; for a categorical feature, the last key
    bint rest_left  # where missing values go; for a categorical feature, levels with few rows
    bint has_missing  # among the node's rows


cdef inline Sums sums_at(Cells cells, Py_ssize_t index) noexcept nogil:
    return Sums(cells.gradient[index], cells.hessian[index], cells.count[index])


cdef inline Sums plus(Sums a, Sums b) noexcept nogil:
    return Sums(a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count)


cdef inline Sums minus(Sums a, Sums b) noexcept nogil:
    return Sums(a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count)


cdef inline Sums sum_of_run(Cells running, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef Sums up_to = sums_at(running, start + count - 1)
    return minus(up_to, sums_at(running, start - 1)) if start else up_to


cdef inline void put(Cells cells, Py_ssize_t index, Sums sums) noexcept nogil:
    cells.gradient[index] = sums.gradient
    cells.hessian[index] = sums.hessian
    cells.count[index] = sums.count


cdef inline Cells cells_in(double* memory, Py_ssize_t n_cells) noexcept nogil:
    return Cells(memory, memory + n_cells, memory + 2 * n_cells)


cdef inline double newton_step(Sums sums, const Rules* rules) noexcept nogil:
    cdef double curvature = sums.hessian + rules.l2
    cdef double slope = sums.gradient - clamp(sums.gradient, -rules.l1, rules.l1)
    return clamp(-slope / curvature if curvature > 0 else 0, rules.lower, rules.upper)


cdef void scan(
    Cells running, int start, int stop, Sums rest, Sums total, const Rules* rules, Split* best
) noexcept nogil
cdef bint may_hold_best(Cells sides, int count, Sums total, const Rules* rules) noexcept nogil
cdef void search_numeric(Cells running, int n_bins, const Rules* rules, Split* best) noexcept nogil
