from libc.stdint cimport uint8_t

from ensembles._kernels.arena cimport Arena

cdef enum:
    MAX_EDGES = 254  # 255 bins and a code for NaN fill a byte
    MAX_RUN = 256  # values that one call takes


cdef struct Grid:
    double low, high, offset
    int shift


cdef struct Locator:
    Grid grid
    const double* edges  # padded with infinity
    const uint8_t* edges_before  # for each cell of the grid
    int first_step  # of the binary search within a cell


cdef Locator make_locator(Arena arena, const double[::1] edges) except *
cdef bint locate(
    const Locator* locator, const double* values, int count, uint8_t missing, uint8_t* out
) noexcept nogil
