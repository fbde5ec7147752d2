"""Round one tree's gradients and hessians so that sums of them are exact, whatever their order.

There are two grids, both powers of two. On the fine one, any sum over rows fits a double without
error; leaves use it. On the coarse one a row takes a few bits, and a histogram cell gains gradient,
hessian and count in one integer addition. The coarse step is chosen for the bulk of the rows;
outliers beyond its reach enter histograms on the fine grid, so one wild target or weight costs the
other rows nothing. In a small table every row counts as an outlier.

A row is rounded up or down at random, by a fraction that is its own for the whole fit. Its word
therefore seldom changes from one round to the next, and the root's histogram needs only the
changes. `steps` chooses the grids, from a sample and from counts that add up across shards.
"""

from libc.string cimport memset

import numpy as np

from ensembles._kernels.arithmetic cimport divide_up

cdef enum:
    RUN = 1024
    FRACTION_BITS = 12


cdef class Rounded:
    """The rounded gradients of `n_rows` rows. `numbers` are theirs in a larger table, if any."""

    def __cinit__(self, Team team, int64_t n_rows, int n_outputs, numbers=None):
        self.arena, self.team, self.n_rows, self.n_outputs = Arena(), team, n_rows, n_outputs
        if numbers is not None:
            self.numbers = <const uint32_t*>self.arena.hold(numbers, np.uint32)
        self.all_words = <uint32_t*>self.arena.zeros(n_outputs * n_rows, sizeof(uint32_t))
        self.changes = <uint32_t*>self.arena.zeros(n_rows, sizeof(uint32_t))
        self.marks = <uint8_t*>self.arena.zeros(n_rows + 8, 1)
        self.last_steps = <Pair*>self.arena.zeros(n_outputs, sizeof(Pair))

    def take(self, const float[:, ::1] gradients, int output):
        self.gradients, self.output = gradients, output
        self.words, self.from_zero = self.all_words + output * self.n_rows, False

    def round_coarsely(self, steps):
        """Round to `steps` (none if they are zero), and count the exponents of the outliers."""
        cdef Pair* last = &self.last_steps[self.output]
        self.from_zero |= [last.gradient, last.hessian] != steps
        self.coarse_step = last[0] = Pair(steps[0], steps[1])
        counts = np.zeros((self.team.size, 2, 256), np.int64)
        self.outlier_exponents = counts
        with nogil:
            self.team.run(round_job, <void*>self, divide_up(self.n_rows, RUN), 2 * self.n_rows)
        cdef int64_t* totals = &self.outlier_exponents[0, 0, 0]
        cdef int64_t place, n_outliers = 0
        for place in range(512, 512 * self.team.size):
            totals[place % 512] += totals[place]
        for place in range(512):
            n_outliers += totals[place]
        self.has_outliers = n_outliers > 0
        return counts[0]

    def set_fine_steps(self, steps):
        self.fine_rounder = Pair(rounder_for(steps[0]), rounder_for(steps[1]))

    cdef void round_rows(self, int64_t start, int count, int worker) noexcept nogil:
        cdef uint32_t[RUN] rounded
        cdef const float* pairs = &self.gradients[start, 0]
        cdef uint32_t* words = self.words + start
        cdef bint has_outliers = True
        cdef Py_ssize_t i
        if self.from_zero:
            memset(words, 0, count * sizeof(uint32_t))
        if self.coarse_step.gradient > 0:
            number_rows(self.numbers, start, count, rounded)
            has_outliers = round_run(pairs, count, self.coarse_step, rounded)
            replace_words(
                rounded, count, self.from_zero, words, self.changes + start, self.marks + start
            )
        for i in range(count if has_outliers else 0):
            if words[i] == OUTLIER:
                self.outlier_exponents[worker, 0, exponent_of(pairs[2 * i])] += 1
                self.outlier_exponents[worker, 1, exponent_of(pairs[2 * i + 1])] += 1


cdef void round_job(void* rounded, int64_t run, int worker) noexcept nogil:
    cdef int count = min(<int64_t>RUN, (<Rounded>rounded).n_rows - run * RUN)
    (<Rounded>rounded).round_rows(run * RUN, count, worker)


cdef inline bint round_run(
    const float* pairs, int count, Pair step, uint32_t* words
) noexcept nogil:
    """Replace the rows' numbers by their words, and return whether there was an outlier."""
    cdef float gradient_scale = (1 << FRACTION_BITS) / step.gradient
    cdef float hessian_scale = (1 << FRACTION_BITS) / step.hessian
    cdef float gradient, hessian, limit = MAX_STEPS << FRACTION_BITS, zero = 0
    cdef uint32_t word, fits, all_fit = 1
    cdef int i, noise
    for i in range(count):
        gradient, hessian = pairs[2 * i] * gradient_scale, pairs[2 * i + 1] * hessian_scale
        fits = (abs(gradient) <= limit) & (hessian <= limit)
        gradient, hessian = (gradient if fits else zero), (hessian if fits else zero)
        # Add a random fraction of a step, then drop the fraction.
        noise = scramble(words[i]) >> (32 - 2 * FRACTION_BITS)
        word = ZERO_WORD + ((<int>gradient + (noise >> FRACTION_BITS)) >> FRACTION_BITS)
        noise &= (1 << FRACTION_BITS) - 1
        word += <uint32_t>((<int>hessian + noise) >> FRACTION_BITS) << HESSIAN_SHIFT
        words[i] = word if fits else OUTLIER
        all_fit &= fits
    return not all_fit


cdef inline void replace_words(
    const uint32_t* rounded, int count, bint mark_all, uint32_t* words, uint32_t* changes,
    uint8_t* marks,
) noexcept nogil:
    cdef uint32_t old, new, zero = ZERO_WORD
    cdef int i
    for i in range(count):
        old = zero if words[i] == OUTLIER else words[i]
        new = zero if rounded[i] == OUTLIER else rounded[i]
        words[i], changes[i] = rounded[i], zero + new - old
        marks[i] = (mark_all | (new != old)) << HAS_CHANGED | (rounded[i] == OUTLIER) << IS_OUTLIER
