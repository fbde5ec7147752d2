"""Which features a node may split on: a random share of its tree's that interactions allow."""

from libc.math cimport ceil
from libc.string cimport memcpy, memset

import numpy as np

from ensembles._kernels.arithmetic cimport random_below


cdef class FeatureChoice:
    """A branch uses at most `max_interacting` features, or those of one row of the mask `groups`.

    Zero and None set no constraint.
    """

    def __cinit__(
        self, int n_features, groups, int max_interacting, double share, double tree_share=1
    ):
        self.arena, self.tree_share = Arena(), tree_share
        self.in_tree = <uint8_t*>self.arena.zeros(n_features, 1)
        self.n_features, self.max_interacting, self.share = n_features, max_interacting, share
        if groups is not None:
            self.n_groups = len(groups)
            self.groups = <const uint8_t*>self.arena.hold(groups, np.uint8)
        self.needs_path = self.n_groups > 0 or max_interacting > 0

    cdef void begin_tree(self, uint64_t key) noexcept nogil:
        memset(self.in_tree, True, self.n_features)
        thin_out(self.in_tree, self.n_features, self.tree_share, key)

    cdef void choose(
        self, const int* path, int depth, uint64_t key, uint8_t* allowed
    ) noexcept nogil:
        """`path` holds the features of the node's ancestors, if `needs_path`."""
        cdef int feature
        if self.needs_path:
            self.apply_interactions(path, depth, allowed)
            for feature in range(self.n_features):
                allowed[feature] &= self.in_tree[feature]
        else:
            memcpy(allowed, self.in_tree, self.n_features)
        thin_out(allowed, self.n_features, self.share, key)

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


cdef void thin_out(uint8_t* allowed, int n_features, double share, uint64_t key) noexcept nogil:
    cdef int feature, n_left = 0, n_wanted
    if share == 1:
        return
    for feature in range(n_features):
        n_left += allowed[feature]
    n_wanted = <int>ceil(share * n_left)
    for feature in range(n_features):
        if allowed[feature]:
            allowed[feature] = random_below(key, feature, n_left) < n_wanted
            n_wanted -= allowed[feature]
            n_left -= 1
