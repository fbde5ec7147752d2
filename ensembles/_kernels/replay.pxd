from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.columns cimport Column
from ensembles._kernels.locate cimport Locator

cdef enum:
    BLOCK_ROWS = 256


cdef struct Move:
    # Rows at leaf `slot` whose byte in a plane, masked, exceeds the threshold flip some bits of
    # their slot. Each field but the first holds its byte four times, ready to fill a vector.
    uint32_t plane_offset, mask, threshold, slot, flip


cdef struct Encoder:
    int feature, first_plane, n_planes
    Locator locator  # of a numeric feature
    const int32_t* entries  # of a categorical one, by level and from -1, into each table
    const uint8_t* tables  # (n_planes, n_entries)
    int64_t n_entries


cdef class Replayer:
    cdef Arena arena
    cdef Encoder* encoders
    cdef int n_encoders, n_planes, n_trees, n_values
    cdef Move* moves
    cdef const int64_t* split_start
    cdef double* values  # for each tree, (slots, n_values)

    cdef void encode(
        self, const Column* columns, int64_t start, int count, uint8_t* planes
    ) noexcept nogil
    cdef void add_trees(
        self, int first, int step, const uint8_t* planes, int count, double* scores
    ) noexcept nogil
    cdef void add_vectors(self, const uint8_t* planes, int count, double* scores) noexcept nogil


cdef inline void add_vector(const double* values, Py_ssize_t size, double* scores) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        scores[k] += values[k]
