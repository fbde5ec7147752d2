"""Write the row-major float32 table that `lanes` reads."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

import numpy as np

from ensembles._kernels.arithmetic cimport FloatBits
from ensembles._kernels.ranks cimport Feature, Ranks

cdef double MAX_KEY = 1e37  # the difference of two is finite
cdef Py_ssize_t RUN = 256  # rows whose keys stay in the cache from lane to lane


def find_plain_features(Ranks ranks):
    """The dense numeric features that have neither gaps nor extremes."""
    cdef uint8_t[::1] is_plain = np.zeros(ranks.n_features, np.uint8)
    cdef const Feature* feature
    cdef Py_ssize_t number, row
    for number in range(ranks.n_features):
        feature = ranks.at + number
        if feature.zero < 0 and feature.missing and not feature.is_categorical:
            row = 0
            while row < ranks.n_rows and rank_at(feature, row) != feature.missing:
                row += 1
            is_plain[number] = row == ranks.n_rows and (
                max(-feature.values[0], feature.values[feature.missing - 1]) <= MAX_KEY
            )
    return np.flatnonzero(is_plain)


def write_keys(Ranks ranks, const int64_t[::1] features, float[:, ::1] keys):
    """Fill a lane for each of `features`, rounding up. Returns whether each lane is rounded."""
    cdef uint8_t[::1] is_rounded = np.zeros(features.shape[0], np.uint8)
    cdef const Feature* feature
    cdef Py_ssize_t lane, row, run
    cdef double value
    cdef float key
    with nogil:
        for run in range((ranks.n_rows + RUN - 1) // RUN):
            for lane in range(features.shape[0]):
                feature = ranks.at + features[lane]
                for row in range(run * RUN, min((run + 1) * RUN, ranks.n_rows)):
                    value = feature.values[rank_at(feature, row)]
                    key = <float>value
                    is_rounded[lane] |= key != value
                    keys[row, lane] = next_above(key) if key < value else key
    return is_rounded.base.view(bool)


cdef inline float next_above(float key) noexcept nogil:
    """For a key that was rounded down, which is never minus zero."""
    cdef FloatBits both
    both.value = key
    both.bits += -1 if key < 0 else 1
    return both.value


cdef inline int32_t rank_at(const Feature* feature, Py_ssize_t row) noexcept nogil:
    if feature.rank_size == 1:
        return (<const uint8_t*>feature.dense)[row]
    if feature.rank_size == 2:
        return (<const uint16_t*>feature.dense)[row]
    return (<const int32_t*>feature.dense)[row]
