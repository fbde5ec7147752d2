from libc.stdint cimport int32_t, int64_t, uint8_t

from ensembles._kernels.arena cimport Arena


cdef struct Feature:
    const void* dense  # a rank for every row, or NULL
    const double* values  # of each rank
    const int32_t* entry_rows  # the rows that are not zero, ascending, if the feature lists them
    const int32_t* entry_ranks
    int32_t n_entries
    int32_t missing  # the rank of a missing value, which is also the number of values
    int32_t zero  # the rank of zero if the feature lists its entries, otherwise -1
    uint8_t rank_size, is_categorical


cdef struct RowSet:
    const int32_t* rows  # ascending
    Py_ssize_t count
    # `stamps[row] - first_stamp` is a row's place in the set, and negative for any other row.
    int64_t* stamps
    int64_t first_stamp, next_stamp
    bint is_stamped


cdef struct Gathered:
    int32_t* ranks
    int32_t* members  # the place of each rank's row in the set; only if `n_zeros`
    Py_ssize_t count
    Py_ssize_t n_zeros  # rows that are left out because they are zero
    Py_ssize_t n_missing
    int32_t low, high  # of the ranks that are not missing; high < low if there are none
    int32_t zero, missing


cdef class Ranks:
    cdef Arena arena
    cdef object table
    cdef Feature* at
    cdef readonly Py_ssize_t n_rows, n_features
    cdef Py_ssize_t max_levels


cdef void gather(const Feature* feature, RowSet* rows, bint may_skip, Gathered* out) noexcept nogil
