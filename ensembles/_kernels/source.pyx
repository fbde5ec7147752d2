"""The seam between the leaf-wise grower and the rows.

The grower never sees a row. It asks for a leaf's histogram, is given the sums, and answers with
splits. The sums are exact, so a source may add them up from any number of shards, in any order.
"""

import numpy as np

from ensembles._kernels.layout cimport Layout
from ensembles._kernels.split cimport cells_in


cdef class HistogramSource:
    def root_histogram(self, Layout layout, int64_t n_rows):
        """Begin a tree, and return what `collect` gives for each slot, as (3, n_cells)."""
        cdef double[:, ::1] cells
        self.begin_tree()
        self.request(0, n_rows)
        slots = []
        for slot in range(layout.n_slots):
            cells = np.zeros((3, layout.slots[slot].n_cells))
            self.collect(slot, cells_in(&cells[0, 0], cells.shape[1]))
            slots.append(cells.base)
        return slots

    cdef int begin_tree(self) except -1 nogil:
        """Put all rows in leaf 0."""
        with gil:
            raise NotImplementedError

    cdef int split(self, const Route* route, int64_t n_rows) except -1 nogil:
        """Split a leaf of `n_rows` rows."""
        with gil:
            raise NotImplementedError

    cdef int request(self, int leaf, int64_t n_rows) except -1 nogil:
        """Prepare the histogram of a leaf of `n_rows` rows."""
        with gil:
            raise NotImplementedError

    cdef void collect(self, int slot, Cells out) noexcept nogil:
        """Write one slot of the requested histogram to `out`, as running sums over its cells.

        Called once for every used slot after each request, from any of the team's threads.
        """
