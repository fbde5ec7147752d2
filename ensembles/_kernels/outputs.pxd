from libc.stdint cimport int64_t


cpdef enum Output:
    RAW
    EXPONENTIAL
    PROBABILITY  # of each class; a single score is the log-odds of the second of two
    CLASS  # the number of the likeliest class
    SORTED  # each row's scores in rising order, as quantiles must be
    LABEL_PROBABILITY  # each score is the log-odds of a label of its own


cdef object new_result(Output output, int64_t n_rows, int n_scores)
cdef void write_result(
    Output output, const double* scores, Py_ssize_t stride, int n_scores, int count,
    void* result, int64_t start,
) noexcept nogil
