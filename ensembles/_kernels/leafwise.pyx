"""Grow one tree best-first: always split the leaf with the highest gain, or of the highest level.

The grower sees only histograms, through a `HistogramSource`. It builds the smaller child's and
subtracts it from the parent's for the larger. Histograms of waiting leaves live in a pool of
bounded size. A leaf that found no room, or has so few rows that adding them again is quicker than
fetching their sums, has both of its children built, with the same result.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport random_bits
from ensembles._kernels.features cimport FeatureChoice
from ensembles._kernels.layout cimport Layout
from ensembles._kernels.partition cimport UNDECIDED, Route, TreeSplit
from ensembles._kernels.search cimport Candidate, Search
from ensembles._kernels.source cimport HistogramSource
from ensembles._kernels.split cimport Rules, Split, newton_step
from ensembles._kernels.team cimport Team

SPLIT_DTYPE = np.dtype(
    [(name, np.intc) for name in ("leaf", "feature", "bin", "left", "right", "missing_left")]
    + [("route_start", np.int64)]
    + [(name, np.float64) for name in ("gain", "share", "mean_hessian")]
)


cdef struct Leaf:
    Split split
    double* histogram  # NULL if it is not kept
    uint8_t* goes_left  # of a categorical split; from malloc
    int64_t n_rows
    double lower, upper
    int depth
    int parent  # a split, or -1
    int* link  # the parent's `left` or `right`


@cython.final
cdef class LeafwiseGrower:
    cdef Arena arena
    cdef HistogramSource source
    cdef Search search
    cdef FeatureChoice choice
    cdef Layout layout
    cdef Rules rules
    cdef double min_gain
    cdef bint is_depthwise
    cdef int max_leaves, max_depth, n_splits, n_waiting, n_spare
    cdef int64_t n_rows, min_kept_rows
    cdef int64_t route_bytes
    cdef uint64_t key
    cdef Leaf* leaves
    cdef int* waiting  # a heap of the leaves that have a split
    cdef object split_array
    cdef TreeSplit* splits
    cdef int* parents  # by split
    cdef uint8_t** routes  # by split; from malloc
    cdef double** spare  # a stack of unused histograms
    cdef int* path
    cdef uint8_t* allowed  # (2, n_features)

    def __cinit__(
        self, Team team, HistogramSource source, Layout layout, FeatureChoice choice, settings
    ):
        cdef Arena arena = Arena()
        self.arena, self.source, self.choice, self.layout = arena, source, choice, layout
        self.search = Search(team, source, layout, settings)
        self.max_depth, self.is_depthwise = settings.max_depth, settings.is_depthwise
        self.min_gain, self.rules.n_random_cuts = settings.min_gain, settings.n_random_cuts
        self.rules.l1, self.min_kept_rows = settings.l1, settings.min_kept_rows
        self.rules.min_rows, self.rules.min_hessian = settings.min_rows, settings.min_hessian
        self.rules.l2, self.rules.level_smoothing = settings.l2, settings.level_smoothing
        self.rules.lower, self.rules.upper = -settings.max_step, settings.max_step
        cdef int max_leaves = settings.max_leaves
        self.leaves = <Leaf*>arena.zeros(max_leaves, sizeof(Leaf))
        self.routes = <uint8_t**>arena.zeros(max_leaves, sizeof(uint8_t*))
        self.waiting = <int*>arena.zeros(max_leaves, sizeof(int))
        self.parents = <int*>arena.zeros(max_leaves, sizeof(int))
        self.path = <int*>arena.zeros(max_leaves, sizeof(int))
        self.allowed = <uint8_t*>arena.zeros(2, self.search.n_features)
        self.split_array = np.zeros(max_leaves, SPLIT_DTYPE)
        self.splits = <TreeSplit*>arena.borrow(self.split_array, SPLIT_DTYPE)
        self.max_leaves = max_leaves

        cdef int64_t size = self.search.histogram_size
        self.n_spare = 2 + min(max_leaves, settings.pool_bytes // (size * sizeof(double)))
        self.spare = <double**>arena.zeros(self.n_spare, sizeof(double*))
        cdef double* pool = <double*>arena.zeros(self.n_spare * size, sizeof(double))
        cdef int index
        for index in range(self.n_spare):
            self.spare[index] = pool + index * size

    def grow(self, uint64_t seed, uint64_t tree, int64_t n_rows, double level_cost=0):
        """The splits in the order they were made, and the routes of the categorical ones.

        `n_rows` counts the sampled rows.
        """
        cdef int index
        self.n_rows, self.rules.level_cost = n_rows, level_cost
        self.key = random_bits(seed, tree)
        self.n_splits = self.n_waiting = self.route_bytes = 0
        try:
            with nogil:
                self.start()
                while self.n_waiting > 0 and self.n_splits + 1 < self.max_leaves:
                    self.split(self.pop_best())
            return self.split_array[:self.n_splits].copy(), self.joined_routes()
        finally:
            for index in range(self.n_splits + 1):
                self.release_histogram(&self.leaves[index])
                free(self.leaves[index].goes_left)
                free(self.routes[index])
                self.leaves[index].goes_left = self.routes[index] = NULL

    cdef joined_routes(self):
        cdef bytearray joined = bytearray()
        cdef int index
        for index in range(self.n_splits):
            if self.routes[index] != NULL:
                joined += self.routes[index][:self.n_bins_of(self.splits[index].feature)]
        return np.frombuffer(joined, np.uint8)

    cdef int start(self) except -1 nogil:
        cdef Leaf* root = &self.leaves[0]
        root.n_rows, root.depth, root.parent, root.link = self.n_rows, 0, -1, NULL
        root.lower, root.upper = self.rules.lower, self.rules.upper
        self.choice.begin_tree(~self.key)
        if self.choice.tree_share < 1:
            self.layout.use(self.choice.in_tree)
        self.source.begin_tree()
        return self.evaluate(0, -1) if self.may_split(root) else 0

    cdef int split(self, int index) except -1 nogil:
        cdef int new_index = self.n_splits + 1
        cdef Leaf* left = &self.leaves[index]
        cdef Leaf* right = &self.leaves[new_index]
        cdef Route route = Route(
            index, new_index, left.split.feature, <int>left.split.cut, left.split.rest_left,
            left.goes_left,
        )
        cdef int64_t n_rows = left.n_rows
        self.record(index)
        self.make_children(left, right)
        self.source.split(&route, n_rows)

        cdef int small = index if left.n_rows <= right.n_rows else new_index
        cdef int large = index + new_index - small
        if not self.may_split(&self.leaves[large]):
            self.release_histogram(left)
        elif left.histogram != NULL:
            if large == new_index:
                left.histogram, right.histogram = NULL, left.histogram
            self.evaluate(small, large)
        else:
            self.evaluate(large, -1)
            if self.may_split(&self.leaves[small]):
                self.evaluate(small, -1)
        return 0

    cdef void record(self, int index) noexcept nogil:
        cdef Leaf* leaf = &self.leaves[index]
        cdef int number = self.n_splits
        cdef TreeSplit* split = &self.splits[number]
        split[0] = TreeSplit(
            index, leaf.split.feature, <int>leaf.split.cut, ~index, ~(number + 1),
            leaf.split.rest_left, -1, leaf.split.gain, <double>leaf.n_rows / self.n_rows,
            (leaf.split.left.hessian + leaf.split.right.hessian) / leaf.n_rows,
        )
        if leaf.goes_left != NULL:
            split.bin, split.route_start = 0, self.route_bytes
            split.missing_left = leaf.goes_left[self.n_bins_of(split.feature) - 1]
            self.route_bytes += self.n_bins_of(split.feature)
        if not leaf.split.has_missing:
            split.missing_left = UNDECIDED
        if leaf.link != NULL:
            leaf.link[0] = number
        self.parents[number] = leaf.parent
        self.routes[number], leaf.goes_left = leaf.goes_left, NULL
        self.n_splits += 1

    cdef void make_children(self, Leaf* left, Leaf* right) noexcept nogil:
        """`left` holds the parent, whose split has just been recorded."""
        cdef Split split = left.split
        cdef int monotone = self.search.features[split.feature].monotone
        cdef Rules rules = self.rules
        rules.lower, rules.upper = left.lower, left.upper
        cdef double middle = (
            newton_step(split.left, &rules) + newton_step(split.right, &rules)
        ) / 2
        left.depth += 1
        left.parent = self.n_splits - 1
        right[0] = left[0]
        right.histogram = NULL
        left.n_rows, left.link = <int64_t>split.left.count, &self.splits[left.parent].left
        right.n_rows, right.link = <int64_t>split.right.count, &self.splits[left.parent].right
        if monotone > 0:
            left.upper = right.lower = middle
        elif monotone < 0:
            left.lower = right.upper = middle

    cdef bint may_split(self, const Leaf* leaf) noexcept nogil:
        return (
            leaf.n_rows >= 2 * self.rules.min_rows
            and leaf.depth < self.max_depth
            and self.n_splits + 1 < self.max_leaves
        )

    cdef int evaluate(self, int built, int sibling) except -1 nogil:
        """Find the best splits of a leaf and, unless it is -1, of its sibling."""
        self.n_spare -= 1
        self.leaves[built].histogram = self.spare[self.n_spare]
        self.search.run(
            built, self.leaves[built].n_rows, self.candidate(built, 0), self.candidate(sibling, 1)
        )
        self.enqueue(built, 0)
        return self.enqueue(sibling, 1) if sibling >= 0 else 0

    cdef Candidate candidate(self, int index, int side) noexcept nogil:
        cdef Candidate candidate
        candidate.histogram, candidate.allowed, candidate.is_kept = NULL, NULL, False
        candidate.rules = self.rules
        if index < 0:
            return candidate
        cdef const Leaf* leaf = &self.leaves[index]
        cdef uint8_t* allowed = self.allowed + side * self.search.n_features
        cdef int i, ancestor = leaf.parent
        cdef uint64_t node = 2 * <uint64_t>self.n_splits + (index == self.n_splits)
        candidate.histogram = leaf.histogram
        candidate.is_kept = leaf.n_rows >= self.min_kept_rows
        candidate.rules.lower, candidate.rules.upper = leaf.lower, leaf.upper
        candidate.rules.key = random_bits(self.key, ~node)
        if self.may_split(leaf):
            for i in range(leaf.depth if self.choice.needs_path else 0):
                self.path[i], ancestor = self.splits[ancestor].feature, self.parents[ancestor]

            self.choice.choose(self.path, leaf.depth, random_bits(self.key, node), allowed)
            candidate.allowed = allowed
        return candidate

    cdef int enqueue(self, int index, int side) except -1 nogil:
        cdef Leaf* leaf = &self.leaves[index]
        leaf.split = self.search.best(side)
        if leaf.split.gain > self.min_gain:
            if self.search.features[leaf.split.feature].is_categorical:
                leaf.goes_left = <uint8_t*>malloc(self.n_bins_of(leaf.split.feature))
                if leaf.goes_left == NULL:
                    with gil:
                        raise MemoryError("cannot allocate a categorical split")
                self.search.route(side, &leaf.split, leaf.goes_left)
            self.push(index)
        cdef bint is_whole = side == 1 or self.search.candidates[0].is_kept
        if leaf.split.gain <= self.min_gain or self.n_spare == 0 or not is_whole:
            self.release_histogram(leaf)
        return 0

    cdef void release_histogram(self, Leaf* leaf) noexcept nogil:
        if leaf.histogram != NULL:
            self.spare[self.n_spare], leaf.histogram = leaf.histogram, NULL
            self.n_spare += 1

    cdef int n_bins_of(self, int feature) noexcept nogil:
        return self.search.features[feature].n_bins

    cdef bint comes_before(self, int leaf, int other) noexcept nogil:
        cdef double gain = self.leaves[leaf].split.gain, other_gain = self.leaves[other].split.gain
        if self.is_depthwise and self.leaves[leaf].depth != self.leaves[other].depth:
            return self.leaves[leaf].depth < self.leaves[other].depth
        return gain > other_gain or (gain == other_gain and leaf < other)

    cdef void push(self, int leaf) noexcept nogil:
        cdef int place = self.n_waiting
        self.n_waiting += 1
        while place > 0 and self.comes_before(leaf, self.waiting[(place - 1) // 2]):
            self.waiting[place] = self.waiting[(place - 1) // 2]
            place = (place - 1) // 2
        self.waiting[place] = leaf

    cdef int pop_best(self) noexcept nogil:
        self.n_waiting -= 1
        cdef int best = self.waiting[0], last = self.waiting[self.n_waiting]
        cdef int64_t place = 0, child = 1
        while child < self.n_waiting:
            if child + 1 < self.n_waiting:
                child += self.comes_before(self.waiting[child + 1], self.waiting[child])
            if self.comes_before(last, self.waiting[child]):
                break
            self.waiting[place] = self.waiting[child]
            place, child = child, 2 * child + 1
        self.waiting[place] = last
        return best
