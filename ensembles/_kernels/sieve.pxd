from libc.stdint cimport int32_t, uint32_t

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.locate cimport Locator

cdef enum:
    MAX_MESHES = 128  # a row reads a word for each tree and feature; past this, walking is as fast


cdef struct Mesh:
    Locator locator  # of a numeric feature
    const int32_t* entries  # of a categorical one, by level and from -1
    int missing_entry
    const uint32_t* masks  # (entries, width)


cdef class Sieve:
    cdef Arena arena
    cdef Mesh* meshes
    cdef const int* features  # by mesh
    cdef int n_meshes, n_trees, width
    cdef const double* values  # (n_trees, 32), from left to right

    cdef void add_trees(self, const double* row, double* scores, int n_scores) noexcept nogil
