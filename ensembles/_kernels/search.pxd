from libc.stdint cimport int64_t, uint8_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.layout cimport Layout, Member, Slot
from ensembles._kernels.source cimport Cells, HistogramSource
from ensembles._kernels.split cimport Rules, Split, Sums
from ensembles._kernels.team cimport Team


cdef struct Feature:
    int64_t offset  # of its running sums within a node's histogram, if it is not in a bundle
    int n_bins
    int monotone
    bint is_categorical, has_many_levels
    bint hides_missing  # it may be missing in rows outside the sample


cdef struct Candidate:
    double* histogram  # NULL for no node
    const uint8_t* allowed  # by feature; NULL if the node is not to be searched
    Rules rules
    bint is_kept  # if not, only categorical features' sums are written to the histogram


cdef struct Findings:
    Split[2] best  # of each candidate, by one worker
    char[96] padding  # to a whole number of cache lines


cdef class Search:
    cdef Arena arena
    cdef Team team
    cdef Layout layout
    cdef HistogramSource source
    cdef Feature* features
    cdef int n_features
    cdef int64_t* bundle_offsets  # by slot
    cdef int64_t histogram_size, scratch_size
    cdef double* scratch  # for each worker
    cdef Candidate[2] candidates
    cdef Sums[2] totals  # of the candidates, where there are bundles
    cdef Findings* findings  # by worker

    cdef int run(self, int leaf, int64_t n_rows, Candidate built, Candidate sibling) except -1 nogil
    cdef Split best(self, int side) noexcept nogil
    cdef void route(self, int side, const Split* split, uint8_t* goes_left) noexcept nogil
    cdef void search_slot(self, int slot, int worker) noexcept nogil
    cdef void search_bundle(self, int index, int worker) noexcept nogil
    cdef void search_members(
        self, const Slot* slot, Cells outer, int side, int worker
    ) noexcept nogil
    cdef Cells place_for(
        self, int64_t offset, int n_cells, bint is_needed, double* spare
    ) noexcept nogil
    cdef Cells subtract(self, int64_t offset, int n_cells, Cells built) noexcept nogil
    cdef void search_feature(
        self, int index, Cells running, int side, int worker, double* scratch
    ) noexcept nogil
