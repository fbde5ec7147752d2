from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport bits_of_float, from_steps, round_with, rounder_for
from ensembles._kernels.team cimport Team

# A packed sum has, from its lowest bit: a count (15 bits), hessians (24) and gradients (25).
# A word holds one row: its gradient (11 bits) and, from HESSIAN_SHIFT, its hessian (10). Both are
# biased, with room for the difference between two words.
cdef enum:
    MAX_STEPS = 511
    GRADIENT_BIAS = 1024
    HESSIAN_BIAS = 512
    HESSIAN_SHIFT = 15
    GRADIENT_SHIFT = 39
    MAX_PACKED_ROWS = 16384
    ZERO_WORD = HESSIAN_BIAS << HESSIAN_SHIFT | GRADIENT_BIAS
    OUTLIER = 0  # the word of a row that was not rounded coarsely

    # The bits of a row's mark.
    HAS_CHANGED = 0
    IS_OUTLIER = 1


cdef struct Pair:
    double gradient, hessian


cdef class Rounded:
    cdef Arena arena
    cdef Team team
    cdef const float[:, ::1] gradients
    cdef int64_t n_rows
    cdef const uint32_t* numbers  # NULL if they are the places
    cdef int n_outputs, output
    cdef Pair coarse_step, fine_rounder
    cdef uint32_t* words  # of this output
    cdef uint32_t* changes  # of the words since this output's last tree; an outlier counts as zero
    cdef uint8_t* marks
    cdef bint from_zero  # the changes are the words themselves, and every row is marked as changed
    cdef bint has_outliers
    cdef uint32_t* all_words  # (n_outputs, n_rows)
    cdef Pair* last_steps  # by output
    cdef int64_t[:, :, ::1] outlier_exponents  # (workers, 2, 256)

    cdef void round_rows(self, int64_t start, int count, int worker) noexcept nogil


cdef inline uint64_t packed_of(uint64_t word) noexcept nogil:
    """One multiplication copies the word to the top; each copy keeps one of its fields."""
    cdef uint64_t gradient_field = (2ULL * GRADIENT_BIAS - 1) << GRADIENT_SHIFT
    cdef uint64_t hessian_field = (2ULL * HESSIAN_BIAS - 1) << HESSIAN_SHIFT
    return word * ((1ULL << GRADIENT_SHIFT) + 1) & (gradient_field | hessian_field) | 1


cdef inline Pair unpack(uint64_t packed, Pair step, double* count) noexcept nogil:
    cdef uint64_t n_rows = packed & ((1 << HESSIAN_SHIFT) - 1)
    cdef uint64_t hessian = packed >> HESSIAN_SHIFT & ((1 << (GRADIENT_SHIFT - HESSIAN_SHIFT)) - 1)
    count[0] = from_steps(n_rows, rounder_for(1))
    return Pair(
        from_steps((packed >> GRADIENT_SHIFT) - n_rows * GRADIENT_BIAS, rounder_for(step.gradient)),
        from_steps(hessian - n_rows * HESSIAN_BIAS, rounder_for(step.hessian)),
    )


cdef inline Pair round_finely(const float* pair, Pair rounder) noexcept nogil:
    return Pair(round_with(pair[0], rounder.gradient), round_with(pair[1], rounder.hessian))


cdef inline int exponent_of(float value) noexcept nogil:
    """The biased exponent e, so that |value| < 2^(e - 126)."""
    return bits_of_float(value) >> 23 & 255


cdef inline void number_rows(
    const uint32_t* numbers, uint32_t start, int count, uint32_t* out
) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] = start + i if numbers == NULL else (numbers + start)[i]


cdef inline uint32_t scramble(uint32_t bits) noexcept nogil:
    bits *= 0x9E3779B1U
    bits = (bits ^ bits >> 15) * 0x85EBCA77U
    return bits ^ bits >> 13
