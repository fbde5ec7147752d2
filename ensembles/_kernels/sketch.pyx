"""Project several outputs' gradients on one direction, so that one tree can be grown for all.

The tree's splits then serve that mixture of outputs, and another direction in each round serves
them all in turn (Iosipoi and Vakhrushev, 2022). Gradients are (n_outputs, n_rows, 2).
"""

cimport cython
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from ensembles._kernels.arithmetic cimport bits_of_float, divide_up
from ensembles._kernels.team cimport Team

cdef enum:
    RUN = 1024


@cython.final
cdef class Sketch:
    cdef Team team
    cdef const float[:, :, ::1] gradients
    cdef const float[::1] direction
    cdef float[:, ::1] pairs
    cdef uint32_t[:, ::1] largest  # the bits of a float, in a cache line for each worker

    def __cinit__(self, Team team, int64_t n_rows):
        self.team, self.pairs = team, np.empty((n_rows, 2), np.float32)

    def project(self, const float[:, :, ::1] gradients, const float[::1] direction):
        """The projected pairs, and the largest size of any of the outputs' own numbers."""
        cdef int64_t n_rows = self.pairs.shape[0]
        self.gradients, self.direction = gradients, direction
        self.largest = largest = np.zeros((self.team.size, 16), np.uint32)
        with nogil:
            self.team.run(run_job, <void*>self, divide_up(n_rows, RUN), n_rows * direction.shape[0])
        return self.pairs.base, float(largest.view(np.float32).max())

    cdef void project_run(self, int64_t start, Py_ssize_t count, int worker) noexcept nogil:
        cdef float[2 * RUN] sums
        cdef const float* pairs
        cdef float weight, square
        cdef uint32_t largest = self.largest[worker, 0]
        cdef Py_ssize_t i, output
        for i in range(2 * count):
            sums[i] = 0
        for output in range(self.direction.shape[0]):
            pairs, weight = &self.gradients[output, start, 0], self.direction[output]
            square = weight * weight
            for i in range(count):
                sums[2 * i] += weight * pairs[2 * i]
                sums[2 * i + 1] += square * pairs[2 * i + 1]
            for i in range(2 * count):
                largest = max(largest, bits_of_float(pairs[i]) & 0x7FFFFFFFU)
        cdef float* out = &self.pairs[start, 0]
        for i in range(2 * count):
            out[i] = sums[i]
        self.largest[worker, 0] = largest


cdef void run_job(void* sketch, int64_t run, int worker) noexcept nogil:
    cdef int64_t count = min(<int64_t>RUN, (<Sketch>sketch).pairs.shape[0] - run * RUN)
    (<Sketch>sketch).project_run(run * RUN, count, worker)
