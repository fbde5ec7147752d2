from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.cells cimport Cells
from ensembles._kernels.criteria cimport Node, Sample
from ensembles._kernels.glance cimport Glance
from ensembles._kernels.lanes cimport Lanes
from ensembles._kernels.levels cimport Levels
from ensembles._kernels.medians cimport Medians
from ensembles._kernels.ranks cimport Gathered, Ranks, RowSet
from ensembles._kernels.scans cimport Scanner
from ensembles._kernels.scouts cimport Scouts
from ensembles._kernels.team cimport Team


cdef struct Stretch:
    int32_t start, end  # among the splitter's rows


cdef struct Split:
    double threshold, gain, middle
    int64_t set_start  # among the splitter's levels
    int32_t set_size, feature, n_left
    bint missing_left


cdef class Splitter:
    cdef Arena arena
    cdef Ranks ranks
    cdef Medians medians
    cdef Scanner scanner
    cdef Cells cells
    cdef Levels levels
    cdef Lanes lanes  # only for random cuts
    cdef Glance glance  # only for a forest's search
    cdef Team team
    cdef Scouts scouts  # only for an exact search of all features
    cdef int64_t* cancelled
    cdef bint is_random, is_exact
    cdef Py_ssize_t max_features, n_features
    cdef const int8_t* monotone

    cdef Node node
    cdef RowSet row_set
    cdef Gathered gathered
    cdef Gathered kept  # of the best feature so far, unless its count is 0
    cdef int32_t* rows  # each node owns a stretch, in ascending order; then as many spare ones
    cdef Sample* samples  # of those rows
    cdef int32_t* features  # those that the tree may use
    cdef int32_t* swaps  # that drew a node's features, to be undone for the next
    cdef Stretch* constant  # for each feature, the last stretch in which it had one value
    cdef object set_array
    cdef int32_t* set_levels
    cdef int64_t n_set_levels, set_capacity
    cdef int64_t work
    cdef object error  # that interrupted a scan, for the next poll to raise

    cdef Py_ssize_t start_tree(
        self, const double* targets, const double* weights, features
    ) except -1
    cdef int search(
        self, Stretch stretch, uint64_t key, double lower, double upper, Split* out
    ) except -1 nogil
    cdef bint try_feature(self, uint64_t key, uint64_t counter, Split* out) noexcept nogil
    cdef int divide(self, Stretch stretch, Split* split) except -1 nogil
    cdef void divide_numbers(self, Stretch stretch, Split* split) noexcept nogil
    cdef int divide_levels(self, Split* split) except -1 nogil
    cdef Py_ssize_t partition(self, Stretch stretch, int32_t cut) noexcept nogil
    cdef void visit(self, Stretch stretch) noexcept nogil
    cdef int poll(self, int64_t work) except -1 nogil
