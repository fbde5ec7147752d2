from libc.stdint cimport uint8_t, uint32_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport bits_of, clamp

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


cdef inline uint32_t cell_of(const Grid* grid, double value) noexcept nogil:
    cdef double shifted = (clamp(value, grid.low, grid.high) - grid.low) + grid.offset
    return (bits_of(shifted) - bits_of(grid.offset)) >> grid.shift


cdef inline Py_ssize_t locate_one(const Locator* locator, double value) noexcept nogil:
    """NaN gives 0."""
    cdef Py_ssize_t place = locator.edges_before[cell_of(&locator.grid, value)]
    cdef Py_ssize_t step = locator.first_step
    while step > 0:
        place += step * (value > locator.edges[place + step - 1])
        step >>= 1
    return place
