from libc.stdint cimport uint8_t, uint64_t

from ensembles._kernels.arena cimport Arena


cdef class FeatureChoice:
    cdef Arena arena
    cdef int n_features, n_groups, max_interacting
    cdef const uint8_t* groups  # (n_groups, n_features)
    cdef double share, tree_share
    cdef uint8_t* in_tree  # by feature
    cdef bint needs_path

    cdef void begin_tree(self, uint64_t key) noexcept nogil
    cdef void choose(
        self, const int* path, int depth, uint64_t key, uint8_t* allowed
    ) noexcept nogil
    cdef void apply_interactions(self, const int* path, int depth, uint8_t* allowed) noexcept nogil
