from libc.stdint cimport int64_t, uint32_t, uint64_t

from ensembles._kernels.arena cimport Arena

cdef enum:
    BUCKET = 8  # keys that one vector compares
    SIZE_BITS = 5  # the low bits of a handle: the logarithm of its set's number of buckets


cdef class Buckets:
    cdef Arena arena
    cdef uint32_t* keys  # zero where a bucket has room
    cdef uint64_t* handles  # for each set: its first bucket, then its size
    cdef uint64_t highest_handle


cdef inline uint32_t code_key(double code) noexcept nogil:
    """Never zero, not even for the code of a missing value."""
    return <uint32_t>(<int64_t>code + 2)


cdef inline uint64_t bucket_of(uint64_t handle, uint32_t key) noexcept nogil:
    cdef uint64_t mixed = <uint32_t>(key * 0x9E3779B9U)
    return (handle >> SIZE_BITS) + (mixed << (handle & (1 << SIZE_BITS) - 1) >> 32)


cdef inline bint has_key(const uint32_t* keys, uint64_t handle, uint32_t key) noexcept nogil:
    cdef const uint32_t* bucket = keys + bucket_of(handle, key) * BUCKET
    cdef uint32_t found = 0
    cdef int i
    for i in range(BUCKET):
        found += bucket[i] == key
    return found
