"""Choose a node's split among some random features, and divide its rows.

As in scikit-learn, a feature that is constant in the node counts towards `max_features`, but the
search goes on until it has met one that is not.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from ensembles._kernels.arithmetic cimport random_below, random_bits
from ensembles._kernels.chance cimport try_random_cut
from ensembles._kernels.criteria cimport ABSOLUTE_ERROR, Pair, Term, prepare
from ensembles._kernels.glance cimport BEATEN, UNVARYING, WORTH_TRYING
from ensembles._kernels.intrinsics cimport prefetch, shared_load
from ensembles._kernels.lanes cimport BY_LANE, DECLINED, TRIED, Outcome
from ensembles._kernels.ordering cimport SPARE_RANKS, Item, sort_items
from ensembles._kernels.ranks cimport Feature, gather

cdef int64_t POLL_WORK = 1 << 16  # in rows searched: a millisecond or so
cdef double MAX_WHOLE_WEIGHT = 2.0**40  # in a tree; leaves the values 21 bits a unit of weight


@cython.final
cdef class Splitter:
    """`cancelled` is an array of one int64, which another thread sets to end the work."""

    def __cinit__(self, Ranks ranks, settings, cancelled):
        cdef Arena arena = Arena()
        cdef Node* node = &self.node
        cdef Py_ssize_t n_rows = ranks.n_rows, n_outputs = settings.n_outputs
        cdef Py_ssize_t width = settings.n_values + 2
        self.arena, self.ranks, self.team = arena, ranks, Team()
        self.cancelled = <int64_t*>arena.hold(cancelled, np.int64)
        self.is_random, self.is_exact = settings.is_random, settings.is_exact
        self.max_features = settings.max_features
        self.monotone = <const int8_t*>arena.hold(settings.monotone, np.int8)
        node.targets.criterion, node.min_rows = settings.criterion, settings.min_rows
        node.targets.n_outputs, node.targets.n_values = n_outputs, settings.n_values
        node.lane_of_class = <int64_t*>arena.zeros(3 * width, sizeof(int64_t))
        node.total, node.left = node.lane_of_class + width, node.lane_of_class + 2 * width
        node.origins = <double*>arena.zeros(n_outputs, sizeof(double))
        node.pairs = <Pair*>arena.zeros(n_rows, sizeof(Pair))
        node.terms = <Term*>arena.zeros(n_rows * n_outputs, sizeof(Term))

        if node.targets.criterion == ABSOLUTE_ERROR:
            self.medians = Medians(n_rows, n_outputs)
            self.medians.is_stopped, self.medians.owner = is_stopped, <void*>self
        elif self.is_random:
            self.lanes = Lanes(ranks.table.floats, width)
        elif not self.is_exact and not settings.monotone.any():
            self.glance = Glance(ranks, self.max_features)
        self.scanner = Scanner(n_rows, width, self.medians)
        self.cells = Cells(width, self.scanner)
        self.levels = Levels(n_rows, ranks.max_levels, self.cells)
        self.row_set.stamps = <int64_t*>arena.zeros(n_rows, sizeof(int64_t))
        self.gathered.ranks = <int32_t*>arena.zeros(n_rows + SPARE_RANKS, sizeof(int32_t))
        self.gathered.members = <int32_t*>arena.zeros(n_rows + SPARE_RANKS, sizeof(int32_t))
        self.kept = self.gathered
        self.kept.ranks = <int32_t*>arena.zeros(n_rows + SPARE_RANKS, sizeof(int32_t))
        self.rows = <int32_t*>arena.zeros(2 * n_rows, sizeof(int32_t))
        self.samples = <Sample*>arena.zeros(2 * n_rows, sizeof(Sample))
        self.features = <int32_t*>arena.zeros(2 * ranks.n_features, sizeof(int32_t))
        self.swaps = self.features + ranks.n_features
        self.constant = <Stretch*>arena.zeros(ranks.n_features, sizeof(Stretch))
        self.set_array = np.empty(0, np.int32)

    cdef Py_ssize_t start_tree(
        self, const double* targets, const double* weights, features
    ) except -1:
        """Returns the number of rows that have weight. `weights` and `features` are optional."""
        cdef const int32_t[::1] chosen = features
        cdef Py_ssize_t i, count = 0, n_outputs = self.node.targets.n_outputs
        cdef double weight, total = 0
        cdef bint are_whole = True
        self.n_features = self.ranks.n_features if features is None else chosen.shape[0]
        for i in range(self.n_features):
            self.features[i] = i if features is None else chosen[i]
        with nogil:
            memset(self.constant, 0, self.ranks.n_features * sizeof(Stretch))
            for i in range(self.ranks.n_rows):
                weight = 1 if weights == NULL else weights[i]
                self.rows[count], self.samples[count] = i, Sample(weight, targets[i * n_outputs])
                count += weight > 0
                total += weight
                are_whole &= weight == <int64_t>min(weight, MAX_WHOLE_WEIGHT)
        self.node.targets.values, self.node.real_weight = targets, total
        self.node.has_whole_weights = are_whole and total <= MAX_WHOLE_WEIGHT
        self.n_set_levels = 0
        return count

    cdef int search(
        self, Stretch stretch, uint64_t key, double lower, double upper, Split* out
    ) except -1 nogil:
        """Returns whether there is a split, which `divide` completes. `key` sets all draws."""
        cdef Node* node = &self.node
        cdef Py_ssize_t drawn, other, number, n_judged = 0, n_drawn = 0
        cdef Stretch* constant
        cdef bint has_varied = False
        cdef int verdict
        self.visit(stretch)
        self.kept.count = 0
        node.n_rows, node.lower, node.upper = self.row_set.count, lower, upper
        if not prepare(node, self.row_set.rows, self.samples + stretch.start):
            return False
        if self.medians is not None:
            self.medians.prepare(node, self.row_set.rows)
        elif self.lanes is not None:
            self.lanes.visit += 1
        elif self.scouts is not None:
            self.scouts.survey(node, &self.row_set)
        elif self.glance is not None and self.glance.suits(node):
            n_judged = n_drawn = min(self.max_features, self.n_features)
            for drawn in range(n_drawn):
                draw_feature(self, key, drawn)
            self.glance.judge(node, self.row_set.rows, self.features, n_judged)

        for drawn in range(self.n_features):
            if node.bar > node.perfect or (has_varied and drawn >= self.max_features):
                break
            if drawn == n_drawn:
                draw_feature(self, key, drawn)
                n_drawn += 1
            number = self.features[drawn]
            verdict = self.glance.verdicts[number] if drawn < n_judged else WORTH_TRYING
            if verdict == BEATEN:
                continue
            constant = self.constant + number
            if constant.start <= stretch.start and stretch.end <= constant.end:
                continue
            if self.scouts is not None and self.scouts.scores[number] < self.scouts.least:
                continue
            node.feature, node.sign = number, self.monotone[number]
            if verdict != UNVARYING and self.try_feature(key, 2 * drawn + 1, out):
                has_varied = True
            else:
                constant[0] = stretch
            self.poll(node.n_rows)
        for drawn in reversed(range(n_drawn)):
            other = self.swaps[drawn]
            self.features[other], self.features[drawn] = self.features[drawn], self.features[other]
        out.feature, out.middle = node.best.feature, node.best.middle
        out.gain = node.best.score * node.gain_unit
        return node.best.feature >= 0

    cdef inline bint try_feature(self, uint64_t key, uint64_t counter, Split* out) noexcept nogil:
        """Returns whether `node.feature` varies in the node."""
        cdef Node* node = &self.node
        cdef const Feature* feature = self.ranks.at + node.feature
        cdef Gathered* gathered = &self.gathered
        cdef Outcome outcome
        cdef double threshold
        if self.lanes is not None:
            outcome = self.lanes.try_cut(node, self.row_set.rows, key)
            if outcome != DECLINED:
                return outcome == TRIED
        gather(feature, &self.row_set, self.medians is None, gathered)
        if gathered.high - gathered.low < (gathered.n_missing == 0):
            return False
        if feature.is_categorical:
            key = random_bits(key, counter)
            self.levels.search(node, gathered, key, self.is_random, self.is_exact)
        elif self.is_random:
            key = random_bits(key, counter)
            threshold = try_random_cut(node, gathered, feature.values, key, self.scanner)
            out.threshold = threshold if node.best.feature == node.feature else out.threshold
        else:
            self.cells.search(node, gathered, self.is_exact)
        if node.best.feature == node.feature:
            self.gathered, self.kept = self.kept, self.gathered
            if self.is_exact or self.is_random or feature.is_categorical or (
                self.kept.n_missing + self.kept.n_zeros
            ):
                self.kept.count = 0  # the ranks are incomplete, or the search overwrote them
        return True

    cdef int divide(self, Stretch stretch, Split* split) except -1 nogil:
        """Carry out the split that `search` has just found."""
        cdef Py_ssize_t lane
        split.missing_left, split.set_size = self.node.best.left_is_heavier, 0
        if self.node.best.rank == BY_LANE:
            lane = self.lanes.lane_of[split.feature]
            split.threshold = self.lanes.thresholds[lane]
            split.n_left = move_rows(self, stretch, 0, self.lanes.keys + lane, split.threshold)
            return 0
        if self.kept.count:
            self.gathered, self.kept = self.kept, self.gathered
        else:
            gather(self.ranks.at + split.feature, &self.row_set, False, &self.gathered)
        if self.ranks.at[split.feature].is_categorical:
            self.divide_levels(split)
            split.n_left = self.partition(stretch, 0)
        else:
            self.divide_numbers(stretch, split)
        return 0

    cdef void divide_numbers(self, Stretch stretch, Split* split) noexcept nogil:
        """Put the threshold midway between the two sides' nearest values."""
        cdef const Feature* feature = self.ranks.at + split.feature
        cdef int32_t* ranks = self.gathered.ranks
        cdef int32_t is_right, below = -1, cut = self.node.best.rank, missing = feature.missing
        cdef uint32_t above = missing
        cdef Py_ssize_t i, count = self.gathered.count
        if self.gathered.n_missing:
            split.missing_left = self.node.best.missing_left
            if split.missing_left:
                for i in range(count):
                    ranks[i] = -1 if ranks[i] == missing else ranks[i]
        if self.is_random:
            split.n_left = self.partition(stretch, cut)
            return
        for i in range(count):
            is_right = -<int32_t>(ranks[i] > cut)
            below = max(below, ranks[i] | is_right)
            above = min(above, <uint32_t>(ranks[i] | ~is_right))
        prefetch(feature.values + below)
        prefetch(feature.values + above)
        split.n_left = self.partition(stretch, cut)
        split.threshold = INFINITY
        if <int32_t>above != missing:
            split.threshold = feature.values[below] / 2 + feature.values[above] / 2
            if not feature.values[below] <= split.threshold < feature.values[above]:
                split.threshold = feature.values[below]

    cdef int divide_levels(self, Split* split) except -1 nogil:
        """List the levels that do not go the way of missing values; leave each row's side."""
        cdef const Feature* feature = self.ranks.at + split.feature
        cdef int32_t* ranks = self.gathered.ranks
        cdef int32_t* is_listed = self.levels.places
        cdef Item* items = self.levels.items
        cdef Py_ssize_t i, count = 0
        cdef int32_t rank
        if self.gathered.n_missing:
            split.missing_left = not self.levels.goes_right[feature.missing]
        for i in range(self.gathered.count):
            rank = ranks[i]
            ranks[i] = self.levels.goes_right[rank]
            if ranks[i] == split.missing_left and not is_listed[rank]:
                is_listed[rank], items[count] = True, Item(feature.values[rank], rank)
                count += 1
        sort_items(items, count, self.levels.spare)
        if self.n_set_levels + count > self.set_capacity:
            with gil:
                self.set_array = np.resize(self.set_array, 2 * (self.n_set_levels + count))
                self.set_levels = <int32_t*>self.arena.borrow(self.set_array, np.int32)
                self.set_capacity = len(self.set_array)
        split.set_start, split.set_size = self.n_set_levels, count
        for i in range(count):
            self.set_levels[self.n_set_levels + i] = <int32_t>items[i].key
            is_listed[items[i].member] = False
        self.n_set_levels += count
        return 0

    cdef Py_ssize_t partition(self, Stretch stretch, int32_t cut) noexcept nogil:
        """Move the rows whose gathered rank is above `cut` to the end, keeping their order."""
        return move_rows(self, stretch, cut, NULL, 0)

    cdef void visit(self, Stretch stretch) noexcept nogil:
        self.row_set.rows, self.row_set.is_stamped = self.rows + stretch.start, False
        self.row_set.count = stretch.end - stretch.start

    cdef int poll(self, int64_t work) except -1 nogil:
        self.work += work
        if self.work > POLL_WORK:
            self.work = 0
            if self.error is not None:
                raise_kept_error(self)
            self.team.check_signals()
            if shared_load(self.cancelled):
                with gil:
                    raise InterruptedError("the fit was cancelled")
        return 0


