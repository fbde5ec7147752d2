"""Which features a node may split on: interaction constraints, then a random share of the rest."""

from libc.math cimport ceil
from libc.string cimport memset

import numpy as np

from ensembles._kernels.arithmetic cimport random_below


cdef class FeatureChoice:
    """A branch uses at most `max_interacting` features, or those of one row of the mask `groups`.

    Zero and None set no constraint.
    """

    def __cinit__(self, int n_features, groups, int max_interacting, double share):
        self.arena = Arena()
        self.n_features, self.max_interacting, self.share = n_features, max_interacting, share
        if groups is not None:
            self.n_groups = len(groups)
            self.groups = <const uint8_t*>self.arena.hold(groups, np.uint8)
        self.needs_path = self.n_groups > 0 or max_interacting > 0

    cdef void choose(
        self, const int* path, int depth, uint64_t key, uint8_t* allowed
    ) noexcept nogil:
        """`path` holds the features of the node's ancestors, if `needs_path`."""
        cdef int feature, n_left = 0, n_wanted
        if self.needs_path:
            self.apply_interactions(path, depth, allowed)
        else:
            memset(allowed, True, self.n_features)
        if self.share == 1:
            return
        for feature in range(self.n_features):
            n_left += allowed[feature]
        n_wanted = <int>ceil(self.share * n_left)
        for feature in range(self.n_features):
            if allowed[feature]:
                allowed[feature] = random_below(key, feature, n_left) < n_wanted
                n_wanted -= allowed[feature]
                n_left -= 1

    cdef void apply_interactions(self, const int* path, int depth, uint8_t* allowed) noexcept nogil:
        cdef int i, index, n_distinct = 0
        cdef const uint8_t* group
        memset(allowed, False, self.n_features)
        for i in range(depth):
            n_distinct += not allowed[path[i]]
            allowed[path[i]] = True
        if n_distinct < self.max_interacting:
            memset(allowed, True, self.n_features)
        for index in range(self.n_groups):
            group = self.groups + <size_t>index * self.n_features
            for i in range(depth):
                if not group[path[i]]:
                    break
            else:
                for i in range(self.n_features):
                    allowed[i] |= group[i]
