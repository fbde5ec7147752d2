"""Choose the steps of the coarse and the fine grid, for gradients and for hessians."""

from libc.math cimport frexp, ldexp
from libc.stdint cimport int64_t
from libc.string cimport memset

from ensembles._kernels.rounding cimport MAX_STEPS, exponent_of

# The median gradient or hessian is 8 to 16 steps, so rounding adds about 0.1% to their variance.
cdef int MEDIAN_BITS = 4
cdef int ROWS_PER_OUTLIER = 128  # an outlier costs about as much as five other rows
cdef int RANGE_BITS = 9  # MAX_STEPS + 1
cdef double HEADROOM = 1.004  # more than (MAX_STEPS + 1) / MAX_STEPS
cdef int SPREAD_BITS = 2  # the median deviation of residuals is at least two steps
cdef int MIN_EXPONENT = 40  # keeps the reciprocal of a step within float32

cdef enum:
    CENTRE_ROWS = 31


def coarse_steps(const float[:, ::1] sample, bint are_residuals):
    """Steps that resolve the sample's median and reach nearly all of it; zeros if it is empty.

    A wild target shifts all residuals of the squared loss, and puts a crowd of them far out. Their
    step must resolve how the others differ, however many outliers that makes.
    """
    cdef int[256] counts
    cdef int side, exponent, row, n_rows = sample.shape[0]
    if n_rows == 0:
        return [0.0, 0.0]
    steps = []
    for side in range(2):
        memset(counts, 0, sizeof(counts))
        for row in range(n_rows):
            counts[exponent_of(sample[row, side] * HEADROOM)] += 1
        exponent = max(
            exponent_with(counts, n_rows // 2) - MEDIAN_BITS,
            exponent_with(counts, n_rows // ROWS_PER_OUTLIER) - RANGE_BITS,
        )
        if are_residuals and side == 0:
            exponent = min(exponent, spread_exponent(sample) - SPREAD_BITS)
        steps.append(ldexp(1, exponent - 126))
    return steps


cdef int exponent_with(const int* counts, int most_beyond) noexcept:
    cdef int exponent = 255, beyond = counts[255]
    while exponent > MIN_EXPONENT and beyond <= most_beyond:
        exponent -= 1
        beyond += counts[exponent]
    return exponent


cdef int spread_exponent(const float[:, ::1] sample):
    """Of the median distance of a gradient from that of a typical residual; 255 if it is zero."""
    cdef int[256] counts
    cdef int row, n_rows = sample.shape[0]
    cdef double centre = sorted(
        [
            sample[row, 0] / max(sample[row, 1], 1e-30)
            for row in range(0, n_rows, n_rows // CENTRE_ROWS)
        ]
    )[CENTRE_ROWS // 2]
    memset(counts, 0, sizeof(counts))
    for row in range(n_rows):
        counts[exponent_of(sample[row, 0] - centre * sample[row, 1])] += 1
    cdef int exponent = exponent_with(counts, n_rows // 2)
    return exponent if exponent > MIN_EXPONENT else 255


def fine_steps(coarse, const int64_t[:, ::1] outliers, int64_t n_table_rows):
    """The smallest steps at which no sum over the table's rows exceeds 2^50 steps."""
    cdef int exponent, side
    cdef double bound
    steps = []
    for side in range(2):
        bound = <double>n_table_rows * MAX_STEPS * <double>coarse[side]
        for exponent in range(256):
            if outliers[side, exponent]:
                bound += ldexp(outliers[side, exponent], exponent - 126)
        frexp(bound, &exponent)
        steps.append(ldexp(1, exponent - 50))
    return steps
