# Arithmetic that gives the same bits on every CPU and that the compiler can vectorise.
# The C library's exp and log do neither.

from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef enum:
    MAX_EXPONENT = 690  # e^690 leaves room for the Pade numerator


cdef union DoubleBits:
    double value
    uint64_t bits


cdef union FloatBits:
    float value
    uint32_t bits


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef DoubleBits both
    both.value = value
    return both.bits


cdef inline double double_of(uint64_t bits) noexcept nogil:
    cdef DoubleBits both
    both.bits = bits
    return both.value


cdef inline uint32_t bits_of_float(float value) noexcept nogil:
    cdef FloatBits both
    both.value = value
    return both.bits


cdef inline double clamp(double value, double lower, double upper) noexcept nogil:
    """NaN becomes `lower`."""
    value = value if value > lower else lower
    return value if value < upper else upper


cdef inline double rounder_for(double step) noexcept nogil:
    """What `round_with` needs to round to multiples of `step`, a power of two."""
    return 6755399441055744.0 * step  # 1.5 * 2^52: doubles of this size are whole steps


cdef inline double round_with(double value, double rounder) noexcept nogil:
    """Holds up to 2^51 steps. Sums of such values are exact, so their order does not matter."""
    return (value + rounder) - rounder


cdef inline double from_steps(uint64_t n_steps, double rounder) noexcept nogil:
    """Of either sign, up to 2^51. Unlike a cast, this vectorises."""
    return double_of(bits_of(rounder) + n_steps) - rounder


cdef inline double exp(double x) noexcept nogil:
    """e^x to 1e-15. Arguments are clamped so that the result is finite and positive."""
    cdef double power, above, below
    x = reduce_exponent(clamp(x, -MAX_EXPONENT, MAX_EXPONENT), &power)
    exp_as_ratio(x, power, &above, &below)
    return above / below


cdef inline double reduce_exponent(double x, double* power) noexcept nogil:
    """The small r for which e^x is e^r times a `power` of two."""
    cdef double shifted = x * 1.4426950408889634 + rounder_for(1.0)
    cdef double doublings = shifted - rounder_for(1.0)
    power[0] = double_of((bits_of(shifted) + 1023) << 52)
    # ln 2 in two parts; the first has few enough bits for the product to be exact.
    return (x - doublings * 0.693145751953125) - doublings * 1.4286068203094173e-06


cdef inline void exp_as_ratio(double r, double power, double* above, double* below) noexcept nogil:
    """`power` times the (6, 6) Pade approximant of e^r."""
    cdef double square = r * r
    cdef double even = 665280.0 + square * (75600.0 + square * (840.0 + square))
    cdef double odd = r * (332640.0 + square * (10080.0 + square * 42.0))
    above[0], below[0] = (even + odd) * power, even - odd


cdef inline double log(double x) noexcept nogil:
    """ln x to 1e-15, for a positive and normal x."""
    # x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
    cdef uint64_t biased = (bits_of(x) + bits_of(1.0) - bits_of(0.7071067811865476)) >> 52
    cdef double mantissa = double_of(bits_of(x) + bits_of(1.0) - (biased << 52))
    cdef double exponent = double_of(bits_of(rounder_for(1.0)) + biased) - (rounder_for(1.0) + 1023)
    # ln m = 2 atanh(s), and the (4, 4) Pade approximant of atanh(s) / s in s^2.
    cdef double s = (mantissa - 1.0) / (mantissa + 1.0)
    cdef double z = s * s
    cdef double above = 3828825. + z * (-6831825. + z * (3738735. + z * (-638055. + z * 16384.)))
    cdef double below = 3828825. + z * (-8108100. + z * (5675670. + z * (-1455300. + z * 99225.)))
    return exponent * 0.6931471805599453 + 2.0 * s * above / below


cdef inline uint64_t random_bits(uint64_t key, uint64_t counter) noexcept nogil:
    """Draw number `counter` of the SplitMix64 stream `key`. A draw serves as a further key."""
    cdef uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline int64_t random_below(uint64_t key, uint64_t counter, int64_t limit) noexcept nogil:
    """Uniform on 0 to `limit` - 1, for a limit up to 2^32."""
    return ((random_bits(key, counter) >> 32) * <uint64_t>limit) >> 32


cdef inline int64_t divide_up(int64_t amount, int64_t size) noexcept nogil:
    return (amount + size - 1) // size


cdef inline double unit_interval(uint64_t bits) noexcept nogil:
    """Uniform on [0, 1), from the high 53 of some random bits."""
    return <int64_t>(bits >> 11) * (1.0 / 9007199254740992.0)
