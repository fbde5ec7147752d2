"""LambdaRank's gradients and hessians, and the NDCG that they climb.

A row's gain is 2^label - 1, and rank r, counted from 0, discounts it by log2(r + 2). Each pair of
a query's rows with different labels is a logistic loss on the difference of their scores, weighted
by the change in NDCG if they swapped ranks. Only pairs with a row among the top ranks count, so
the cost is linear in a query's size. As in LightGBM, a pair's weight is divided by the distance of
its scores, and a query's total is damped to its logarithm.

A query is one task, and its sums have a fixed order. Its rows stay sorted by score from call to
call, so sorting them again is nearly free.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport clamp, divide_up, exp, log
from ensembles._kernels.team cimport Team

from ensembles._kernels.exact_sum import exact_sum

cdef enum:
    LANES = 8  # partial sums; a query is padded to whole lanes with rows that count nothing
    MIN_TOP_RANKS = 30  # LightGBM's default
    MOVES_PER_ROW = 32  # past this many, insertion loses to a full sort

cdef double LN_2 = 0.6931471805599453
cdef double MAX_DISTANCE = 30  # from the query's middle; keeps products of odds within float32
cdef float MIN_DISTANCE = 0.01


cdef struct Entry:
    double score
    int64_t row


# Rows of consecutive ranks. Fields of one struct cannot overlap, so the loop over pairs vectorises.
cdef struct Block:
    float[LANES] score, odds, gain, discount
    float[LANES] gradient, hessian  # from the pairs in which the row is the lower one
    float[LANES] upper_gradient, upper_hessian


@cython.final
cdef class LambdaRank:
    """`groups` are the queries' codes, in any order. NDCG is taken over the first `cutoff` ranks.

    A row's weight multiplies its gradient; in the mean NDCG a query has its rows' mean weight.
    """

    cdef Arena arena
    cdef Team team
    cdef Entry* entries  # by query, and within one by falling score
    cdef const int64_t[::1] starts
    cdef const double[::1] scores, gains, weights
    cdef double[::1] discounts, ideal_top, ideal, query_weights, ndcg
    cdef Block* blocks  # for each worker, room for the largest query
    cdef float[:, :, ::1] out
    cdef int64_t n_queries, capacity, cutoff, n_top
    cdef bint is_weighted
    cdef double total_weight

    def __cinit__(self, Team team, labels, groups, weights, scores, cutoff):
        self.arena, self.team, self.scores = Arena(), team, scores
        self.weights, self.is_weighted = weights, weights is not None
        cdef const int64_t[::1] order = np.lexsort((-labels, groups)).astype(np.int64)
        ends = np.flatnonzero(np.diff(groups[order])) + 1
        self.starts = np.concatenate([[0], ends, [len(labels)]]).astype(np.int64)
        sizes = np.diff(self.starts)
        self.n_queries, self.capacity = len(sizes), (sizes.max() // LANES + 2) * LANES
        self.cutoff = min(cutoff, self.capacity)
        self.n_top = max(self.cutoff, <int64_t>MIN_TOP_RANKS)
        self.blocks = <Block*>self.arena.zeros(team.size * self.capacity // LANES, sizeof(Block))
        self.entries = <Entry*>self.arena.zeros(len(labels), sizeof(Entry))
        self.discounts = np.empty(self.capacity)
        self.ideal, self.ideal_top, self.ndcg, self.query_weights = np.zeros((4, self.n_queries))
        self.gains = gains_of(labels)

        cdef int64_t query, rank, row, size
        for rank in range(self.capacity):
            self.discounts[rank] = LN_2 / log(rank + 2)
        for query in range(self.n_queries):
            size = self.starts[query + 1] - self.starts[query]
            for rank in range(size):
                row = order[self.starts[query] + rank]
                self.entries[self.starts[query] + rank].row = row
                self.ideal[query] += self.gains[row] * self.discounts[rank] * (rank < self.cutoff)
                self.ideal_top[query] += (
                    self.gains[row] * self.discounts[rank] * (rank < self.n_top)
                )
                self.query_weights[query] += self.weights[row] if self.is_weighted else 1
            self.query_weights[query] /= size
        self.total_weight = exact_sum(weights) if self.is_weighted else len(labels)

    def gradients(self, float[:, :, ::1] out, double _gradient_unit, double _hessian_unit):
        self.out = out
        with nogil:
            self.team.run(gradients_job, <void*>self, self.n_queries, 100 * self.scores.shape[0])

    def mean_ndcg(self):
        """Tied rows share their ranks' discounts. A query with nothing relevant counts as 1."""
        with nogil:
            self.team.run(ndcg_job, <void*>self, self.n_queries, 20 * self.scores.shape[0])
        weights = np.asarray(self.query_weights)
        return exact_sum(np.asarray(self.ndcg), weights) / exact_sum(weights)

    def total_loss(self, _weights=None):
        """Minus the mean NDCG, for each unit of the rows' weight."""
        return -self.mean_ndcg() * self.total_weight

    cdef Entry* sort(self, int64_t query) noexcept nogil:
        cdef Entry* entries = self.entries + self.starts[query]
        cdef int64_t i, place, size = self.starts[query + 1] - self.starts[query], moves = 0
        cdef Entry entry
        for i in range(size):
            entries[i].score = self.scores[entries[i].row]
        for i in range(1, size):
            entry, place = entries[i], i
            while place > 0 and precedes(&entry, entries + place - 1):
                entries[place] = entries[place - 1]
                place -= 1
            entries[place] = entry
            moves += i - place
            if moves > MOVES_PER_ROW * size:
                qsort(entries, size, sizeof(Entry), compare)
                break
        return entries

    cdef void evaluate(self, int64_t query) noexcept nogil:
        cdef const Entry* entries = self.sort(query)
        cdef int64_t first = 0, stop, size = self.starts[query + 1] - self.starts[query]
        cdef double total = 0, gain, discount
        while first < min(size, self.cutoff):
            stop, gain, discount = first, 0, 0
            while stop == first or (stop < size and entries[stop].score == entries[first].score):
                gain += self.gains[entries[stop].row]
                discount += self.discounts[stop] * (stop < self.cutoff)
                stop += 1
            total += gain * discount / (stop - first)
            first = stop
        self.ndcg[query] = total / self.ideal[query] if self.ideal[query] > 0 else 1

    cdef void differentiate(self, int64_t query, int worker) noexcept nogil:
        cdef const Entry* entries = self.sort(query)
        cdef int64_t i, row, lane, size = self.starts[query + 1] - self.starts[query]
        cdef int64_t n_blocks = divide_up(size, LANES), n_upper = min(size - 1, self.n_top)
        cdef Block* blocks = self.blocks + worker * (self.capacity // LANES)
        cdef Block* block
        cdef double total = 0, scale, factor
        self.lay_out(query, blocks)
        # While all scores are equal, their distances say nothing.
        cdef float floor = MIN_DISTANCE if entries[0].score != entries[size - 1].score else 1
        for i in range(n_upper if self.ideal_top[query] > 0 else 0):
            total += 2 * add_pairs(blocks + i // LANES, n_blocks - i // LANES, i % LANES, floor)
        scale = log(1 + total) / (LN_2 * total) if total > 1e-9 else 1 / LN_2
        for i in range(size):
            row, block, lane = entries[i].row, blocks + i // LANES, i % LANES
            factor = scale * self.weights[row] if self.is_weighted else scale
            self.out[0, row, 0] = (block.gradient[lane] + block.upper_gradient[lane]) * factor
            self.out[0, row, 1] = (block.hessian[lane] + block.upper_hessian[lane]) * factor

    cdef void lay_out(self, int64_t query, Block* block) noexcept nogil:
        """Padding has the top rank's discount, so it is below no row and pairs with none."""
        cdef const Entry* entries = self.entries + self.starts[query]
        cdef int64_t rank, lane, size = self.starts[query + 1] - self.starts[query]
        cdef double middle = entries[min(size, self.n_top) // 2].score
        cdef double scale = 1 / self.ideal_top[query] if self.ideal_top[query] > 0 else 0
        memset(block, 0, divide_up(size, LANES) * sizeof(Block))
        for rank in range(size):
            lane = rank % LANES
            block[rank // LANES].score[lane] = clamp(
                entries[rank].score - middle, -MAX_DISTANCE, MAX_DISTANCE
            )
            block[rank // LANES].gain[lane] = self.gains[entries[rank].row] * scale
            block[rank // LANES].discount[lane] = self.discounts[rank]
        for rank in range(size, divide_up(size, LANES) * LANES):
            block[rank // LANES].discount[rank % LANES] = self.discounts[0]
        for _ in range(divide_up(size, LANES)):
            for lane in range(LANES):
                block.odds[lane] = exp(block.score[lane])
            block += 1


cdef double[::1] gains_of(const double[::1] labels):
    cdef double[::1] gains = np.empty(labels.shape[0])
    cdef Py_ssize_t row
    cdef int whole
    for row in range(labels.shape[0]):
        whole = <int>labels[row]
        gains[row] = (<int64_t>1 << whole) * exp((labels[row] - whole) * LN_2) - 1
    return gains


cdef inline float add_pairs(Block* block, int64_t n_blocks, int upper, float floor) noexcept nogil:
    """Pair row `upper` of the first block with each row below it; return the pairs' total pull."""
    cdef Block* first = block
    cdef float score = block.score[upper], odds = block.odds[upper], gain = block.gain[upper]
    cdef float discount = block.discount[upper], drop, change, rise, both, scale, pull, curvature
    cdef float[LANES] pulls, curvatures, sizes
    cdef int64_t lane
    for lane in range(LANES):
        pulls[lane] = curvatures[lane] = sizes[lane] = 0
    for _ in range(n_blocks):
        for lane in range(LANES):
            drop = positive_part(discount - block.discount[lane])
            change = (gain - block.gain[lane]) * drop
            rise, both = positive_part(change), odds + block.odds[lane]
            scale = <float>1 / (both * both * (floor + abs(score - block.score[lane])))
            pull = (rise * block.odds[lane] + (change - rise) * odds) * (both * scale)
            curvature = abs(change) * (odds * block.odds[lane] * scale)
            block.gradient[lane] += pull
            block.hessian[lane] += curvature
            pulls[lane] += pull
            sizes[lane] += abs(pull)
            curvatures[lane] += curvature
        block += 1
    first.upper_gradient[upper] = -sum_lanes(pulls)
    first.upper_hessian[upper] = sum_lanes(curvatures)
    return sum_lanes(sizes)


cdef inline float positive_part(float x) noexcept nogil:
    return (x + abs(x)) * <float>0.5


cdef inline float sum_lanes(const float* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef inline bint precedes(const Entry* a, const Entry* b) noexcept nogil:
    return a.score > b.score or (a.score == b.score and a.row < b.row)


cdef int compare(const void* a, const void* b) noexcept nogil:
    return precedes(<const Entry*>b, <const Entry*>a) - precedes(<const Entry*>a, <const Entry*>b)


cdef void gradients_job(void* objective, int64_t query, int worker) noexcept nogil:
    (<LambdaRank>objective).differentiate(query, worker)


cdef void ndcg_job(void* objective, int64_t query, int _worker) noexcept nogil:
    (<LambdaRank>objective).evaluate(query)
