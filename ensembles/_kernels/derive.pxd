from libc.stdint cimport int64_t, uint64_t

from ensembles._kernels.arena cimport Arena


cdef enum Operation:
    SUM
    PRODUCT
    RATIO
    LOOKUP


cdef struct Entry:
    int64_t key  # -1 where empty
    double value  # the default where empty


cdef struct Recipe:
    Operation operation
    int n_sources
    const int* sources
    const double* weights  # for a lookup, each source's number of codes
    Entry* entries  # a hash table with linear probing
    int shift  # from a hash to a place in it


cdef class Deriver:
    cdef Arena arena
    cdef Recipe* recipes
    cdef int n_recipes, n_sources


cdef inline void take_in(
    const Recipe* recipe, int turn, const double* values, Py_ssize_t count, double* out
) noexcept nogil:
    """Fold the values of the recipe's source number `turn` into `out`. The last completes it."""
    cdef Py_ssize_t i
    cdef double weight = recipe.weights[turn]
    if recipe.operation == LOOKUP:
        for i in range(count):
            out[i] = (out[i] * weight if turn else 0) + (values[i] + 1)
        if turn == recipe.n_sources - 1:
            for i in range(count):
                out[i] = entry_of(recipe, <int64_t>out[i]).value
    elif turn == 0:
        for i in range(count):
            out[i] = weight * values[i]
    elif recipe.operation == SUM:
        for i in range(count):
            out[i] += weight * values[i]
    elif recipe.operation == PRODUCT:
        for i in range(count):
            out[i] *= values[i]
    else:
        for i in range(count):
            out[i] /= values[i]


cdef inline Entry* entry_of(const Recipe* recipe, int64_t key) noexcept nogil:
    """The key's entry, or the empty one where it would go."""
    cdef uint64_t place = (<uint64_t>key * 0x9E3779B97F4A7C15ULL) >> recipe.shift
    while recipe.entries[place].key != key and recipe.entries[place].key >= 0:
        place = (place + 1) & (0xFFFFFFFFFFFFFFFFULL >> recipe.shift)
    return &recipe.entries[place]
