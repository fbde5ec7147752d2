from libc.stdint cimport int64_t, uint8_t, uint32_t

from ensembles._kernels.arena cimport Arena


cdef struct BinColumn:
    uint8_t* narrow  # exactly one of these three is set
    uint32_t* wide
    uint8_t* entry_bins
    uint32_t* entry_rows  # ascending; all other rows are in the bin of zero
    int64_t n_entries
    int zero_bin
    int n_bins  # the last one is for missing values


cdef class Bins:
    cdef Arena arena
    cdef BinColumn* columns
    cdef readonly int64_t n_rows
    cdef readonly int n_features
    cdef readonly object has_missing, zero_bins
