from libc.stdint cimport int64_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport round_with
from ensembles._kernels.team cimport Team

# A packed sum has, from its lowest bit: a count (15 bits), hessians (24), biased gradients (25).
# A word holds one row: its biased gradient (11 bits) and, from HESSIAN_SHIFT, its hessian (10).
cdef enum:
    MAX_STEPS = 1023
    GRADIENT_BIAS = 1024
    HESSIAN_SHIFT = 15
    GRADIENT_SHIFT = 39
    MAX_PACKED_ROWS = 16384
    OUTLIER = 0  # the word of a row that was not rounded coarsely


cdef struct Pair:
    double gradient, hessian


cdef class Rounded:
    cdef Arena arena
    cdef Team team
    cdef const float[:, ::1] gradients
    cdef uint32_t* words
    cdef int64_t n_rows, first_row
    cdef uint32_t key
    cdef Pair coarse_step, fine_rounder
    cdef int64_t[:, :, ::1] outlier_exponents  # (workers, 2, 256)

    cdef void round_rows(self, int64_t start, int64_t stop, int worker) noexcept nogil


cdef inline uint64_t packed_of(uint64_t word) noexcept nogil:
    cdef uint64_t gradient_bits = 2 * GRADIENT_BIAS - 1
    return (word & gradient_bits) << GRADIENT_SHIFT | word & ~gradient_bits | 1


cdef inline Pair unpack(uint64_t packed, Pair step, double* count) noexcept nogil:
    cdef int n_rows = packed & (1 << HESSIAN_SHIFT) - 1
    cdef int hessian = packed >> HESSIAN_SHIFT & (1 << GRADIENT_SHIFT - HESSIAN_SHIFT) - 1
    cdef int gradient = <int>(packed >> GRADIENT_SHIFT) - n_rows * GRADIENT_BIAS
    count[0] = n_rows
    return Pair(gradient * step.gradient, hessian * step.hessian)


cdef inline Pair round_finely(const float* pair, Pair rounder) noexcept nogil:
    return Pair(round_with(pair[0], rounder.gradient), round_with(pair[1], rounder.hessian))
