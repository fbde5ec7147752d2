"""Fetch one leaf's histogram, derive its sibling's by subtraction, and search both for splits.

A node's histogram holds, feature after feature, running sums of gradients, hessians and counts
over the bins. Running sums subtract as plain ones do. Each slot is one item of the team's work.
"""

from ensembles._kernels.arithmetic cimport random_bits
from ensembles._kernels.categories cimport SCRATCH_PER_BIN, route_levels, search_categorical
from ensembles._kernels.intrinsics cimport prefetch
from ensembles._kernels.layout cimport Slot
from ensembles._kernels.split cimport (
    Sums,
    cells_in,
    plus,
    put,
    search_numeric,
    sum_of_run,
    sums_at,
)


cdef class Search:
    def __cinit__(self, Team team, HistogramSource source, Layout layout, settings):
        self.arena, self.team, self.source, self.layout = Arena(), team, source, layout
        self.n_features = len(settings.n_bins)
        self.features = <Feature*>self.arena.zeros(self.n_features, sizeof(Feature))
        for index, n_bins in enumerate(settings.n_bins.tolist()):
            self.features[index] = Feature(
                self.histogram_size, n_bins, settings.monotone[index],
                settings.is_categorical[index], settings.has_many_levels[index],
                settings.hides_missing[index],
            )
            self.histogram_size += (3 * n_bins + 7) // 8 * 8  # whole cache lines
        self.scratch_size = (3 + SCRATCH_PER_BIN) * (layout.most_cells + <int64_t>8)
        self.scratch = <double*>self.arena.zeros(team.size * self.scratch_size, sizeof(double))
        self.findings = <Findings*>self.arena.zeros(team.size, sizeof(Findings))

    cdef int run(
        self, int leaf, int64_t n_rows, Candidate built, Candidate sibling
    ) except -1 nogil:
        """Build the histogram of `leaf`. That of `sibling`, if any, must hold their parent's."""
        self.candidates[0], self.candidates[1] = built, sibling
        cdef int worker
        for worker in range(self.team.size):
            self.findings[worker].best[0].gain = self.findings[worker].best[1].gain = 0
        self.source.request(leaf, n_rows)
        cdef int n_slots = self.layout.n_used_slots
        cdef int64_t work = 3 * self.histogram_size * n_slots // max(self.layout.n_slots, 1)
        return self.team.run(search_job, <void*>self, n_slots, work)

    cdef Split best(self, int side) noexcept nogil:
        """Of the built node (0) or its sibling (1)."""
        cdef Split best = self.findings[0].best[side]
        cdef int worker
        for worker in range(1, self.team.size):
            keep_better(&best, &self.findings[worker].best[side])
        if best.gain > 0 and not best.has_missing and self.features[best.feature].hides_missing:
            # The partition is about to meet them, so their way cannot wait for the leaves' weights.
            best.has_missing = True
            if not self.features[best.feature].is_categorical:
                best.rest_left = best.left.hessian > best.right.hessian
        return best

    cdef void route(self, int side, const Split* split, uint8_t* goes_left) noexcept nogil:
        cdef const Feature* feature = &self.features[split.feature]
        cdef const Candidate* node = &self.candidates[side]
        cdef Cells running = cells_in(node.histogram + feature.offset, feature.n_bins)
        route_levels(running, feature.n_bins, &node.rules, split, goes_left)

    cdef void search_slot(self, int index, int worker) noexcept nogil:
        cdef const Slot* slot = &self.layout.slots[index]
        cdef double* scratch = self.scratch + worker * self.scratch_size
        cdef Cells built, cells = cells_in(scratch, slot.n_cells)
        cdef const Feature* feature = &self.features[slot.members.feature]
        cdef double* sibling
        cdef Member member
        cdef Py_ssize_t i, size
        if slot.n_members == 1:
            self.fetch(feature)
            cells = cells_in(self.candidates[0].histogram + feature.offset, feature.n_bins)
        self.source.collect(index, cells)
        scratch += 3 * <int64_t>slot.n_cells
        for member in slot.members[:slot.n_members]:
            if not member.is_used:
                continue
            feature = &self.features[member.feature]
            built = cells_in(self.candidates[0].histogram + feature.offset, feature.n_bins)
            if slot.n_members > 1:
                single_out(cells, slot.n_cells, member, built)
            put(built, feature.n_bins - 1, sums_at(built, member.n_bins - 1))
            if self.candidates[1].histogram != NULL:
                sibling, size = self.candidates[1].histogram + feature.offset, 3 * feature.n_bins
                for i in range(size):
                    sibling[i] -= built.gradient[i]
            self.search_feature(member.feature, 0, worker, scratch)
            self.search_feature(member.feature, 1, worker, scratch)

    cdef void fetch(self, const Feature* feature) noexcept nogil:
        """The histograms of waiting leaves have mostly left the cache."""
        cdef Py_ssize_t side, line
        for side in range(1 if self.candidates[1].histogram == NULL else 2):
            for line in range(3 * feature.n_bins // 8):
                prefetch(self.candidates[side].histogram + feature.offset + 8 * line)

    cdef void search_feature(self, int index, int side, int worker, double* scratch) noexcept nogil:
        cdef const Feature* feature = &self.features[index]
        cdef const Candidate* node = &self.candidates[side]
        if node.allowed == NULL or not node.allowed[index]:
            return
        cdef Cells running = cells_in(node.histogram + feature.offset, feature.n_bins)
        cdef Rules rules = node.rules
        cdef Split* best = &self.findings[worker].best[side]
        cdef Split split
        split.gain, split.feature = 0, index
        rules.monotone, rules.least_gain = feature.monotone, best.gain
        rules.level_cost *= feature.has_many_levels
        rules.key = random_bits(rules.key, index)
        if feature.is_categorical:
            search_categorical(running, feature.n_bins, &rules, scratch, &split)
        else:
            search_numeric(running, feature.n_bins, &rules, &split)
        keep_better(best, &split)


cdef void search_job(void* search, int64_t item, int worker) noexcept nogil:
    (<Search>search).search_slot((<Search>search).layout.used_slots[item], worker)


cdef inline void keep_better(Split* best, const Split* other) noexcept nogil:
    """Ties go to the first feature."""
    if other.gain > best.gain or (0 < other.gain == best.gain and other.feature < best.feature):
        best[0] = other[0]


cdef inline void single_out(
    Cells cells, Py_ssize_t n_cells, Member member, Cells out
) noexcept nogil:
    """One member's running sums, from those of its slot: a bin is evenly spaced runs of cells."""
    cdef Py_ssize_t index, start
    cdef Sums so_far = Sums(0, 0, 0)
    for index in range(member.n_bins):
        start = index * member.stride
        while start < n_cells:
            so_far = plus(so_far, sum_of_run(cells, start, member.stride))
            start += member.stride * member.n_bins
        put(out, index, so_far)
