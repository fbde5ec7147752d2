"""Share bytes among few-valued features, so that one addition serves their histograms at once.

A slot is a group of features whose bins, read as the digits of one number, fit in a byte: the
slot's cell. A feature with more than 256 bins is a wide slot by itself; those come next. Listed
features, which are mostly zero, come last, in `bundles`. The first bundle has no member and one
cell, for the sum over all rows. Constant features are in no slot. The layout affects speed only.
"""

import numpy as np


cdef class Layout:
    """`zero_bins` holds the bin of zero for each listed feature, and -1 for the others."""

    def __cinit__(self, all_n_bins, has_missing, zero_bins):
        cdef Slot* slot
        cdef Member* member
        n_bins_used = all_n_bins - (~has_missing & (all_n_bins <= BYTE_CELLS))
        groups = group_features(np.where(zero_bins < 0, n_bins_used, 0))
        self.n_narrow_slots = len(groups)
        groups += [[feature] for feature in np.flatnonzero(n_bins_used > BYTE_CELLS)]
        self.n_dense_slots, self.most_cells = len(groups), BYTE_CELLS
        listed = np.flatnonzero((zero_bins >= 0) & (n_bins_used > 1))
        self.arena = Arena()
        self.slots = <Slot*>self.arena.zeros(len(groups) + 1 + len(listed), sizeof(Slot))
        self.members = <Member*>self.arena.zeros(len(n_bins_used), sizeof(Member))
        for group in groups:
            slot = self.open_slot()
            slot.n_cells = 1
            for feature in group:
                member = self.add_member(feature, n_bins_used[feature], has_missing[feature])
                member.stride, slot.n_cells = slot.n_cells, slot.n_cells * member.n_bins
            self.most_cells = max(self.most_cells, slot.n_cells)
        if len(listed):
            self.add_bundles(listed, n_bins_used, has_missing, zero_bins)
        self.used_slots = <int*>self.arena.borrow(np.arange(self.n_slots, dtype=np.intc), np.intc)
        self.n_used_slots = self.n_slots

    cdef Slot* open_slot(self) noexcept:
        cdef Slot* slot = &self.slots[self.n_slots]
        slot.members, slot.is_used = self.members + self.n_members, True
        self.n_slots += 1
        return slot

    cdef Member* add_member(self, int feature, int n_bins, bint has_missing) noexcept:
        """To the last slot."""
        self.members[self.n_members] = Member(feature, n_bins, 0, 0, 0, has_missing, True)
        self.slots[self.n_slots - 1].n_members += 1
        self.slots[self.n_slots - 1].has_missing |= has_missing
        self.n_members += 1
        return &self.members[self.n_members - 1]

    cdef Slot* open_bundle(self) except NULL:
        cdef Slot* slot = self.open_slot()
        slot.continues = <int8_t*>self.arena.zeros(BYTE_CELLS, 1)
        return slot

    cdef add_bundles(self, features, all_n_bins, has_missing, all_zero_bins):
        cdef const int[::1] n_bins = all_n_bins.astype(np.intc), zero_bins = all_zero_bins
        cdef const uint8_t[::1] has_nan = has_missing.view(np.uint8)
        cdef Member* member
        cdef int feature, index, top
        self.open_bundle().n_cells = 1
        cdef Slot* slot = self.open_bundle()
        for feature in features.tolist():
            if slot.n_cells + n_bins[feature] - 1 > BYTE_CELLS:
                slot = self.open_bundle()
            member = self.add_member(feature, n_bins[feature], has_nan[feature])
            member.first_cell, member.zero_bin = slot.n_cells, zero_bins[feature]
            slot.n_cells += member.n_bins - 1
            top = member.n_bins - member.has_missing - 1
            for index in range(1, top):
                if index != member.zero_bin:
                    slot.continues[cell_of_bin(member, index)] = -1

    cdef void use(self, const uint8_t* is_used) noexcept nogil:
        """Leave the other features out of the next tree's histograms, if they are not bundled."""
        cdef Slot* slot
        cdef int index, place
        self.n_used_slots = 0
        for index in range(self.n_slots):
            slot = &self.slots[index]
            slot.is_used = slot.continues != NULL
            for place in range(slot.n_members):
                slot.members[place].is_used = is_used[slot.members[place].feature]
                slot.is_used |= slot.members[place].is_used
            self.used_slots[self.n_used_slots] = index
            self.n_used_slots += slot.is_used

    def members_of(self, int slot):
        """The (feature, n_bins, stride) of each feature in a slot."""
        return [
            (member.feature, member.n_bins, member.stride)
            for member in self.slots[slot].members[:self.slots[slot].n_members]
        ]


cdef list group_features(n_bins_used):
    """Best fit, from the feature with most bins down."""
    cdef list groups = [], with_room = [[] for _ in range(257)]  # by the factor that still fits
    cdef int n_bins, room
    features = np.flatnonzero((n_bins_used > 1) & (n_bins_used <= 256))
    for feature in features[np.argsort(-n_bins_used[features], kind="stable")].tolist():
        n_bins = n_bins_used[feature]
        room = n_bins
        while room < 256 and not with_room[room]:
            room += 1
        if room == 256:
            groups.append([])
        group = groups[len(groups) - 1] if room == 256 else with_room[room].pop()
        group.append(feature)
        with_room[room // n_bins].append(group)
    return groups
