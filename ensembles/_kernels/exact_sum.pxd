from libc.stdint cimport int64_t, uint64_t

from ensembles._kernels.arithmetic cimport bits_of

cdef enum:
    N_BUCKETS = 4096  # one for each sign and exponent of a double
    HALF_BITS = 26


cdef struct Bucket:
    int64_t high, low  # sums of the two halves of the mantissas


cdef inline void add_exactly(Bucket* buckets, const double* values, int count) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t bits, half = (1ULL << HALF_BITS) - 1
    cdef Bucket* bucket
    for i in range(count):
        bits = bits_of(values[i])
        bucket = &buckets[bits >> 52]
        bucket.high += (bits >> HALF_BITS & half) + half + 1  # with the implicit leading one
        bucket.low += bits & half


cdef list parts_of(const Bucket* buckets, int n_workers)
