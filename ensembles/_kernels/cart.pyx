"""Grow one tree on ranks, prune it, and write it out as the fields of `Trees`.

A node is searched as soon as it is made. Those with a split wait on a stack or, where the leaves
are limited, on a heap by gain. Splits are written in preorder, and leaves from left to right.
A node's random draws follow from its path, so limiting a tree's size does not change its top.
"""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport clamp, random_bits
from ensembles._kernels.criteria cimport ABSOLUTE_ERROR, Targets, is_for_classes
from ensembles._kernels.ranks cimport Feature, Ranks, gather
from ensembles._kernels.scouts cimport Scouts
from ensembles._kernels.splitter cimport Split, Splitter, Stretch
from ensembles._kernels.summaries cimport Summary, summarise
from ensembles._kernels.walk cimport holds

cnp.import_array()

cdef uint64_t LEFT_DRAW = 1ULL << 62  # far from the draws that a node's search makes
cdef double ALPHA_TOLERANCE = 1e-10  # an alpha from the pruning path prunes, despite rounding


cdef struct Record:
    Split split
    Stretch stretch
    uint64_t key
    double lower, upper
    int32_t depth
    int32_t left  # the right child follows it; 0 in a leaf
    int32_t number  # among the splits, or ~ that among the leaves


@cython.final
cdef class CartKernel:
    cdef Arena arena
    cdef Splitter splitter
    cdef Record* records
    cdef int32_t* waiting
    cdef Record** splits  # in preorder, once the tree is finished
    cdef Record** leaves
    cdef Py_ssize_t n_records, n_waiting, n_splits
    cdef Py_ssize_t max_depth, max_leaves, min_split_rows
    cdef double min_weight_share, min_decrease, ccp_alpha, total_weight, min_split_weight
    cdef bint is_best_first, is_monotone

    def __cinit__(self, Ranks ranks, settings, cancelled):
        self.arena, self.splitter = Arena(), Splitter(ranks, settings, cancelled)
        self.is_best_first = settings.max_leaves is not None
        self.max_depth = min(settings.max_depth or ranks.n_rows, ranks.n_rows)
        self.max_leaves = min(settings.max_leaves or ranks.n_rows, ranks.n_rows)
        self.min_split_rows = max(settings.min_split_rows, 2 * settings.min_rows)
        self.min_split_weight = settings.min_split_weight
        self.min_weight_share, self.ccp_alpha = settings.min_weight_share, settings.ccp_alpha
        self.min_decrease, self.is_monotone = settings.min_decrease, settings.monotone.any()
        self.records = <Record*>self.arena.zeros(2 * self.max_leaves, sizeof(Record))
        self.waiting = <int32_t*>self.arena.zeros(2 * self.max_leaves, sizeof(int32_t))
        self.splits = <Record**>self.arena.zeros(2 * self.max_leaves, sizeof(Record*))
        self.leaves = self.splits + self.max_leaves

    def enlist(self, team, settings):
        self.splitter.scouts = Scouts(team, self.splitter.ranks, settings)

    def grow(
        self, const double[:, ::1] targets, const double[::1] weights, features, uint64_t seed
    ):
        """`weights` and `features` may be None."""
        cdef const double* row_weights = NULL
        if weights is not None:
            row_weights = &weights[0]
        cdef int32_t n_rows = self.splitter.start_tree(&targets[0, 0], row_weights, features)
        if n_rows == 0:
            raise ValueError("a tree needs a row of positive weight")
        self.total_weight = self.splitter.node.real_weight
        self.splitter.node.min_real_weight = self.min_weight_share * self.total_weight
        with nogil:
            self.n_records = self.n_waiting = 0
            self.add_node(Stretch(0, n_rows), random_bits(seed, 0), 0, -INFINITY, INFINITY)
            while self.n_waiting and self.n_records < 2 * self.max_leaves - 1:
                self.expand(self.take())
            if self.ccp_alpha > 0:
                self.prune()
            self.number_nodes()
        return self.write_splits() | self.write_leaves()

    cdef int add_node(
        self, Stretch stretch, uint64_t key, int depth, double lower, double upper
    ) except -1 nogil:
        cdef Record* record = &self.records[self.n_records]
        record.stretch, record.depth, record.left = stretch, depth, 0
        record.key, record.lower, record.upper = key, lower, upper
        self.n_records += 1
        if (
            depth < self.max_depth
            and stretch.end - stretch.start >= self.min_split_rows
            and self.is_heavy_enough(stretch)
            and self.n_records < 2 * self.max_leaves - 1
            and self.splitter.search(stretch, key, lower, upper, &record.split)
            and record.split.gain / self.total_weight + DBL_EPSILON >= self.min_decrease
        ):
            self.splitter.divide(stretch, &record.split)
            self.put(self.n_records - 1)
        return 0

    cdef inline bint is_heavy_enough(self, Stretch stretch) noexcept nogil:
        cdef double weight = 0
        while weight < self.min_split_weight and stretch.start < stretch.end:
            weight += self.splitter.samples[stretch.start].weight
            stretch.start += 1
        return weight >= self.min_split_weight

    cdef int expand(self, Record* parent) except -1 nogil:
        cdef int32_t cut = parent.stretch.start + parent.split.n_left, depth = parent.depth + 1
        cdef int sign = self.splitter.monotone[parent.split.feature]
        cdef double middle = parent.split.middle, lower = parent.lower, upper = parent.upper
        cdef Py_ssize_t last, first = self.n_waiting
        parent.left = self.n_records
        self.add_node(
            Stretch(parent.stretch.start, cut), random_bits(parent.key, LEFT_DRAW), depth,
            middle if sign < 0 else lower, middle if sign > 0 else upper,
        )
        self.add_node(
            Stretch(cut, parent.stretch.end), random_bits(parent.key, LEFT_DRAW + 1), depth,
            middle if sign > 0 else lower, middle if sign < 0 else upper,
        )
        if not self.is_best_first:  # left first, so that the records lie nearly in preorder
            last = max(first, self.n_waiting - 1)
            self.waiting[first], self.waiting[last] = self.waiting[last], self.waiting[first]
        return 0

    cdef inline void put(self, int32_t node) noexcept nogil:
        cdef Py_ssize_t place = self.n_waiting
        self.n_waiting += 1
        while self.is_best_first and place and self.precedes(node, self.waiting[(place - 1) // 2]):
            self.waiting[place] = self.waiting[(place - 1) // 2]
            place = (place - 1) // 2
        self.waiting[place] = node

    cdef inline Record* take(self) noexcept nogil:
        cdef int32_t* heap = self.waiting
        cdef Py_ssize_t child = 1, place = 0
        self.n_waiting -= 1
        cdef int32_t first = heap[0], last = heap[self.n_waiting]
        if not self.is_best_first:
            return &self.records[last]
        while child < self.n_waiting:
            child += child + 1 < self.n_waiting and self.precedes(heap[child + 1], heap[child])
            if not self.precedes(heap[child], last):
                break
            heap[place], place, child = heap[child], child, 2 * child + 1
        heap[place] = last
        return &self.records[first]

    cdef inline bint precedes(self, int32_t first, int32_t second) noexcept nogil:
        cdef double gain = self.records[first].split.gain, other = self.records[second].split.gain
        return gain > other or (gain == other and first < second)

    cdef void prune(self) noexcept nogil:
        """From the bottom up, drop each subtree whose splits gain no more than they cost."""
        cdef double cost = self.ccp_alpha * self.total_weight * (1 + ALPHA_TOLERANCE)
        cdef Py_ssize_t node
        cdef Record* record
        for node in reversed(range(self.n_records)):
            record = &self.records[node]
            # The children exist, so `middle` is free to hold the subtree's net gain.
            record.split.middle = 0
            if record.left:
                record.split.middle = max(
                    record.split.gain - cost + self.records[record.left].split.middle
                    + self.records[record.left + 1].split.middle,
                    0.0,
                )
                record.left = record.left if record.split.middle > 0 else 0

    cdef void number_nodes(self) noexcept nogil:
        """List the splits and the leaves, without a branch on which of the two a node is."""
        cdef Py_ssize_t is_split, n_splits = 0, n_leaves = 0, height = 1
        cdef int32_t* stack = self.waiting
        cdef Record* record
        stack[0] = 0
        while height:
            record = self.records + stack[height - 1]
            self.splits[n_splits] = self.leaves[n_leaves] = record
            is_split = record.left != 0
            record.number = ~n_leaves ^ ((~n_leaves ^ n_splits) & -is_split)
            stack[height - 1], stack[height] = record.left + 1, record.left
            n_splits, n_leaves = n_splits + is_split, n_leaves + 1 - is_split
            height += 2 * is_split - 1
        self.n_splits = n_splits

    cdef dict write_splits(self):
        cdef Py_ssize_t number, n_sets = 0, n_splits = self.n_splits
        cdef const Targets* targets = &self.splitter.node.targets
        cdef dict fields = {"split_start": np.array([0, n_splits], np.int64)}
        cdef int32_t* feature = <int32_t*>field(fields, "feature", n_splits, np.int32)
        cdef double* threshold = <double*>field(fields, "threshold", n_splits, np.float64)
        cdef uint8_t* missing_left = <uint8_t*>field(fields, "missing_left", n_splits, bool)
        cdef int32_t* left = <int32_t*>field(fields, "left", n_splits, np.int32)
        cdef int32_t* right = <int32_t*>field(fields, "right", n_splits, np.int32)
        cdef double* gain = <double*>field(fields, "gain", n_splits, np.float64)
        cdef int64_t* set_start = <int64_t*>field(fields, "set_start", n_splits + 1, np.int64)
        cdef int32_t* set_levels = <int32_t*>field(
            fields, "set_levels", self.splitter.n_set_levels, np.int32
        )
        cdef double* values = NULL
        cdef Record* record
        if self.is_monotone or targets.criterion == ABSOLUTE_ERROR:
            values = <double*>field(fields, "split_value", (n_splits, targets.n_values), np.float64)
        with nogil:
            set_start[0] = 0
            for number in range(n_splits):
                record = self.splits[number]
                feature[number], threshold[number] = record.split.feature, record.split.threshold
                missing_left[number], gain[number] = record.split.missing_left, record.split.gain
                left[number] = self.records[record.left].number
                right[number] = self.records[record.left + 1].number
                if record.split.set_size:
                    memcpy(
                        set_levels + set_start[n_sets],
                        self.splitter.set_levels + record.split.set_start,
                        record.split.set_size * sizeof(int32_t),
                    )
                    threshold[number] = n_sets
                    set_start[n_sets + 1] = set_start[n_sets] + record.split.set_size
                    n_sets += 1
                if values != NULL:
                    self.splitter.poll(record.stretch.end - record.stretch.start)
                    self.describe(record, values + number * targets.n_values)
        fields["set_levels"] = fields["set_levels"][:set_start[n_sets]]
        fields["set_start"] = fields["set_start"][:n_sets + 1].copy()
        return fields

    cdef dict write_leaves(self):
        """The pure leaves of one class share a row of values."""
        cdef const Targets* targets = &self.splitter.node.targets
        cdef Py_ssize_t leaf, n_leaves = self.n_splits + 1, n_values = targets.n_values
        cdef dict fields = {}
        cdef double* values = <double*>field(fields, "value", (n_leaves, n_values), np.float64)
        cdef int64_t* count = <int64_t*>field(fields, "count", n_leaves, np.int64)
        cdef double* weight = <double*>field(fields, "weight", n_leaves, np.float64)
        cdef double* impurity = <double*>field(fields, "impurity", n_leaves, np.float64)
        cdef int64_t* value_row = NULL
        cdef int64_t* pure_rows = self.splitter.node.lane_of_class
        cdef Py_ssize_t label, n_rows = 0
        cdef Record* record
        cdef Summary summary
        if is_for_classes(targets.criterion) and targets.n_outputs == 1:
            value_row = <int64_t*>field(fields, "value_row", n_leaves, np.int64)
        with nogil:
            for label in range(n_values):
                pure_rows[label] = -1
            for leaf in range(n_leaves):
                record = self.leaves[leaf]
                summary = self.describe(record, values + n_rows * n_values)
                count[leaf] = record.stretch.end - record.stretch.start
                weight[leaf], impurity[leaf] = summary.weight, summary.impurity
                if value_row != NULL:
                    value_row[leaf] = n_rows
                    label = <Py_ssize_t>self.splitter.samples[record.stretch.start].target
                    if summary.impurity == 0 and values[n_rows * n_values + label] == 1:
                        if pure_rows[label] >= 0:
                            value_row[leaf] = pure_rows[label]
                            continue
                        pure_rows[label] = n_rows
                n_rows += 1
        if n_rows < n_leaves:
            fields["value"] = fields["value"][:n_rows].copy()
        return fields

    cdef inline Summary describe(self, const Record* record, double* value) noexcept nogil:
        cdef const Targets* targets = &self.splitter.node.targets
        cdef Py_ssize_t start = record.stretch.start, last = targets.n_values - 1
        cdef Summary summary = summarise(
            targets, self.splitter.rows + start, self.splitter.samples + start,
            record.stretch.end - start, self.splitter.medians, value,
        )
        if self.is_monotone:
            value[last] = clamp(value[last], record.lower, record.upper)
            if last:
                value[0] = 1 - value[last]
        return summary

    def rows_by_leaf(self):
        """A view of the last tree's rows that had weight, leaf after leaf, until the next call."""
        return <int32_t[:self.records[0].stretch.end]>self.splitter.rows

    def find_leaves(self, int32_t[::1] out):
        """Write each row's leaf in the last tree, whether or not the row had weight. Call once."""
        cdef Py_ssize_t row, split, n_idle = 0
        cdef int32_t* rows = self.splitter.rows
        with nogil:
            if self.records[0].stretch.end < out.shape[0]:
                out[:] = -1
            self.label_rows(&out[0])
            if self.records[0].stretch.end < out.shape[0]:
                for row in range(out.shape[0]):
                    rows[n_idle] = row
                    n_idle += out[row] < 0
                self.records[0].stretch = Stretch(0, n_idle)
                for split in range(self.n_splits):
                    self.follow(self.splits[split])
                self.label_rows(&out[0])

    cdef void label_rows(self, int32_t* leaves) noexcept nogil:
        cdef const int32_t* rows = self.splitter.rows
        cdef Py_ssize_t leaf, i
        cdef Stretch stretch
        for leaf in range(self.n_splits + 1):
            stretch = self.leaves[leaf].stretch
            for i in range(stretch.start, stretch.end):
                leaves[rows[i]] = leaf

    cdef void follow(self, const Record* record) noexcept nogil:
        """Divide a stretch of other rows by a split's threshold or set."""
        cdef const Split* split = &record.split
        cdef const Feature* feature = self.splitter.ranks.at + split.feature
        cdef int32_t* ranks = self.splitter.gathered.ranks
        cdef Py_ssize_t i
        self.splitter.visit(record.stretch)
        gather(feature, &self.splitter.row_set, False, &self.splitter.gathered)
        for i in range(self.splitter.gathered.count):
            if ranks[i] == feature.missing:
                ranks[i] = not split.missing_left
            elif split.set_size:
                ranks[i] = split.missing_left == holds(
                    self.splitter.set_levels + split.set_start, split.set_size,
                    <int64_t>feature.values[ranks[i]],
                )
            else:
                ranks[i] = feature.values[ranks[i]] > split.threshold
        cdef int32_t cut = record.stretch.start + self.splitter.partition(record.stretch, 0)
        self.records[record.left].stretch = Stretch(record.stretch.start, cut)
        self.records[record.left + 1].stretch = Stretch(cut, record.stretch.end)


cdef void* field(dict fields, str name, shape, dtype) except NULL:
    fields[name] = array = np.empty(shape, dtype)
    return cnp.PyArray_DATA(array)
