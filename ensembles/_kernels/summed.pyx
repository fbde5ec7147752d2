"""The histograms of rows that lie on several workers: each adds the others' sums to its own."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from ensembles._kernels.layout cimport Layout
from ensembles._kernels.partition cimport Route
from ensembles._kernels.source cimport Cells, HistogramSource
from ensembles._kernels.split cimport cells_in
from ensembles._kernels.team cimport Team


@cython.final
cdef class Summed(HistogramSource):
    """`own` has this worker's rows. Only the slots that the tree uses are sent."""

    cdef Team team
    cdef HistogramSource own
    cdef Layout layout
    cdef object spread
    cdef double share  # of the rows, which sizes the team's tasks
    cdef int64_t[::1] starts  # by slot
    cdef double[::1] sums
    cdef float[::1] narrow_sums

    def __cinit__(self, Team team, HistogramSource own, Layout layout, spread):
        self.team, self.own, self.layout = team, own, layout
        self.spread, self.share = spread, spread.n_here / spread.n_rows
        self.starts = np.zeros(layout.n_slots, np.int64)

    cdef int begin_tree(self) except -1 nogil:
        cdef int64_t size = 0
        cdef int slot
        for slot in self.layout.used_slots[:self.layout.n_used_slots]:
            self.starts[slot] = size
            size += 3 * <int64_t>self.layout.slots[slot].n_cells
        with gil:
            self.sums, self.narrow_sums = np.empty(size), np.empty(size, np.float32)
        return self.own.begin_tree()

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        return self.own.split(route, <int64_t>(self.share * n_rows))

    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil:
        self.own.request(leaf, <int64_t>(self.share * n_rows))
        self.team.run(collect_job, <void*>self, self.layout.n_used_slots, 2 * self.sums.shape[0])
        with gil:
            np.copyto(self.sums.base, self.spread.combine(self.narrowest(), self.merge))
        return 0

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        cdef size_t n_cells = self.layout.slots[slot].n_cells
        cdef const double* sums = &self.sums[self.starts[slot]]
        memcpy(out.gradient, sums, n_cells * sizeof(double))
        memcpy(out.hessian, sums + n_cells, n_cells * sizeof(double))
        memcpy(out.count, sums + 2 * n_cells, n_cells * sizeof(double))

    def merge(self, some, others):
        np.add(some, others, out=self.sums.base, dtype=np.float64)
        return self.narrowest()

    cdef narrowest(self):
        """Sums on the coarse grid mostly fit float32 without loss, which halves a message."""
        cdef Py_ssize_t cell
        cdef bint loses = False
        for cell in range(self.sums.shape[0]):
            self.narrow_sums[cell] = <float>self.sums[cell]
            loses |= self.narrow_sums[cell] != self.sums[cell]
        return self.sums.base if loses else self.narrow_sums.base

    cdef void collect_own(self, int slot) noexcept nogil:
        cdef double* own = &self.sums[self.starts[slot]]
        self.own.collect(slot, cells_in(own, self.layout.slots[slot].n_cells))


cdef void collect_job(void* summed, int64_t item, int _worker) noexcept nogil:
    (<Summed>summed).collect_own((<Summed>summed).layout.used_slots[item])
