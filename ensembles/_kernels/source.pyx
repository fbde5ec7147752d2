"""The seam between the leaf-wise grower and the rows.

The grower never sees a row. It asks for a leaf's histogram, is given the sums, and answers with
splits. The sums are exact, so a source may add them up from any number of shards, in any order.
"""


cdef class HistogramSource:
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
        """Add one slot of the requested histogram to `out`.

        Called once for every slot after each request, from any of the team's threads.
        """
