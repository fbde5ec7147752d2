from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t


cdef extern from "intrinsics.h" nogil:
    int64_t shared_load(int64_t* at)
    void shared_store(int64_t* at, int64_t value)
    int64_t shared_add(int64_t* at, int64_t value)
    int64_t shared_exchange(int64_t* at, int64_t value)
    bint shared_replace(int64_t* at, int64_t old, int64_t value)

    int lowest_set_bit(unsigned long long word)
    void prefetch(const void* at)
    void keep_scalar()
    bint rarely(bint condition)
    void spin_pause()
    int sched_yield()
    bint cpu_has_avx2()

    void pick_eight(const uint16_t* numbers, const uint8_t* pattern, uint16_t* out)

    # Signed bytes. A comparison gives all ones in the lanes where it holds.
    enum: BYTE_LANES
    ctypedef struct Bytes:
        pass
    Bytes bytes_load(const void* at)
    void bytes_store(void* at, Bytes value)
    Bytes bytes_repeat(uint32_t four)
    Bytes bytes_and(Bytes a, Bytes b)
    Bytes bytes_xor(Bytes a, Bytes b)
    Bytes bytes_equal(Bytes a, Bytes b)
    Bytes bytes_greater(Bytes a, Bytes b)

    enum: INT_LANES
    ctypedef struct Ints:
        pass
    Ints ints_load(const int32_t* at)
    void ints_store(int32_t* at, Ints value)
    Ints ints_repeat(int32_t value)
    Ints ints_count_greater(Ints counts, Ints a, Ints b)  # adds one in the lanes where a > b
    Ints ints_add_where(Ints sums, Ints mask, int32_t amount)
    Ints ints_twice(Ints value, int parity)  # the even or the odd lanes, as a 64-bit mask
    Ints longs_add_where(Ints sums, Ints mask, int64_t amount)  # as half as many 64-bit lanes

    ctypedef struct Floats:
        pass
    Floats floats_load(const float* at)
    void floats_store(float* at, Floats value)
    Floats floats_min(Floats a, Floats b)
    Floats floats_max(Floats a, Floats b)
    Ints floats_at_most(Floats a, Floats b)

    void add_pair(void* to, const void* source)  # of 64-bit integers
