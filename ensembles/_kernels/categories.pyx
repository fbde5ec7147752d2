"""The best split of a categorical feature in one node.

Levels are ordered by their smoothed Newton step and cut like a number (Fisher, 1958). Missing is a
level like any other. Levels with too little support are not ordered: they join the side that has
more levels. Levels with equal steps stay together, so a split never depends on their names.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ensembles._kernels.arithmetic cimport bits_of_float
from ensembles._kernels.split cimport Sums, cells_in, minus, plus, put, scan, sum_of_run, sums_at

cdef double MIN_SUPPORT = 10  # rows of the node's mean hessian, as in scikit-learn
cdef int MAX_RANK_SORT = 64  # beyond this many levels a radix sort is faster


cdef void search_categorical(
    Cells running, int n_bins, const Rules* rules, double* scratch, Split* best
) noexcept nogil:
    cdef Cells ordered = cells_in(scratch, n_bins)
    cdef uint64_t* entries = <uint64_t*>(scratch + 3 * <int64_t>n_bins)  # key, then bin
    cdef uint64_t* spare = entries + n_bins
    cdef Sums level, total = sums_at(running, n_bins - 1), so_far = Sums(0, 0, 0)
    cdef int i, n_levels = 0, n_cuts = 0, n_early_cuts = 0
    for i in range(n_bins):
        level = sum_of_run(running, i, 1)
        entries[n_levels] = <uint64_t>key_of(level, rules) << 32 | <uint64_t>i
        n_levels += is_supported(level, total)
    best.has_missing = sum_of_run(running, n_bins - 1, 1).count > 0
    if n_levels < 2:
        return

    sort_by_key(entries, n_levels, spare)
    for i in range(n_levels):
        so_far = plus(so_far, sum_of_run(running, <uint32_t>entries[i], 1))
        put(ordered, n_cuts, so_far)
        spare[n_cuts] = entries[i] >> 32
        if i < n_levels - 1 and entries[i + 1] >> 32 != entries[i] >> 32:
            n_cuts += 1
            n_early_cuts += i < (n_levels + 1) // 2
    scan(ordered, 0, n_early_cuts, Sums(0, 0, 0), total, rules, best)
    scan(ordered, n_early_cuts, n_cuts, minus(total, so_far), total, rules, best)
    best.gain = max(best.gain - n_levels * rules.level_cost, 0.0)
    if best.gain > 0:
        best.rest_left = best.cut >= n_early_cuts
        best.cut = spare[best.cut]


cdef void route_levels(
    Cells running, int n_bins, const Rules* rules, const Split* split, uint8_t* goes_left
) noexcept nogil:
    """Spell out which bins a split from `search_categorical` sends left."""
    cdef Sums level, total = sums_at(running, n_bins - 1)
    cdef int i
    for i in range(n_bins):
        level = sum_of_run(running, i, 1)
        if is_supported(level, total):
            goes_left[i] = key_of(level, rules) <= split.cut
        else:
            goes_left[i] = split.rest_left


cdef inline bint is_supported(Sums level, Sums total) noexcept nogil:
    return level.hessian * total.count >= MIN_SUPPORT * total.hessian


cdef inline uint32_t key_of(Sums level, const Rules* rules) noexcept nogil:
    """An integer that orders as the level's gradient over its smoothed hessian."""
    cdef uint32_t bits = bits_of_float(level.gradient / (level.hessian + rules.level_smoothing))
    return bits ^ (-(bits >> 31) | 0x80000000U)


cdef void sort_by_key(uint64_t* entries, int count, uint64_t* spare) noexcept nogil:
    cdef uint32_t[256] places
    cdef int i, other, shift, rank, n_before
    if count <= MAX_RANK_SORT:
        for i in range(count):
            spare[i] = entries[i]
        for i in range(count):
            rank = 0
            for other in range(count):
                rank += spare[other] < spare[i]
            entries[rank] = spare[i]
        return
    for shift in range(32, 64, 8):  # an even number of passes ends in `entries`
        memset(places, 0, sizeof(places))
        for i in range(count):
            places[entries[i] >> shift & 255] += 1
        n_before = 0
        for i in range(256):
            places[i], n_before = n_before, n_before + places[i]
        for i in range(count):
            spare[places[entries[i] >> shift & 255]] = entries[i]
            places[entries[i] >> shift & 255] += 1
        entries, spare = spare, entries
