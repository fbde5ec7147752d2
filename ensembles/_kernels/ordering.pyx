"""Stable sorts for the rows of a node: by integer rank, and by a real key.

A few ranks are placed by counting how many are smaller, a vector at a time and without a branch.
More are sorted by radix, in as few passes as their range needs.
"""

from libc.string cimport memcpy, memset

from ensembles._kernels.intrinsics cimport (
    INT_LANES,
    Ints,
    ints_count_greater,
    ints_load,
    ints_repeat,
    ints_store,
)

cdef enum:
    PLACE_BITS = 6  # a place below MAX_COUNTED breaks ties between ranks
    MAX_DIGIT_BITS = 11  # the counts of one digit stay in the first-level cache
    MAX_INSERTED = 12  # up to this many items, insertion beats merging


cdef void sort_ranks(
    const int32_t* ranks, const int32_t* members, Py_ssize_t count, int32_t low, int32_t high,
    Order out, Order spare,
) noexcept nogil:
    """Ranks lie from `low` to `high`. Without `members`, each one's member is its place."""
    if count <= MAX_COUNTED and (high - low) >> (31 - PLACE_BITS) == 0:
        sort_by_counting(ranks, members, count, low, out)
        return
    cdef int n_bits = max(bit_length(high - low), 1)
    cdef int most_bits = min(max(bit_length(count) + 1, 4), <int>MAX_DIGIT_BITS)
    cdef int digit, n_digits = (n_bits + most_bits - 1) // most_bits
    cdef int digit_bits = (n_bits + n_digits - 1) // n_digits
    cdef Order target
    for digit in range(n_digits):
        target = out if (n_digits - digit) % 2 else spare
        sort_by_digit(ranks, members, count, low, digit * digit_bits, digit_bits, target)
        ranks, members = target.ranks, target.members


cdef inline void sort_by_counting(
    const int32_t* ranks, const int32_t* members, Py_ssize_t count, int32_t low, Order out
) noexcept nogil:
    cdef int32_t[MAX_COUNTED + SPARE_RANKS] keys, places
    cdef Py_ssize_t i, first = 0
    cdef Ints front, back, key, below_front, below_back
    for i in range(count):
        keys[i] = (ranks[i] - low) << PLACE_BITS | <int32_t>i
    ints_store(keys + count, ints_repeat(0))
    ints_store(keys + count + INT_LANES, ints_repeat(0))
    while first < count:
        front, back = ints_load(keys + first), ints_load(keys + first + INT_LANES)
        below_front = below_back = ints_repeat(0)
        for i in range(count):
            key = ints_repeat(keys[i])
            below_front = ints_count_greater(below_front, front, key)
            below_back = ints_count_greater(below_back, back, key)
        ints_store(places + first, below_front)
        ints_store(places + first + INT_LANES, below_back)
        first += 2 * INT_LANES
    for i in range(count):
        out.ranks[places[i]] = ranks[i]
        out.members[places[i]] = <int32_t>i if members == NULL else members[i]


cdef inline void sort_by_digit(
    const int32_t* ranks, const int32_t* members, Py_ssize_t count, int32_t low, int shift,
    int n_bits, Order out,
) noexcept nogil:
    cdef int32_t[1 << MAX_DIGIT_BITS] places
    cdef int32_t rank, place, total = 0, mask = (1 << n_bits) - 1
    cdef Py_ssize_t i, digit
    memset(places, 0, sizeof(int32_t) << n_bits)
    for i in range(count):
        places[(ranks[i] - low) >> shift & mask] += 1
    for digit in range(mask + 1):
        places[digit], total = total, total + places[digit]
    for i in range(count):
        rank = ranks[i]
        digit = (rank - low) >> shift & mask
        place = places[digit]
        places[digit] = place + 1
        out.ranks[place] = rank
        out.members[place] = <int32_t>i if members == NULL else members[i]


cdef void sort_items(Item* items, Py_ssize_t count, Item* spare) noexcept nogil:
    """A merge sort. No key is NaN."""
    cdef Py_ssize_t i, place, half = count // 2, front = 0, back = half
    cdef bint takes_back
    cdef Item item
    if count <= MAX_INSERTED:
        for i in range(1, count):
            item, place = items[i], i
            while place > 0 and items[place - 1].key > item.key:
                items[place] = items[place - 1]
                place -= 1
            items[place] = item
        return
    sort_items(items, half, spare)
    sort_items(items + half, count - half, spare)
    memcpy(spare, items, half * sizeof(Item))
    while front < half and back < count:
        takes_back = items[back].key < spare[front].key
        items[front + back - half] = (items + back if takes_back else spare + front)[0]
        front, back = front + 1 - takes_back, back + takes_back
    memcpy(items + front + back - half, spare + front, (half - front) * sizeof(Item))
