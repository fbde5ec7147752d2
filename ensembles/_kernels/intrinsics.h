/* What Cython cannot say: atomics, CPU hints and a vector of bytes. Needs GCC or Clang. */
#ifndef ENSEMBLES_INTRINSICS_H
#define ENSEMBLES_INTRINSICS_H

#include <sched.h>
#include <stdint.h>
#include <string.h>
#if defined(__AVX2__)
#include <tmmintrin.h>
#endif

#define shared_load(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define shared_store(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define shared_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define shared_exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define shared_replace(at, old, value) __sync_bool_compare_and_swap(at, old, value)

#define lowest_set_bit(word) __builtin_ctzll(word)
#define prefetch(at) __builtin_prefetch(at)
/* In a loop of table look-ups, which GCC would vectorise into slower code. */
#define keep_scalar() __asm__ volatile("")
#define rarely(condition) __builtin_expect(!!(condition), 0)

#if defined(__x86_64__)
#define spin_pause() __builtin_ia32_pause()
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define spin_pause() ((void)0)
#define cpu_has_avx2() 0
#endif

/* Pick eight 16-bit numbers by the byte positions in `pattern`. `from` and `to` may overlap. */
static inline void pick_eight(const uint16_t *from, const uint8_t *pattern, uint16_t *to) {
#if defined(__AVX2__)
    __m128i numbers = _mm_loadu_si128((const __m128i *)from);
    __m128i positions = _mm_loadu_si128((const __m128i *)pattern);
    _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi8(numbers, positions));
#else
    uint16_t numbers[8];
    memcpy(numbers, from, sizeof numbers);
    for (int i = 0; i < 8; i++) to[i] = numbers[pattern[2 * i] / 2];
#endif
}

/* The compiler maps this type to AVX2, SSE2 or NEON, and to plain loops where it has none. */
#if defined(__AVX2__)
#define BYTE_LANES 32
#else
#define BYTE_LANES 16
#endif
typedef int8_t Bytes __attribute__((vector_size(BYTE_LANES)));
typedef uint32_t Words __attribute__((vector_size(BYTE_LANES)));

static inline Bytes bytes_load(const void *at) {
    Bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}
static inline void bytes_store(void *at, Bytes bytes) { memcpy(at, &bytes, sizeof bytes); }
static inline Bytes bytes_repeat(uint32_t four) { return (Bytes)((Words){0} + four); }
static inline Bytes bytes_and(Bytes a, Bytes b) { return a & b; }
static inline Bytes bytes_xor(Bytes a, Bytes b) { return a ^ b; }
static inline Bytes bytes_equal(Bytes a, Bytes b) { return (Bytes)(a == b); }
static inline Bytes bytes_greater(Bytes a, Bytes b) { return (Bytes)(a > b); }

#define INT_LANES (BYTE_LANES / 4)
typedef int32_t Ints __attribute__((vector_size(BYTE_LANES)));

static inline Ints ints_load(const int32_t *at) { return (Ints)bytes_load(at); }
static inline void ints_store(int32_t *at, Ints ints) { bytes_store(at, (Bytes)ints); }
static inline Ints ints_repeat(int32_t value) { return (Ints){0} + value; }
static inline Ints ints_count_greater(Ints counts, Ints a, Ints b) { return counts - (a > b); }

/* A mask has all ones in the lanes that it selects. */
typedef float Floats __attribute__((vector_size(BYTE_LANES)));
typedef int64_t LongLanes __attribute__((vector_size(BYTE_LANES)));

static inline Floats floats_load(const float *at) { return (Floats)bytes_load(at); }
static inline void floats_store(float *at, Floats floats) { bytes_store(at, (Bytes)floats); }
static inline Ints floats_at_most(Floats a, Floats b) { return (Ints)(a <= b); }
#if defined(__AVX2__) && !defined(__clang__)
#define floats_min(a, b) __builtin_ia32_minps256(a, b)
#define floats_max(a, b) __builtin_ia32_maxps256(a, b)
#else
static inline Floats floats_pick(Ints mask, Floats a, Floats b) {
    return (Floats)((mask & (Ints)a) | (~mask & (Ints)b));
}
static inline Floats floats_min(Floats a, Floats b) { return floats_pick((Ints)(a < b), a, b); }
static inline Floats floats_max(Floats a, Floats b) { return floats_pick((Ints)(a > b), a, b); }
#endif
static inline Ints ints_add_where(Ints sums, Ints mask, int32_t x) { return sums + (mask & x); }
static inline Ints longs_add_where(Ints sums, Ints mask, int64_t x) {
    return (Ints)((LongLanes)sums + ((LongLanes)mask & x));
}
#if defined(__AVX2__)
#define ints_twice_from(v, k) ((Ints){v[k], v[k], v[k+2], v[k+2], v[k+4], v[k+4], v[k+6], v[k+6]})
#else
#define ints_twice_from(v, k) ((Ints){v[k], v[k], v[k+2], v[k+2]})
#endif
static inline Ints ints_twice(Ints v, int parity) {
    return parity ? ints_twice_from(v, 1) : ints_twice_from(v, 0);
}

/* Adds two adjacent 64-bit integers to two others in one instruction. */
typedef int64_t TwoLongs __attribute__((vector_size(16), aligned(8), may_alias));
#define add_pair(to, from) (*(TwoLongs *)(to) += *(const TwoLongs *)(from))

#endif
