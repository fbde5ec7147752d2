"""Sums that do not depend on the order of their terms.

Mantissas are added as integers, in one bucket for each sign and exponent; only the final total is
rounded. Subnormal terms count as zero.
"""

from libc.math cimport ldexp

from math import fsum

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.columns cimport Column, column_of, read_run

cdef enum:
    RUN = 256
    GROUP = 64  # buckets that are ruled out together, since nearly all are empty


def exact_sum(values, const double[::1] weights=None):
    """The sum of `values`, each first multiplied by its weight."""
    return fsum(exact_parts(values, weights))


def exact_parts(values, const double[::1] weights=None):
    """Some floats whose sum is exactly that of `values`, each first multiplied by its weight."""
    cdef Arena arena = Arena()
    cdef Bucket* buckets = <Bucket*>arena.zeros(N_BUCKETS, sizeof(Bucket))
    cdef Column column = column_of(values)
    cdef int64_t start = 0, n_values = len(values)
    cdef bint weighted = weights is not None
    cdef double[RUN] terms
    cdef int i, count
    with nogil:
        while start < n_values:
            count = min(<int64_t>RUN, n_values - start)
            read_run(&column, start, count, terms)
            if weighted:
                for i in range(count):
                    terms[i] *= weights[start + i]
            add_exactly(buckets, terms, count)
            start += count
    return parts_of(buckets, 1)


cdef list parts_of(const Bucket* buckets, int n_workers):
    """Of `n_workers` consecutive sets of buckets."""
    cdef list parts = []
    cdef Py_ssize_t group, bucket, worker
    cdef int64_t any_bits
    for group in range(N_BUCKETS // GROUP):
        any_bits = 0
        for worker in range(n_workers):
            for bucket in range(GROUP):
                any_bits |= buckets[worker * N_BUCKETS + group * GROUP + bucket].high
        for bucket in range(GROUP if any_bits else 0):
            append_parts(parts, buckets, n_workers, group * GROUP + bucket)
    return parts


cdef int append_parts(list parts, const Bucket* buckets, int n_workers, int bucket) except -1:
    cdef int worker, exponent = bucket % (N_BUCKETS // 2)
    cdef int64_t high = 0, low = 0
    cdef double sign = 1 if bucket == exponent else -1
    for worker in range(n_workers):
        high += buckets[worker * N_BUCKETS + bucket].high
        low += buckets[worker * N_BUCKETS + bucket].low
    if high == 0 or exponent == 0:
        return 0
    # Carry, so that each part has few enough bits to be a double.
    high += low >> HALF_BITS
    low = (low & (1LL << HALF_BITS) - 1) + ((high & (1LL << HALF_BITS) - 1) << HALF_BITS)
    parts.append(sign * ldexp(high >> HALF_BITS, exponent - 1023))
    parts.append(sign * ldexp(low, exponent - 1023 - 52))
    return 0
