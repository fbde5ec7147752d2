"""Path-dependent Shapley values of trees, by quadrature.

Let each feature be known with probability t. At a split on a known feature a row takes its own
side; otherwise it takes both, in the shares of the training weight. A feature's Shapley value is
the integral over t of how fast the expected output grows with that feature's probability. The
integrand is a polynomial, so Gauss-Legendre points give it exactly. Every factor is a probability,
which is why no precision is lost with depth.

For one point t and one row, at a split that sends a share p of the weight to its first child:

    share  what the splits above on the same feature let through when it is unknown
    alive  1 if the row took the path's side at all of those splits, else 0
    pull   alive * ((1 if the row goes to the first child, else 0) - p)
    known  t / (t + (1 - t) * share): how likely the feature is known, given that the row came here
    reach  the point's weight times the probability of coming here
    mean   the expected output from here on

The row goes to the first child with probability p + pull * known, and the split adds
reach * pull * d(known)/dt * (first mean - second mean) to its feature. A block of rows takes one
depth-first pass together; arrays are (points, rows), so the inner loops vectorise.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport divide_up
from ensembles._kernels.columns cimport Columns, read_run
from ensembles._kernels.shap_path cimport (
    Frame, ManyRows, OneRow, Pass, Size, descend, follow_feature, leave, rows_of,
)
from ensembles._kernels.team cimport Team
from ensembles._kernels.walk cimport holds

cdef enum:
    MAX_ROWS = 96  # in a block: more leave the L1 cache, and fewer pay more for each split's setup
    MAX_BLOCK_CELLS = 1 << 22  # of a worker's stack and features: 32 MB
    MAX_STEP_WORK = 1 << 28  # CPU cycles for a block and some trees; keeps Ctrl-C prompt
    MARKS_PER_ROW = 8  # a larger set of levels is searched, and not marked in a table


@cython.final
cdef class Shapley:
    """Explains sums of trees.

    With one value a leaf, tree t adds to output t % n_outputs; otherwise each adds to all.
    `rule(n)` gives the points, then the weights, that suffice for paths of n distinct features.
    """

    cdef Arena arena
    cdef const int64_t* split_start
    cdef const int32_t* place  # of a split's feature among those that are used
    cdef const int32_t* left
    cdef const int32_t* right
    cdef const double* threshold
    cdef const uint8_t* missing_left
    cdef const int64_t* set_start
    cdef const int32_t* set_levels
    cdef const double* value
    cdef const int64_t* value_row
    cdef const int64_t* features  # by place
    cdef const uint8_t* has_levels
    cdef double* left_share
    cdef const double** points  # by tree
    cdef int64_t* n_points
    cdef Py_ssize_t n_trees, n_places, n_values, n_outputs
    cdef Py_ssize_t max_depth, max_points, max_splits, max_levels
    cdef readonly object expected  # (n_outputs,)
    cdef readonly int64_t row_work  # rough CPU cycles

    def __cinit__(self, trees, schema, Py_ssize_t n_outputs, rule):
        cdef Arena arena = Arena()
        is_used = np.bincount(trees.feature, minlength=schema.n_features) > 0
        self.arena, self.n_trees, self.n_places = arena, len(trees), is_used.sum()
        self.n_values, self.n_outputs = trees.value.shape[1], n_outputs
        self.max_splits = np.diff(trees.split_start).max(initial=0)
        self.max_levels = schema.n_levels.max()
        self.features = <const int64_t*>arena.hold(np.flatnonzero(is_used), np.int64)
        self.has_levels = <const uint8_t*>arena.hold(schema.is_categorical[is_used], np.uint8)
        places = np.cumsum(is_used, dtype=np.int32) - 1
        self.place = <const int32_t*>arena.hold(places[trees.feature], np.int32)
        self.split_start = <const int64_t*>arena.hold(trees.split_start, np.int64)
        self.left = <const int32_t*>arena.hold(trees.left, np.int32)
        self.right = <const int32_t*>arena.hold(trees.right, np.int32)
        self.threshold = <const double*>arena.hold(trees.threshold, np.float64)
        self.missing_left = <const uint8_t*>arena.hold(trees.missing_left, np.uint8)
        self.set_start = <const int64_t*>arena.hold(trees.set_start, np.int64)
        self.set_levels = <const int32_t*>arena.hold(trees.set_levels, np.int32)
        self.value = <const double*>arena.hold(trees.value, np.float64)
        if trees.value_row is not None:
            self.value_row = <const int64_t*>arena.hold(trees.value_row, np.int64)
        self.left_share = <double*>arena.zeros(len(trees.feature), sizeof(double))
        self.points = <const double**>arena.zeros(self.n_trees, sizeof(double*))
        self.n_points = <int64_t*>arena.zeros(self.n_trees, sizeof(int64_t))
        self.expected = np.zeros(n_outputs)
        self.survey(np.ascontiguousarray(trees.weight, np.float64), rule)

    cdef survey(self, const double[::1] weights, rule):
        cdef Arena scratch = Arena()
        cdef double* totals = <double*>scratch.zeros(self.max_splits + 1, sizeof(double))
        cdef int32_t* stack = <int32_t*>scratch.zeros(2 * self.max_splits + 1, sizeof(int32_t))
        cdef int32_t* uses = <int32_t*>scratch.zeros(self.n_places, sizeof(int32_t))
        cdef double* expected = <double*>self.arena.borrow(self.expected, np.float64)
        cdef Py_ssize_t tree
        for tree in range(self.n_trees):
            self.weigh(tree, &weights[self.split_start[tree] + tree], totals)
            self.add_expectation(tree, totals, expected)
            points = rule(self.measure_paths(tree, stack, uses))
            self.points[tree] = <const double*>self.arena.hold(points, np.float64)
            self.n_points[tree] = len(points) // 2
            self.max_points = max(self.max_points, self.n_points[tree])
            self.row_work += self.work_of(tree)

    cdef void weigh(self, Py_ssize_t tree, const double* weights, double* totals) noexcept nogil:
        cdef Py_ssize_t split, first = self.split_start[tree]
        cdef double left
        for split in reversed(range(self.split_start[tree + 1] - first)):
            left = of_child(self.left[first + split], totals, weights)
            totals[split] = left + of_child(self.right[first + split], totals, weights)
            self.left_share[first + split] = left / totals[split] if totals[split] > 0 else 0.5

    cdef void add_expectation(self, Py_ssize_t tree, double* reach, double* out) noexcept nogil:
        cdef Py_ssize_t split, side, child, first = self.split_start[tree]
        cdef double share
        out += tree % self.n_outputs if self.n_values == 1 else 0
        reach[0] = 1
        if self.split_start[tree + 1] == first:
            self.add_leaf(first + tree, 1, out)
        for split in range(first, self.split_start[tree + 1]):
            for side in range(2):
                child = self.right[split] if side else self.left[split]
                share = 1 - self.left_share[split] if side else self.left_share[split]
                if child >= 0:
                    reach[child] = reach[split - first] * share
                else:
                    self.add_leaf(first + tree + ~child, reach[split - first] * share, out)

    cdef inline void add_leaf(self, Py_ssize_t leaf, double reach, double* out) noexcept nogil:
        cdef Py_ssize_t column
        for column in range(self.n_values):
            out[column] += reach * self.leaf_values(leaf)[column]

    cdef inline const double* leaf_values(self, Py_ssize_t leaf) noexcept nogil:
        return self.value + (self.value_row[leaf] if self.value_row else leaf) * self.n_values

    cdef int measure_paths(self, Py_ssize_t tree, int32_t* stack, int32_t* uses) noexcept nogil:
        """The most distinct features on a path. On the stack, ~split means leaving that split."""
        cdef Py_ssize_t split, first = self.split_start[tree], depth = 0
        cdef Py_ssize_t height = self.split_start[tree + 1] > first
        cdef int n_distinct = 0, most = 0
        stack[0] = 0
        while height:
            split = stack[height - 1]
            if split < 0:
                uses[self.place[first + ~split]] -= 1
                n_distinct -= uses[self.place[first + ~split]] == 0
                height, depth = height - 1, depth - 1
                continue
            n_distinct += uses[self.place[first + split]] == 0
            uses[self.place[first + split]] += 1
            depth += 1
            most, self.max_depth = max(most, n_distinct), max(self.max_depth, depth)
            stack[height - 1], stack[height] = ~split, self.left[first + split]
            height += stack[height] >= 0
            stack[height] = self.right[first + split]
            height += stack[height] >= 0
        return most

    cdef inline int64_t work_of(self, Py_ssize_t tree) noexcept nogil:
        cdef int64_t n_splits = self.split_start[tree + 1] - self.split_start[tree]
        return n_splits * (2 * self.n_points[tree] + 4) * self.n_values

    def explain(self, Team team, Columns table):
        """Shaped (n_rows, n_features, n_outputs)."""
        result = np.zeros((table.n_rows, table.n_features, self.n_outputs))
        if self.n_places and table.n_rows:
            Batch(self, table, result, team.size).run(team)
        return result

    cdef void add_tree(self, Pass* at, Py_ssize_t tree, Size size) noexcept nogil:
        cdef Py_ssize_t point, row
        cdef Frame* frame = at.frames
        at.first_split, at.first_leaf = self.split_start[tree], self.split_start[tree] + tree
        at.points, at.n_points = self.points[tree], self.n_points[tree]
        if self.split_start[tree + 1] == at.first_split:
            return
        self.find_constants(at, self.split_start[tree + 1] - at.first_split)
        for point in range(at.n_points):
            for row in range(at.n_rows):
                frame.reach[point * at.n_rows + row] = at.points[at.n_points + point]
        frame.mean = at.root_mean
        self.enter(at, frame, 0, size)
        while True:
            if frame.n_visited < frame.n_subtrees:
                descend(at, frame, size)
                self.enter(at, frame + 1, frame.children[frame.n_visited - 1], size)
                frame += 1
                continue
            if frame.n_subtrees == 0:
                leave(at, frame, 0, size)
            elif frame.n_subtrees == 1:
                leave(at, frame, 1, size)
            else:
                leave(at, frame, 2, size)
            if frame == at.frames:
                return
            frame -= 1

    cdef void find_constants(self, Pass* at, Py_ssize_t n_splits) noexcept nogil:
        """A constant subtree is as good as a leaf. For one class of many, most subtrees are."""
        cdef Py_ssize_t split
        cdef double left, right
        for split in reversed(range(n_splits)):
            left = self.constant_of(at, self.left[at.first_split + split])
            right = self.constant_of(at, self.right[at.first_split + split])
            at.constant[split] = left if left == right else NAN

    cdef inline double constant_of(self, const Pass* at, int32_t child) noexcept nogil:
        if child >= 0:
            return at.constant[child]
        return self.leaf_values(at.first_leaf + ~child)[at.column]

    cdef void enter(self, Pass* at, Frame* frame, Py_ssize_t split, Size size) noexcept nogil:
        split += at.first_split
        cdef int32_t left = self.left[split], right = self.right[split]
        cdef double on_left = self.constant_of(at, left), on_right = self.constant_of(at, right)
        cdef bint left_varies = left >= 0 and on_left != on_left
        cdef bint right_varies = right >= 0 and on_right != on_right
        cdef bint is_swapped = right_varies and not left_varies
        frame.children[is_swapped], frame.children[not is_swapped] = left, right
        frame.constants[is_swapped], frame.constants[not is_swapped] = on_left, on_right
        frame.n_subtrees, frame.n_visited = left_varies + right_varies, 0
        frame.first_share = 1 - self.left_share[split] if is_swapped else self.left_share[split]

        frame.place = self.place[split]
        follow_feature(at, frame)
        self.route(at, split, is_swapped, frame.child_alive, size)
        cdef Py_ssize_t row
        cdef double first_share = frame.first_share
        for row in range(rows_of(at, size)):
            frame.child_alive[row] *= frame.alive[row]
            frame.pull[row] = frame.child_alive[row] - frame.alive[row] * first_share

    cdef inline void route(
        self, const Pass* at, Py_ssize_t split, bint is_swapped, double* goes_first, Size size
    ) noexcept nogil:
        cdef Py_ssize_t row, entry, n_rows = rows_of(at, size)
        cdef const double* values = at.values + self.place[split] * n_rows
        cdef double threshold = self.threshold[split]
        cdef double like_missing = self.missing_left[split] != is_swapped, other = 1 - like_missing
        if not self.has_levels[self.place[split]]:
            if self.missing_left[split]:
                for row in range(n_rows):
                    goes_first[row] = other if values[row] > threshold else like_missing
            else:
                for row in range(n_rows):
                    goes_first[row] = other if values[row] <= threshold else like_missing
            return
        cdef const int64_t* start = self.set_start + <int64_t>threshold
        cdef const int32_t* levels = self.set_levels + start[0]
        cdef Py_ssize_t n_levels = start[1] - start[0]
        cdef double[2] sides
        sides[0], sides[1] = like_missing, other
        if n_levels > MARKS_PER_ROW * n_rows:
            for row in range(n_rows):
                goes_first[row] = sides[holds(levels, n_levels, <int64_t>values[row])]
            return
        for entry in range(n_levels):
            at.marks[levels[entry] + 1] = 1
        for row in range(n_rows):
            goes_first[row] = sides[at.marks[<int64_t>values[row] + 1]]
        for entry in range(n_levels):
            at.marks[levels[entry] + 1] = 0


cdef inline double of_child(
    int32_t child, const double* splits, const double* leaves
) noexcept nogil:
    return splits[child] if child >= 0 else leaves[~child]


@cython.final
cdef class Batch:
    """One call's state. A step takes every block through the trees from `start` to `stop`."""

    cdef Arena arena
    cdef Shapley model
    cdef Columns table
    cdef double* result
    cdef Pass** passes
    cdef Py_ssize_t n_blocks, block_rows, start, stop

    def __cinit__(self, Shapley model, Columns table, result, int n_workers):
        self.arena, self.model, self.table = Arena(), model, table
        self.result = <double*>self.arena.borrow(result, np.float64)
        cdef Py_ssize_t cells = 2 * (model.max_depth * (model.max_points + 1) + model.n_places)
        cdef Py_ssize_t most = max(4, min(<Py_ssize_t>MAX_ROWS, MAX_BLOCK_CELLS // cells))
        # Whole vectors of four rows, and as many blocks for each worker.
        self.n_blocks = divide_up(table.n_rows, most * n_workers) * n_workers
        self.block_rows = 4 * divide_up(table.n_rows, 4 * self.n_blocks)
        self.n_blocks = divide_up(table.n_rows, self.block_rows)
        self.passes = <Pass**>self.arena.zeros(n_workers, sizeof(Pass*))
        for worker in range(n_workers):
            self.passes[worker] = self.new_pass()

    cdef Pass* new_pass(self) except NULL:
        cdef Py_ssize_t depth, n_rows = self.block_rows, n_places = self.model.n_places
        cdef Py_ssize_t n_points = self.model.max_points, cells = n_points * n_rows
        cdef Py_ssize_t padded = 4 * divide_up(n_points, 4), size = 2 * (cells + n_rows + padded)
        cdef Pass* at = <Pass*>self.arena.zeros(1, sizeof(Pass))
        at.frames = <Frame*>self.arena.zeros(self.model.max_depth, sizeof(Frame))
        at.latest = <Frame**>self.arena.zeros(n_places, sizeof(Frame*))
        at.values, at.sums = self.doubles(n_places * n_rows), self.doubles(n_places * n_rows)
        at.root_mean, at.constant = self.doubles(cells), self.doubles(self.model.max_splits)
        at.ones = <double*>self.arena.hold(np.ones(n_rows), np.float64)
        at.marks = <uint8_t*>self.arena.zeros(self.model.max_levels + 1, 1)
        cdef double* stack = self.doubles(self.model.max_depth * size)
        cdef Frame* frame
        for depth in range(self.model.max_depth):
            frame = at.frames + depth
            frame.reach = stack + depth * size
            frame.second_mean = frame.reach + cells
            frame.child_alive = frame.second_mean + cells
            frame.pull = frame.child_alive + n_rows
            frame.known = frame.pull + n_rows
            frame.slope = frame.known + padded
        return at

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*>self.arena.zeros(count, sizeof(double))

    cdef run(self, Team team):
        """Steps follow from the model alone, so a row's sums do not depend on the other rows."""
        cdef int64_t work
        with nogil:
            while self.stop < self.model.n_trees:
                self.start, work = self.stop, 0
                while self.stop < self.model.n_trees and work * MAX_ROWS < MAX_STEP_WORK:
                    work += self.model.work_of(self.stop)
                    self.stop += 1
                team.run(block_job, <void*>self, self.n_blocks, work * self.table.n_rows)

    cdef void do_block(self, int64_t block, Pass* at) noexcept nogil:
        cdef int64_t first_row = block * self.block_rows
        cdef Py_ssize_t n_rows = min(self.block_rows, self.table.n_rows - first_row)
        cdef Py_ssize_t place, row, tree, output, n_outputs = self.model.n_outputs
        cdef Py_ssize_t width = self.table.n_features * n_outputs
        cdef const int64_t* features = self.model.features
        cdef bint adds_to_all = self.model.n_values > 1
        cdef double* out
        at.n_rows = n_rows
        for place in range(self.model.n_places):
            read_run(self.table.at + features[place], first_row, n_rows, at.values + place * n_rows)
        for output in range(n_outputs):
            at.column = output if adds_to_all else 0
            memset(at.sums, 0, self.model.n_places * n_rows * sizeof(double))
            for tree in range(self.start, self.stop):
                if not adds_to_all and tree % n_outputs != output:
                    continue
                if n_rows == 1:
                    self.model.add_tree(at, tree, <OneRow>0)
                else:
                    self.model.add_tree(at, tree, <ManyRows>0)
            for row in range(n_rows):
                out = self.result + (first_row + row) * width + output
                for place in range(self.model.n_places):
                    out[features[place] * n_outputs] += at.sums[place * n_rows + row]


cdef void block_job(void* batch, int64_t block, int worker) noexcept nogil:
    (<Batch>batch).do_block(block, (<Batch>batch).passes[worker])