cdef inline void draw_feature(Splitter splitter, uint64_t key, Py_ssize_t place) noexcept nogil:
    """Swap a random one of the features from `place` on into that place."""
    cdef int32_t* features = splitter.features
    cdef Py_ssize_t other = place + random_below(key, 2 * place, splitter.n_features - place)
    features[other], features[place] = features[place], features[other]
    splitter.swaps[place] = other


cdef int raise_kept_error(Splitter splitter) except -1 with gil:
    """Apart from `poll`, which with a Python variable would take the GIL on every call."""
    error, splitter.error = splitter.error, None
    raise error


cdef bint is_stopped(void* owner) noexcept nogil:
    with gil:
        splitter = <Splitter>owner
        try:
            splitter.poll(POLL_WORK + 1)
        except BaseException as error:
            splitter.error, splitter.work = error, POLL_WORK
        return splitter.error is not None


cdef inline Py_ssize_t move_rows(
    Splitter splitter, Stretch stretch, int32_t cut, const float* keys, float threshold
) noexcept nogil:
    """Divide by a lane's keys if they are given, and otherwise by the gathered ranks."""
    cdef const int32_t* ranks = splitter.gathered.ranks
    cdef int32_t* rows = splitter.rows + stretch.start
    cdef Sample* samples = splitter.samples + stretch.start
    cdef Py_ssize_t i, place, is_right, n_left = 0, count = stretch.end - stretch.start
    cdef Py_ssize_t spare = splitter.ranks.n_rows - stretch.start
    cdef Py_ssize_t stride = 0 if keys == NULL else splitter.lanes.stride
    for i in range(count):
        is_right = ranks[i] > cut if keys == NULL else keys[rows[i] * stride] > threshold
        place = n_left + ((spare + i - 2 * n_left) & -is_right)
        rows[place], samples[place] = rows[i], samples[i]
        n_left += 1 - is_right
    memcpy(rows + n_left, rows + spare, (count - n_left) * sizeof(int32_t))
    memcpy(samples + n_left, samples + spare, (count - n_left) * sizeof(Sample))
    return n_left
