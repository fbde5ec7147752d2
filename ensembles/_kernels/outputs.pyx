"""From raw scores, laid out (n_scores, rows), to what a prediction method returns."""

cimport numpy as cnp

import numpy as np

from ensembles._kernels.arithmetic cimport exp

cnp.import_array()


def from_scores(const double[:, :] scores, Output output):
    """`scores` is (n_rows, n_scores)."""
    cdef const double[:, ::1] by_row = np.ascontiguousarray(scores.base)
    cdef int64_t row
    result = new_result(output, by_row.shape[0], by_row.shape[1])
    cdef void* data = cnp.PyArray_DATA(result)
    with nogil:
        for row in range(by_row.shape[0]):
            write_result(output, &by_row[row, 0], 1, by_row.shape[1], 1, data, row)
    return result


cdef object new_result(Output output, int64_t n_rows, int n_scores):
    cdef cnp.npy_intp[2] shape
    shape[0], shape[1] = n_rows, max(n_scores, 2 if output == PROBABILITY else 1)
    if output == CLASS:
        return cnp.PyArray_SimpleNew(1, shape, cnp.NPY_INTP)
    return cnp.PyArray_SimpleNew(
        2 if n_scores > 1 or output in (PROBABILITY, SORTED) else 1, shape, cnp.NPY_FLOAT64
    )


cdef void write_result(
    Output output, const double* scores, Py_ssize_t stride, int n_scores, int count,
    void* result, int64_t start,
) noexcept nogil:
    """Write rows `start` to `start + count - 1` of an array from `new_result`."""
    cdef double* out = <double*>result + start * n_scores
    cdef Py_ssize_t i, k
    cdef double odds
    if output == CLASS:
        for i in range(count):
            (<cnp.npy_intp*>result)[start + i] = (
                scores[i] > 0 if n_scores == 1 else highest(scores + i, stride, n_scores)
            )
    elif output == PROBABILITY and n_scores == 1:
        out += start
        for i in range(count):
            odds = exp(scores[i])
            out[2 * i], out[2 * i + 1] = 1 / (1 + odds), odds / (1 + odds)
    elif output == PROBABILITY:
        for i in range(count):
            softmax(scores + i, stride, n_scores, out + i * n_scores)
    else:
        for k in range(n_scores):
            for i in range(count):
                out[i * n_scores + k] = scores[k * stride + i]
        if output == EXPONENTIAL:
            for i in range(count * n_scores):
                out[i] = exp(out[i])
        elif output == LABEL_PROBABILITY:
            for i in range(count * n_scores):
                odds = exp(out[i])
                out[i] = odds / (1 + odds)
        elif output == SORTED:
            for i in range(count):
                sort_by_insertion(out + i * n_scores, n_scores)


cdef inline void sort_by_insertion(double* values, int count) noexcept nogil:
    """Quantiles seldom cross, so this takes about one comparison for each."""
    cdef Py_ssize_t k, place
    for k in range(1, count):
        place = k
        while place > 0 and values[place - 1] > values[place]:
            values[place - 1], values[place] = values[place], values[place - 1]
            place -= 1


cdef inline Py_ssize_t highest(const double* scores, Py_ssize_t stride, int count) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    cdef double top = scores[0]
    for k in range(1, count):
        best = k if scores[k * stride] > top else best
        top = max(top, scores[k * stride])
    return best


cdef inline void softmax(
    const double* scores, Py_ssize_t stride, int count, double* out
) noexcept nogil:
    cdef double total = 0, top = scores[highest(scores, stride, count) * stride]
    cdef Py_ssize_t k
    for k in range(count):
        out[k] = exp(scores[k * stride] - top)
    for k in range(count):
        total += out[k]
    for k in range(count):
        out[k] /= total
