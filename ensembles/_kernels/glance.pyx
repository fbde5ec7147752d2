"""Rule out most features of a small node, a vector of them at a time and without sorting.

Each row's rank is a cut, whose left side is found by comparing it with all the rows. A row adds one
32-bit word: its weight in the low byte, and above that its target's excess over the mean, rounded.
Only the features that may be best within that rounding are left for the splitter to search. Of
those with the very same score it gets the first, as it would keep the first of a tie.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport uint16_t

from ensembles._kernels.arithmetic cimport bits_of
from ensembles._kernels.criteria cimport PAIR
from ensembles._kernels.intrinsics cimport (
    INT_LANES,
    Floats,
    Ints,
    floats_at_most,
    floats_load,
    floats_max,
    floats_store,
    ints_add_where,
    ints_repeat,
    ints_store,
)
from ensembles._kernels.ranks cimport Feature

ctypedef fused Rank:
    uint8_t
    uint16_t
    int32_t

cdef enum:
    MAX_ROWS = 64  # the cost is quadratic, and sorting catches up here
    ROWS_PER_FEATURE = 8  # or sooner, if the vector is not full
    MAX_WEIGHT = 255
    WEIGHT_BITS = 8
    EXCESS_UNITS = 1 << 24  # a side's excess is at most a quarter of this
    ABREAST = 4  # cuts that share each row's loads
    FLOAT_ONE = 0x3F800000  # ranks added to these bits are floats in the same order
    # Scores that are none.
    NO_CUT = -1
    HAS_GAPS = -2


cdef union Key:
    int32_t bits
    float value


@cython.final
cdef class Glance:
    def __cinit__(self, Ranks ranks, Py_ssize_t max_features):
        self.arena, self.ranks = Arena(), ranks
        self.max_rows = min(ROWS_PER_FEATURE * min(max_features, ranks.n_features), MAX_ROWS)
        self.numbers = <int32_t*>self.arena.zeros(ranks.n_features, sizeof(int32_t))
        self.scores = <float*>self.arena.zeros(ranks.n_features + INT_LANES, sizeof(float))
        self.verdicts = <uint8_t*>self.arena.zeros(ranks.n_features, 1)

    cdef bint suits(self, const Node* node) noexcept nogil:
        """Any cut of two rows is perfect, so their search ends at the first."""
        return (
            2 < node.n_rows <= self.max_rows and node.form == PAIR and node.has_whole_weights
            and node.total[0] <= MAX_WEIGHT and node.min_weight == 1 and node.min_rows == 1
        )

    cdef void judge(
        self, const Node* node, const int32_t* rows, const int32_t* features, Py_ssize_t count
    ) noexcept nogil:
        """Give each of `features` a verdict."""
        cdef int32_t[MAX_ROWS] words
        cdef const Feature* feature
        cdef Py_ssize_t i, first = 0, n_judged = 0
        cdef float score, top = 0
        cdef bint is_top_taken = False, is_beaten
        for i in range(count):
            feature = self.ranks.at + features[i]
            self.verdicts[features[i]], self.numbers[n_judged] = WORTH_TRYING, features[i]
            n_judged += (feature.zero < 0) & (not feature.is_categorical)
        if n_judged < 2:
            return
        write_words(node, words)
        while first < n_judged:
            score_vector(self, node, rows, words, first, min(n_judged - first, INT_LANES))
            first += INT_LANES
        for i in range(n_judged):
            top = max(top, self.scores[i])

        # A side's excess is off by less than one for each row, and its divisor is at least this.
        cdef double root = sqrt(top) - (2 * node.n_rows + 4) / sqrt(node.weight - 1)
        cdef double least = root * root if root > 0 else 0
        for i in range(n_judged):
            score = self.scores[i]
            is_beaten = (0 <= score) & (score < least) | (score == top) & is_top_taken
            is_top_taken |= score == top
            self.verdicts[self.numbers[i]] = BEATEN * is_beaten + UNVARYING * (score == NO_CUT)


cdef inline void write_words(const Node* node, int32_t* words) noexcept nogil:
    """The excesses add up to zero, so a cut and its mirror image tie. Two classes' are exact."""
    cdef int32_t excess, total = 0, weight = node.total[0]
    cdef double scale = (EXCESS_UNITS // (weight * weight)) * node.weight / node.top_value
    cdef Py_ssize_t i
    for i in range(node.n_rows):
        excess = <int32_t>bits_of(  # the sum's low bits are the nearest whole number
            (node.pairs[i].value - node.mean * node.pairs[i].weight) * scale + 1.5 * 2.0**52
        )
        words[i] = excess * (1 << WEIGHT_BITS) + node.pairs[i].weight
        total += excess
    words[0] -= total * (1 << WEIGHT_BITS)


cdef inline void score_vector(
    Glance glance, const Node* node, const int32_t* rows, const int32_t* words, Py_ssize_t first,
    Py_ssize_t n_lanes,
) noexcept nogil:
    cdef Key[MAX_ROWS + ABREAST][INT_LANES] keys
    cdef int32_t[MAX_ROWS + ABREAST][INT_LANES] sums
    cdef Key[INT_LANES] highest
    cdef Py_ssize_t i, lane, n_rows = node.n_rows
    cdef const Feature* feature
    for i in range(n_rows + ABREAST - 1):
        ints_store(&keys[i][0].bits, ints_repeat(FLOAT_ONE))
    for lane in range(n_lanes):
        feature = glance.ranks.at + glance.numbers[first + lane]
        if feature.rank_size == 1:
            gather_lane(<const uint8_t*>feature.dense, rows, n_rows, &keys[0][lane])
        elif feature.rank_size == 2:
            gather_lane(<const uint16_t*>feature.dense, rows, n_rows, &keys[0][lane])
        else:
            gather_lane(<const int32_t*>feature.dense, rows, n_rows, &keys[0][lane])
    add_left_sides(&keys[0][0].value, words, n_rows, &sums[0][0])

    cdef float[INT_LANES] scores
    cdef float excess, divisor
    cdef int32_t weight, total_weight = node.total[0]
    cdef Floats best, high = floats_load(&keys[0][0].value)
    for lane in range(INT_LANES):
        scores[lane] = NO_CUT
    best = floats_load(scores)
    for i in range(n_rows):
        for lane in range(INT_LANES):
            weight, excess = sums[i][lane] & MAX_WEIGHT, sums[i][lane] >> WEIGHT_BITS
            divisor = <float>weight * <float>(total_weight - weight)
            scores[lane] = excess * excess / divisor  # NaN if all rows go left
        best = floats_max(floats_load(scores), best)
        high = floats_max(floats_load(&keys[i][0].value), high)
    floats_store(glance.scores + first, best)
    floats_store(&highest[0].value, high)
    for lane in range(n_lanes):
        if highest[lane].bits - FLOAT_ONE == glance.ranks.at[glance.numbers[first + lane]].missing:
            glance.scores[first + lane] = HAS_GAPS


cdef inline void gather_lane(
    const Rank* column, const int32_t* rows, Py_ssize_t n_rows, Key* keys
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        keys[i * INT_LANES].bits = column[rows[i]] + FLOAT_ONE


cdef inline void add_left_sides(
    const float* keys, const int32_t* words, Py_ssize_t n_rows, int32_t* out
) noexcept nogil:
    cdef Floats key
    cdef Floats[ABREAST] cuts
    cdef Ints[ABREAST] sums
    cdef Py_ssize_t i, k, first = 0
    while first < n_rows:
        for k in range(ABREAST):
            cuts[k], sums[k] = floats_load(keys + (first + k) * INT_LANES), ints_repeat(0)
        for i in range(n_rows):
            key = floats_load(keys + i * INT_LANES)
            for k in range(ABREAST):
                sums[k] = ints_add_where(sums[k], floats_at_most(key, cuts[k]), words[i])
        for k in range(ABREAST):
            ints_store(out + (first + k) * INT_LANES, sums[k])
        first += ABREAST
