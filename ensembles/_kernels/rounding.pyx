"""Round one tree's gradients and hessians so that sums of them are exact, whatever their order.

There are two grids, both powers of two. On the fine one, any sum over rows fits a double without
error; leaves use it. On the coarse one a row takes about ten bits, rounded at random, and a
histogram cell gains gradient, hessian and count in one integer addition. The coarse step is chosen
for the bulk of the rows; outliers beyond its reach enter histograms on the fine grid, so one wild
target or weight costs the other rows nothing. In a small table every row counts as an outlier.

Steps are chosen from counts of float32 exponents, which add up across shards.
"""

from libc.math cimport frexp, ldexp

import numpy as np

from ensembles._kernels.arithmetic cimport (
    bits_of_float,
    divide_up,
    random_below,
    random_bits,
    rounder_for,
)

cdef int64_t MAX_EXACT_ROWS = 4096  # up to here the split search outweighs the histograms
cdef int64_t SAMPLE_ROWS = 2048
cdef int64_t ROWS_PER_OUTLIER = 128  # an outlier costs about as much as five other rows
cdef int MIN_EXPONENT = 30  # keeps the reciprocal of a step within float32
cdef double HEADROOM = 1.002  # more than 1024 / MAX_STEPS

cdef enum:
    RUN = 512


cdef class Rounded:
    """The rounded gradients of `n_rows` rows, numbered from `first_row` in the whole table."""

    def __cinit__(self, Team team, int64_t n_rows, int64_t first_row=0):
        self.arena, self.team, self.n_rows, self.first_row = Arena(), team, n_rows, first_row
        self.words = <uint32_t*>self.arena.zeros(n_rows, sizeof(uint32_t))

    def sample_exponents(self, const float[:, ::1] gradients, int64_t n_table_rows):
        """Take new `gradients`, and count the exponents in this shard's part of a fixed sample."""
        cdef int64_t[:, ::1] counts = np.zeros((2, 256), np.int64)
        cdef int64_t draw, row
        self.gradients = gradients
        for draw in range(SAMPLE_ROWS if n_table_rows > MAX_EXACT_ROWS else 0):
            row = random_below(0, draw, n_table_rows) - self.first_row
            if 0 <= row < self.n_rows:
                counts[0, exponent_of(gradients[row, 0] * HEADROOM)] += 1
                counts[1, exponent_of(gradients[row, 1] * HEADROOM)] += 1
        return counts.base

    def round_coarsely(self, steps, uint64_t tree):
        """Round to `steps` (none if they are zero), and count the exponents of the outliers."""
        self.coarse_step = Pair(steps[0], steps[1])
        self.key = random_bits(0, tree)
        counts = np.zeros((self.team.size, 2, 256), np.int64)
        self.outlier_exponents = counts
        with nogil:
            self.team.run(round_job, <void*>self, divide_up(self.n_rows, RUN), 2 * self.n_rows)
        return counts.sum(axis=0)

    def set_fine_steps(self, steps):
        self.fine_rounder = Pair(rounder_for(steps[0]), rounder_for(steps[1]))

    cdef void round_rows(self, int64_t start, int64_t stop, int worker) noexcept nogil:
        cdef const float* pairs = &self.gradients[start, 0]
        cdef uint32_t* words = self.words + start
        cdef Py_ssize_t i
        if self.coarse_step.gradient > 0 and not round_run(
            pairs, stop - start, self.coarse_step, self.key + (self.first_row + start), words
        ):
            return
        for i in range(stop - start):
            if words[i] == OUTLIER:
                self.outlier_exponents[worker, 0, exponent_of(pairs[2 * i])] += 1
                self.outlier_exponents[worker, 1, exponent_of(pairs[2 * i + 1])] += 1


cdef void round_job(void* rounded, int64_t run, int worker) noexcept nogil:
    cdef int64_t stop = min((run + 1) * RUN, (<Rounded>rounded).n_rows)
    (<Rounded>rounded).round_rows(run * RUN, stop, worker)


cdef inline bint round_run(
    const float* pairs, int count, Pair step, uint32_t counter, uint32_t* words
) noexcept nogil:
    """Returns whether there was an outlier."""
    cdef float gradient_scale = 1 / step.gradient, hessian_scale = 1 / step.hessian
    cdef float gradient, hessian, limit = MAX_STEPS, fraction = 4096, zero = 0
    cdef uint32_t noise, word, fits, all_fit = 1
    cdef int i
    for i in range(count):
        gradient, hessian = pairs[2 * i] * gradient_scale, pairs[2 * i + 1] * hessian_scale
        fits = (abs(gradient) <= limit) & (hessian <= limit)
        gradient, hessian = (gradient if fits else zero), (hessian if fits else zero)
        noise = scramble(counter + i)
        # In 4096ths of a step: add a random fraction, then drop the fraction.
        word = <int>(gradient * fraction) + (GRADIENT_BIAS << 12) + (noise >> 20) >> 12
        word |= (<int>(hessian * fraction) + (noise >> 8 & 4095) >> 12) << HESSIAN_SHIFT
        words[i] = word if fits else OUTLIER
        all_fit &= fits
    return not all_fit


cdef inline uint32_t scramble(uint32_t bits) noexcept nogil:
    bits *= 0x9E3779B1U
    bits = (bits ^ bits >> 15) * 0x85EBCA77U
    return bits ^ bits >> 13


cdef inline int exponent_of(float value) noexcept nogil:
    """The biased exponent e, so that |value| < 2^(e - 126)."""
    return bits_of_float(value) >> 23 & 255


def coarse_steps(const int64_t[:, ::1] sample):
    """The smallest steps that reach nearly all of the sample; zeros if it is empty."""
    cdef int exponent
    cdef int64_t beyond
    steps = []
    for side in range(2):
        exponent, beyond = 255, sample[side, 255]
        while exponent > MIN_EXPONENT and beyond <= SAMPLE_ROWS // ROWS_PER_OUTLIER:
            exponent -= 1
            beyond += sample[side, exponent]
        steps.append(ldexp(1.0 / GRADIENT_BIAS, exponent - 126))
    return steps if np.any(sample) else [0.0, 0.0]


def fine_steps(coarse, const int64_t[:, ::1] outliers, int64_t n_table_rows):
    """The smallest steps at which no sum over the table's rows exceeds 2^50 steps."""
    cdef int exponent, side
    cdef double bound
    steps = []
    for side in range(2):
        bound = <double>n_table_rows * GRADIENT_BIAS * <double>coarse[side]
        for exponent in range(256):
            if outliers[side, exponent]:
                bound += ldexp(outliers[side, exponent], exponent - 126)
        frexp(bound, &exponent)
        steps.append(ldexp(1, exponent - 50))
    return steps
