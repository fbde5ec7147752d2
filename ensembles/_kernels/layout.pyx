"""Share bytes among few-valued features, so that one addition serves their histograms at once.

A slot is a group of features whose bins, read as the digits of one number, fit in a byte: the
slot's cell. A feature with more than 256 bins is a wide slot by itself; those come last. Constant
features are in no slot. The layout affects speed only.
"""

import numpy as np


cdef class Layout:
    def __cinit__(self, all_n_bins, has_missing):
        cdef Slot* slot
        cdef int feature, n_bins
        n_bins_used = all_n_bins - (~has_missing & (all_n_bins <= 256))
        groups = group_features(n_bins_used)
        self.n_narrow_slots = len(groups)
        groups += [[feature] for feature in np.flatnonzero(n_bins_used > 256)]
        self.n_slots = len(groups)
        self.most_cells = 256
        self.arena = Arena()
        self.slots = slot = <Slot*>self.arena.zeros(self.n_slots, sizeof(Slot))
        cdef Member* member = <Member*>self.arena.zeros(len(n_bins_used), sizeof(Member))
        for group in groups:
            slot[0] = Slot(member, len(group), 1, True)
            for feature in group:
                n_bins = n_bins_used[feature]
                member[0] = Member(feature, n_bins, slot.n_cells, True)
                slot.n_cells *= n_bins
                member += 1
            self.most_cells = max(self.most_cells, slot.n_cells)
            slot += 1
        self.used_slots = <int*>self.arena.borrow(np.arange(self.n_slots, dtype=np.intc), np.intc)
        self.n_used_slots = self.n_slots

    cdef void use(self, const uint8_t* is_used) noexcept nogil:
        """Leave the other features out of the next tree's histograms."""
        cdef Slot* slot
        cdef int index, place
        self.n_used_slots = 0
        for index in range(self.n_slots):
            slot = &self.slots[index]
            slot.is_used = False
            for place in range(slot.n_members):
                slot.members[place].is_used = is_used[slot.members[place].feature]
                slot.is_used |= slot.members[place].is_used
            self.used_slots[self.n_used_slots] = index
            self.n_used_slots += slot.is_used

    def members(self, int slot):
        """The (feature, n_bins, stride) of each feature in a slot."""
        return [
            (member.feature, member.n_bins, member.stride)
            for member in self.slots[slot].members[:self.slots[slot].n_members]
        ]


cdef list group_features(n_bins_used):
    """Best fit, from the feature with most bins down."""
    cdef list groups = [], with_room = [[] for _ in range(257)]  # by the factor that still fits
    cdef int n_bins, room
    for feature in np.argsort(-n_bins_used, kind="stable").tolist():
        n_bins = n_bins_used[feature]
        if not 1 < n_bins <= 256:
            continue
        room = n_bins
        while room < 256 and not with_room[room]:
            room += 1
        if room == 256:
            groups.append([])
        group = groups[len(groups) - 1] if room == 256 else with_room[room].pop()
        group.append(feature)
        with_room[room // n_bins].append(group)
    return groups
