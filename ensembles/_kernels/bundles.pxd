from libc.stdint cimport uint32_t, uint64_t

from ensembles._kernels.layout cimport Member
from ensembles._kernels.panels cimport Panel
from ensembles._kernels.rounding cimport Pair
from ensembles._kernels.source cimport Cells
from ensembles._kernels.split cimport Sums


cdef int add_entries(
    const Panel* panel, const uint32_t* words, const uint32_t* rows, int n_rows, uint64_t* packed
) noexcept nogil
cdef void add_entries_exactly(
    const Panel* panel, size_t row, Pair pair, double* exact
) noexcept nogil
cdef void spell_out(Cells outer, const Member* member, Sums total, Cells out) noexcept nogil
