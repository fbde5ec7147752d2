"""Choose the rows from which a round's splits are searched.

A row's size is the length of its gradients, with `hessian_weight` times its squared hessians added
under the root. It is kept with probability `floor + slope * size`, and always if its size exceeds
`threshold`. Its factor is then one over that probability, so that sums stay unbiased. A draw is
keyed by the row's number in the whole table.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport clamp, divide_up, random_bits
from ensembles._kernels.rounding cimport number_rows, scramble
from ensembles._kernels.team cimport Team

cdef enum:
    RUN = 1024

cdef float LARGEST = 1e37  # keeps a scaled gradient finite


@cython.final
cdef class RowSampler:
    """`marks` says which rows the last draw kept. `numbers` is as for `Rounded`."""

    cdef readonly object marks
    cdef Team team
    cdef int64_t n_rows
    cdef Arena arena
    cdef const uint32_t* numbers
    cdef uint8_t[::1] is_kept
    cdef float[::1] factors
    cdef const float[:, :, ::1] gradients
    cdef const float[:, ::1] unscaled
    cdef float[:, ::1] scaled
    cdef int64_t[:, ::1] n_kept  # a cache line for each worker
    cdef uint64_t key
    cdef double floor, slope, threshold, hessian_weight

    def __cinit__(self, Team team, int64_t n_rows, numbers=None):
        self.arena, self.team, self.n_rows = Arena(), team, n_rows
        if numbers is not None:
            self.numbers = <const uint32_t*>self.arena.hold(numbers, np.uint32)
        self.is_kept = self.marks = np.zeros(n_rows, np.uint8)
        self.factors, self.scaled = np.empty(n_rows, np.float32), np.empty((n_rows, 2), np.float32)

    def draw(
        self, uint64_t seed, uint64_t number, double floor, const float[:, :, ::1] gradients=None,
        double slope=0, double threshold=0, double hessian_weight=0,
    ):
        """Return how many rows are kept. With no `gradients`, all have the chance `floor`."""
        self.key, self.gradients = random_bits(~seed, number), gradients
        self.floor, self.slope, self.threshold = floor, slope, threshold
        self.hessian_weight = hessian_weight
        self.n_kept = counts = np.zeros((self.team.size, 16), np.int64)
        with nogil:
            self.team.run(draw_job, <void*>self, divide_up(self.n_rows, RUN), 4 * self.n_rows)
        return int(counts.sum())

    def scale(self, const float[:, ::1] pairs):
        """The pairs times their rows' factors; one for a row that was left out."""
        self.unscaled = pairs
        with nogil:
            self.team.run(scale_job, <void*>self, divide_up(self.n_rows, RUN), self.n_rows)
        return self.scaled.base

    cdef void draw_run(self, int64_t start, int count, int worker) noexcept nogil:
        cdef float[RUN] chances
        cdef uint8_t* is_kept = &self.is_kept[start]
        cdef float* factors = &self.factors[start]
        cdef uint32_t[RUN] rows
        cdef uint32_t low = self.key, high = self.key >> 32
        cdef float one = 1, scale = 1 << 24
        cdef int i, n_kept = 0
        self.find_chances(start, count, chances)
        number_rows(self.numbers, start, count, rows)
        for i in range(count):
            is_kept[i] = (
                <int>(scramble(scramble(rows[i] + low) ^ high) >> 8) < <int>(chances[i] * scale)
            )
            n_kept += is_kept[i]
        self.n_kept[worker, 0] += n_kept
        if self.gradients is not None:
            for i in range(count):
                factors[i] = one / (chances[i] if is_kept[i] else one)

    cdef void find_chances(self, int64_t start, int count, float* chances) noexcept nogil:
        cdef double[RUN] squares
        cdef const float* pairs
        cdef double size, gradient, hessian, weight = self.hessian_weight
        cdef double floor = self.floor, slope = self.slope, threshold = self.threshold
        cdef Py_ssize_t i, output
        if self.gradients is None:
            for i in range(count):
                chances[i] = floor
            return
        for i in range(count):
            squares[i] = 0
        for output in range(self.gradients.shape[0]):
            pairs = &self.gradients[output, start, 0]
            for i in range(count):
                gradient, hessian = pairs[2 * i], pairs[2 * i + 1]
                squares[i] += gradient * gradient + weight * (hessian * hessian)
        for i in range(count):
            size = sqrt(squares[i])
            chances[i] = 1.0 if size > threshold else clamp(floor + slope * size, 0, 1)

    cdef void scale_run(self, int64_t start, int count) noexcept nogil:
        cdef const float* pairs = &self.unscaled[start, 0]
        cdef const float* factors = &self.factors[start]
        cdef float* out = &self.scaled[start, 0]
        cdef float largest = LARGEST
        cdef Py_ssize_t i
        for i in range(count):
            out[2 * i] = max(min(pairs[2 * i] * factors[i], largest), -largest)
            out[2 * i + 1] = max(min(pairs[2 * i + 1] * factors[i], largest), -largest)


cdef void draw_job(void* sampler, int64_t run, int worker) noexcept nogil:
    cdef int count = min(<int64_t>RUN, (<RowSampler>sampler).n_rows - run * RUN)
    (<RowSampler>sampler).draw_run(run * RUN, count, worker)


cdef void scale_job(void* sampler, int64_t run, int _worker) noexcept nogil:
    cdef int count = min(<int64_t>RUN, (<RowSampler>sampler).n_rows - run * RUN)
    (<RowSampler>sampler).scale_run(run * RUN, count)
