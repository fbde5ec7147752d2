"""Histograms of mostly-zero features, at a cost that follows their entries.

A bundle is a slot whose features have their cells side by side, with none for the bin of zero
(`layout` gives the order). Its sums run from each feature's outermost bins towards zero, so a cell
holds one whole side of one cut. A row is the list of its cells, numbered through its panel.
"""

from libc.stdint cimport int64_t

from ensembles._kernels.intrinsics cimport prefetch, rarely
from ensembles._kernels.layout cimport BYTE_CELLS, cell_of_bin
from ensembles._kernels.panels cimport LOOK_AHEAD
from ensembles._kernels.rounding cimport OUTLIER, packed_of
from ensembles._kernels.split cimport minus, put, sums_at


cdef int add_entries(
    const Panel* panel, const uint32_t* words, const uint32_t* rows, int n_rows, uint64_t* packed
) noexcept nogil:
    """Add rows up to the first outlier, and return how many."""
    cdef const int64_t* starts = panel.row_starts
    cdef const uint32_t* entries = panel.entries
    cdef Py_ssize_t i, row, entry
    cdef uint64_t value
    for i in range(n_rows):
        row = rows[i + LOOK_AHEAD]
        prefetch(starts + row)
        prefetch(words + row)
        row = rows[i + LOOK_AHEAD // 2]
        prefetch(entries + starts[row])
        prefetch(entries + starts[row + 1])
        row = rows[i]
        if rarely(words[row] == OUTLIER):
            return i
        value = packed_of(words[row])
        for entry in range(starts[row], starts[row + 1]):
            packed[entries[entry]] += value
    return n_rows


cdef void add_entries_exactly(
    const Panel* panel, size_t row, Pair pair, double* exact
) noexcept nogil:
    """`exact` is (width, 3, BYTE_CELLS)."""
    cdef size_t cell
    cdef int64_t entry
    for entry in range(panel.row_starts[row], panel.row_starts[row + 1]):
        cell = panel.entries[entry]
        cell += 2 * (cell - cell % BYTE_CELLS)
        exact[cell] += pair.gradient
        exact[cell + BYTE_CELLS] += pair.hessian
        exact[cell + 2 * BYTE_CELLS] += 1


cdef void spell_out(Cells outer, const Member* member, Sums total, Cells out) noexcept nogil:
    """One member's running sums over all its bins, from its bundle's sums and the node's total."""
    cdef int index, n_numbers = member.n_bins - member.has_missing
    put(out, n_numbers, total)
    if member.has_missing:
        total = minus(total, sums_at(outer, cell_of_bin(member, n_numbers)))
    put(out, n_numbers - 1, total)
    for index in range(member.zero_bin):
        put(out, index, sums_at(outer, cell_of_bin(member, index)))
    for index in range(member.zero_bin + 1, n_numbers):
        put(out, index - 1, minus(total, sums_at(outer, cell_of_bin(member, index))))
