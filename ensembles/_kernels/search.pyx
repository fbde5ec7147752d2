"""Fetch one leaf's histogram, derive its sibling's by subtraction, and search both for splits.

A node's histogram holds, feature after feature, running sums of gradients, hessians and counts
over the bins. Running sums subtract as plain ones do. Each slot is one item of the team's work.
"""

from libc.string cimport memcpy

from ensembles._kernels.arithmetic cimport random_bits
from ensembles._kernels.bundles cimport spell_out
from ensembles._kernels.categories cimport SCRATCH_PER_BIN, route_levels, search_categorical
from ensembles._kernels.intrinsics cimport prefetch
from ensembles._kernels.layout cimport BYTE_CELLS
from ensembles._kernels.split cimport (
    cells_in,
    may_hold_best,
    plus,
    put,
    search_numeric,
    sum_of_run,
    sums_at,
)

cdef int MIN_VECTOR_BINS = 8


cdef class Search:
    def __cinit__(self, Team team, HistogramSource source, Layout layout, settings):
        cdef Slot slot
        cdef Member member
        cdef int index
        self.arena, self.team, self.source, self.layout = Arena(), team, source, layout
        self.n_features = len(settings.n_bins)
        self.features = <Feature*>self.arena.zeros(self.n_features, sizeof(Feature))
        columns = (
            settings.n_bins, settings.monotone, settings.is_categorical, settings.has_many_levels,
            settings.hides_missing,
        )
        for index, row in enumerate(zip(*[column.tolist() for column in columns])):
            self.features[index] = Feature(0, row[0], row[1], row[2], row[3], row[4])
        self.histogram_size = 8
        for slot in layout.slots[:layout.n_dense_slots]:
            for member in slot.members[:slot.n_members]:
                self.features[member.feature].offset = self.histogram_size
                self.histogram_size += size_of(self.features[member.feature].n_bins)
        self.bundle_offsets = <int64_t*>self.arena.zeros(layout.n_slots, sizeof(int64_t))
        for index in range(layout.n_dense_slots + 1, layout.n_slots):
            self.bundle_offsets[index] = self.histogram_size
            self.histogram_size += size_of(layout.slots[index].n_cells)
        self.scratch_size = (6 + SCRATCH_PER_BIN) * (layout.most_cells + <int64_t>8)
        self.scratch = <double*>self.arena.zeros(team.size * self.scratch_size, sizeof(double))
        self.findings = <Findings*>self.arena.zeros(team.size, sizeof(Findings))

    cdef int run(
        self, int leaf, int64_t n_rows, Candidate built, Candidate sibling
    ) except -1 nogil:
        """Build the histogram of `leaf`. That of `sibling`, if any, must hold their parent's."""
        self.candidates[0], self.candidates[1] = built, sibling
        cdef int worker
        cdef Cells total = cells_in(built.histogram, 1)  # the first bundle's place
        for worker in range(self.team.size):
            self.findings[worker].best[0].gain = self.findings[worker].best[1].gain = 0
        self.source.request(leaf, n_rows)
        if self.layout.n_slots > self.layout.n_dense_slots:
            self.source.collect(self.layout.n_dense_slots, total)
            self.totals[0] = sums_at(total, 0)
            if sibling.histogram != NULL:
                self.totals[1] = sums_at(self.subtract(0, 1, total), 0)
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
        cdef double* spare = scratch + 3 * (self.layout.most_cells + <int64_t>8)
        cdef double* rest = spare + (spare - scratch)
        cdef Cells built, cells = cells_in(scratch, slot.n_cells)
        cdef const Feature* feature
        cdef Member member
        if slot.n_members > 1:
            self.source.collect(index, cells)
        for member in slot.members[:slot.n_members]:
            if not member.is_used:
                continue
            feature = &self.features[member.feature]
            built = self.place_for(feature.offset, feature.n_bins, feature.is_categorical, spare)
            if slot.n_members > 1:
                single_out(cells, slot.n_cells, member, built)
            else:
                self.source.collect(index, built)
            put(built, feature.n_bins - 1, sums_at(built, member.n_bins - 1))
            self.search_feature(member.feature, built, 0, worker, rest)
            if self.candidates[1].histogram != NULL:
                built = self.subtract(feature.offset, feature.n_bins, built)
                self.search_feature(member.feature, built, 1, worker, rest)

    cdef void search_bundle(self, int index, int worker) noexcept nogil:
        cdef const Slot* slot = &self.layout.slots[index]
        cdef int64_t offset = self.bundle_offsets[index]
        cdef double* scratch = self.scratch + worker * self.scratch_size
        cdef Cells built = self.place_for(offset, slot.n_cells, False, scratch)
        self.source.collect(index, built)
        self.search_members(slot, built, 0, worker)
        if self.candidates[1].histogram != NULL:
            self.search_members(slot, self.subtract(offset, slot.n_cells, built), 1, worker)

    cdef void search_members(
        self, const Slot* slot, Cells outer, int side, int worker
    ) noexcept nogil:
        """A bundle's cells are all its cuts, except for those that move missing values."""
        cdef double* scratch = self.scratch + worker * self.scratch_size + 3 * BYTE_CELLS
        cdef const uint8_t* allowed = self.candidates[side].allowed
        cdef Rules rules = self.candidates[side].rules
        cdef const Member* member
        cdef Cells own
        cdef int index, first
        rules.least_gain = self.findings[worker].best[side].gain
        if allowed == NULL or not (
            slot.has_missing or may_hold_best(outer, slot.n_cells, self.totals[side], &rules)
        ):
            return
        for index in range(slot.n_members):
            member = &slot.members[index]
            first, rules.least_gain = member.first_cell, self.findings[worker].best[side].gain
            own = Cells(outer.gradient + first, outer.hessian + first, outer.count + first)
            if allowed[member.feature] and (
                member.has_missing
                or may_hold_best(own, member.n_bins - 1, self.totals[side], &rules)
            ):
                own = cells_in(scratch, self.features[member.feature].n_bins)
                spell_out(outer, member, self.totals[side], own)
                self.search_feature(member.feature, own, side, worker, NULL)

    cdef Cells place_for(
        self, int64_t offset, int n_cells, bint is_needed, double* spare
    ) noexcept nogil:
        """Where some of the built sums go. Histograms have mostly left the cache, so fetch them."""
        cdef double* built = self.candidates[0].histogram + offset
        cdef Py_ssize_t line
        is_needed |= self.candidates[0].is_kept
        for line in range(3 * n_cells // 8 if is_needed else 0):
            prefetch(built + 8 * line)
        for line in range(0 if self.candidates[1].histogram == NULL else 3 * n_cells // 8):
            prefetch(self.candidates[1].histogram + offset + 8 * line)
        return cells_in(built if is_needed else spare, n_cells)

    cdef Cells subtract(self, int64_t offset, int n_cells, Cells built) noexcept nogil:
        """Turn some of the parent's sums into the sibling's."""
        cdef double* sibling = self.candidates[1].histogram + offset
        cdef Py_ssize_t i
        for i in range(3 * <Py_ssize_t>n_cells):
            sibling[i] -= built.gradient[i]
        return cells_in(sibling, n_cells)

    cdef void search_feature(
        self, int index, Cells running, int side, int worker, double* scratch
    ) noexcept nogil:
        cdef const Feature* feature = &self.features[index]
        cdef const Candidate* node = &self.candidates[side]
        if node.allowed == NULL or not node.allowed[index]:
            return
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
    cdef int slot = (<Search>search).layout.used_slots[item]
    if slot < (<Search>search).layout.n_dense_slots:
        (<Search>search).search_slot(slot, worker)
    elif slot > (<Search>search).layout.n_dense_slots:
        (<Search>search).search_bundle(slot, worker)


cdef inline int64_t size_of(int64_t n_cells) noexcept nogil:
    """In doubles, of whole cache lines."""
    return (3 * n_cells + 7) // 8 * 8


cdef inline void keep_better(Split* best, const Split* other) noexcept nogil:
    """Ties go to the first feature."""
    if other.gain > best.gain or (0 < other.gain == best.gain and other.feature < best.feature):
        best[0] = other[0]


cdef inline void single_out(
    Cells cells, Py_ssize_t n_cells, Member member, Cells out
) noexcept nogil:
    """One member's running sums, from those of its slot.

    Its bins come round in cycles of cells. Up to a bin, each cycle adds its running sum there, less
    that at the end of the cycle before.
    """
    cdef Py_ssize_t index, start, stride = member.stride, cycle = member.n_bins * stride
    if stride == 1 and member.n_bins >= MIN_VECTOR_BINS:
        add_cycles(cells.gradient, n_cells, cycle, out.gradient)
        add_cycles(cells.hessian, n_cells, cycle, out.hessian)
        add_cycles(cells.count, n_cells, cycle, out.count)
        return
    cdef Sums so_far
    for index in range(member.n_bins):
        so_far, start = sums_at(cells, (index + 1) * stride - 1), cycle
        while start < n_cells:
            so_far = plus(so_far, sum_of_run(cells, start, (index + 1) * stride))
            start += cycle
        put(out, index, so_far)


cdef inline void add_cycles(
    const double* running, Py_ssize_t n_cells, Py_ssize_t cycle, double* out
) noexcept nogil:
    cdef Py_ssize_t index, start = cycle
    cdef double before
    memcpy(out, running, cycle * sizeof(double))
    while start < n_cells:
        before = running[start - 1]
        for index in range(cycle):
            out[index] += running[start + index] - before
        start += cycle
