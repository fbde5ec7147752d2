from libc.stdint cimport uint8_t

from ensembles._kernels.source cimport Cells
from ensembles._kernels.split cimport Rules, Split

cdef enum:
    SCRATCH_PER_BIN = 5  # doubles that `search_categorical` needs

cdef void search_categorical(
    Cells running, int n_bins, const Rules* rules, double* scratch, Split* best
) noexcept nogil
cdef void route_levels(
    Cells running, int n_bins, const Rules* rules, const Split* split, uint8_t* goes_left
) noexcept nogil
