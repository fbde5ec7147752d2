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
    cdef object add
    cdef double share  # of the rows, which sizes the team's tasks
    cdef int64_t[::1] starts  # by slot
    cdef double[::1] mine
    cdef const double[::1] sums

    def __cinit__(self, Team team, HistogramSource own, Layout layout, spread):
        self.team, self.own, self.layout = team, own, layout
        self.add, self.share = spread.add, spread.n_here / spread.n_rows
        self.starts = np.zeros(layout.n_slots, np.int64)

    cdef int begin_tree(self) except -1 nogil:
        cdef int64_t size = 0
        cdef int slot
        for slot in self.layout.used_slots[:self.layout.n_used_slots]:
            self.starts[slot] = size
            size += 3 * <int64_t>self.layout.slots[slot].n_cells
        with gil:
            self.mine = np.empty(size)
        return self.own.begin_tree()

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        return self.own.split(route, <int64_t>(self.share * n_rows))

    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil:
        self.own.request(leaf, <int64_t>(self.share * n_rows))
        self.team.run(collect_job, <void*>self, self.layout.n_used_slots, 2 * self.mine.shape[0])
        with gil:
            self.sums = self.add(self.mine.base)
        return 0

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        cdef size_t n_cells = self.layout.slots[slot].n_cells
        cdef const double* sums = &self.sums[self.starts[slot]]
        memcpy(out.gradient, sums, n_cells * sizeof(double))
        memcpy(out.hessian, sums + n_cells, n_cells * sizeof(double))
        memcpy(out.count, sums + 2 * n_cells, n_cells * sizeof(double))

    cdef void collect_own(self, int slot) noexcept nogil:
        cdef double* mine = &self.mine[self.starts[slot]]
        self.own.collect(slot, cells_in(mine, self.layout.slots[slot].n_cells))


cdef void collect_job(void* summed, int64_t item, int _worker) noexcept nogil:
    (<Summed>summed).collect_own((<Summed>summed).layout.used_slots[item])
