"""The losses: their values, gradients and hessians at the rows' raw scores.

Scores are float64, shaped (n_outputs, n_rows). Gradients come out as float32 pairs of gradient and
hessian, shaped (n_outputs, n_rows, 2), times the row's weight and divided by a unit each, which
keeps them near 1 whatever the scale of targets and weights. Exact trees take them as float64
instead, unweighted and with the gradient negated, shaped (n_outputs, 2, n_rows).
"""

cimport cython
from libc.stdint cimport int64_t

from math import fsum

import numpy as np

from ensembles._kernels.arena cimport Arena
from ensembles._kernels.arithmetic cimport (
    MAX_EXPONENT,
    clamp,
    divide_up,
    exp,
    exp_as_ratio,
    log,
    reduce_exponent,
)
from ensembles._kernels.columns cimport Column, column_of, read_run
from ensembles._kernels.exact_sum cimport N_BUCKETS, Bucket, add_exactly, parts_of
from ensembles._kernels.team cimport Team


cpdef enum LossKind:
    SQUARED
    PINBALL
    POISSON
    GAMMA
    LOGISTIC
    SOFTMAX
    HUBER
    EXPONENTIAL
    TWEEDIE
    LAMBDARANK  # this and the next have objectives of their own
    CALLABLE


cdef enum:
    RUN = 256  # rows at a time, so that all working arrays stay in L1

cdef double LARGEST = 1e30  # keeps float32 finite even where a fit diverges
cdef double LARGEST_RESIDUAL = 1e120  # likewise for the square of a float64
cdef double LARGEST_LOSS = 1e290  # and for the sum of the rows' losses


cdef struct Run:
    int64_t start
    int count
    double[RUN] target, gradient, hessian, loss
    double[RUN] largest, total  # of the classes' scores, and of their exponentials


def portable_log(double x):
    """The natural logarithm, with the same bits on every CPU."""
    return log(x)


def portable_exp(double x):
    return exp(x)


@cython.final
cdef class Objective:
    """A loss on some rows, summed over the outputs. `weights` may be None.

    `shapes` is the pinball loss's quantile or the Tweedie power, and `targets` a column: each
    either one for all outputs or one for each.
    """

    cdef public double huber_delta
    cdef public bint rests_at_ties  # whether the pinball gradient fades to zero within that delta
    cdef Arena arena
    cdef public object add_parts  # if set, joins a total's exact parts with other workers'
    cdef Team team
    cdef LossKind kind
    cdef double gradient_scale, hessian_scale
    cdef const double* shapes
    cdef object targets
    cdef Column* target_columns
    cdef const double* weights
    cdef const double* loss_weights
    cdef const double[:, ::1] scores
    cdef float[:, :, ::1] out
    cdef double* precise_out
    cdef Bucket* buckets  # for each worker
    cdef double* exponentials  # (workers, n_outputs, RUN)
    cdef int64_t n_runs, work

    def __cinit__(self, Team team, LossKind kind, shapes, targets, weights, scores):
        self.arena, self.team, self.kind = Arena(), team, kind
        self.targets, self.scores = targets, scores
        self.shapes = <const double*>self.arena.hold(np.full(len(scores), shapes), np.float64)
        self.target_columns = <Column*>self.arena.zeros(len(scores), sizeof(Column))
        for k in range(len(scores)):
            self.target_columns[k] = column_of(targets[:, k] if targets.ndim == 2 else targets)
        if weights is not None:
            self.weights = <const double*>self.arena.hold(weights, np.float64)
        self.exponentials = <double*>self.arena.zeros(team.size * len(scores) * RUN, sizeof(double))
        self.n_runs = divide_up(len(targets), RUN)
        self.work = 8 * scores.size

    def gradients(self, float[:, :, ::1] out, double gradient_unit, double hessian_unit):
        self.out, self.precise_out = out, NULL
        self.gradient_scale, self.hessian_scale = 1 / gradient_unit, 1 / hessian_unit
        with nogil:
            self.team.run(gradients_job, <void*>self, self.n_runs, self.work)

    def residuals(self, double[:, :, ::1] out):
        """The negative gradients and the hessians, in full precision and without weights."""
        self.precise_out = &out[0, 0, 0] if out.shape[2] else NULL  # a worker may have no rows
        with nogil:
            self.team.run(gradients_job, <void*>self, self.n_runs, self.work)

    def total_loss(self, weights=None):
        """The sum of the rows' losses, times their own weights or those given."""
        cdef Arena arena = Arena()
        self.loss_weights = self.weights
        if weights is not None:
            self.loss_weights = <const double*>arena.hold(weights, np.float64)
        self.buckets = <Bucket*>arena.zeros(self.team.size * N_BUCKETS, sizeof(Bucket))
        with nogil:
            self.team.run(loss_job, <void*>self, self.n_runs, self.work)
        parts = parts_of(self.buckets, self.team.size)
        return fsum(parts if self.add_parts is None else self.add_parts(parts))

    cdef void visit(self, int64_t index, int worker, bint for_loss) noexcept nogil:
        cdef Run run
        cdef Py_ssize_t output
        cdef double* exponentials = self.exponentials + worker * self.scores.shape[0] * RUN
        run.start = index * RUN
        run.count = min(<int64_t>RUN, self.scores.shape[1] - run.start)
        if self.kind == SOFTMAX:
            self.exponentiate(&run, exponentials)
        for output in range(1 if self.kind == SOFTMAX else self.scores.shape[0]):
            read_run(&self.target_columns[output], run.start, run.count, run.target)
            if for_loss:
                self.evaluate(&run, output)
                add_exactly(self.buckets + worker * N_BUCKETS, run.loss, run.count)
            elif self.kind == SOFTMAX:
                self.differentiate_softmax(&run, exponentials)
            else:
                self.differentiate(&run, output)

    cdef void evaluate(self, Run* run, Py_ssize_t output) noexcept nogil:
        cdef const double* score = &self.scores[output, run.start]
        cdef Py_ssize_t i, count = run.count
        cdef double error, quantile = self.shapes[output], delta = self.huber_delta
        cdef double power = self.shapes[output], largest = LARGEST_LOSS
        if self.kind == SQUARED:
            for i in range(count):
                error = run.target[i] - score[i]
                run.loss[i] = 0.5 * error * error
        elif self.kind == PINBALL:
            for i in range(count):
                error = run.target[i] - score[i]
                run.loss[i] = error * (quantile if error >= 0 else quantile - 1)
        elif self.kind == HUBER:
            for i in range(count):
                error = abs(run.target[i] - score[i])
                run.loss[i] = min(error, delta) * (error - 0.5 * min(error, delta))
        elif self.kind == EXPONENTIAL:
            exponential_losses(score, run.target, count, run.loss)
        elif self.kind == POISSON:
            exponentials_of(score, 1, count, run.loss)
            for i in range(count):
                run.loss[i] -= run.target[i] * score[i]
        elif self.kind == GAMMA:
            exponentials_of(score, -1, count, run.loss)
            for i in range(count):
                run.loss[i] = score[i] + run.target[i] * run.loss[i]
        elif self.kind == TWEEDIE:
            tweedie_terms(run, score, power)
            for i in range(count):
                run.loss[i] = run.total[i] / (2 - power) - run.largest[i] / (1 - power)
        elif self.kind == LOGISTIC:
            for i in range(count):
                run.total[i] = abs(score[i])
            exponentials_of(run.total, -1, count, run.total)
            for i in range(count):
                run.loss[i] = log(1 + run.total[i])
            for i in range(count):
                run.loss[i] += max(score[i] * (1 - 2 * run.target[i]), 0.0)
        else:
            for i in range(count):
                run.loss[i] = run.largest[i] - self.scores[<int>run.target[i], run.start + i]
            for i in range(count):
                run.loss[i] += log(run.total[i])
        if self.loss_weights != NULL:
            weigh(run.loss, self.loss_weights + run.start, count)
        for i in range(count):
            run.loss[i] = run.loss[i] if abs(run.loss[i]) < largest else largest

    cdef void differentiate(self, Run* run, Py_ssize_t output) noexcept nogil:
        cdef const double* score = &self.scores[output, run.start]
        cdef Py_ssize_t i, count = run.count
        cdef double scale, probability, quantile = self.shapes[output], delta = self.huber_delta
        cdef double power = self.shapes[output], error
        if self.kind == SQUARED:
            for i in range(count):
                run.gradient[i] = score[i] - run.target[i]
                run.hessian[i] = 1
        elif self.kind == PINBALL and self.rests_at_ties:
            for i in range(count):
                error = clamp((score[i] - run.target[i]) / delta, -1, 1)
                run.gradient[i] = error * (1 - quantile if error > 0 else quantile)
                run.hessian[i] = 1
        elif self.kind == PINBALL:
            for i in range(count):
                run.gradient[i] = -quantile if run.target[i] >= score[i] else 1 - quantile
                run.hessian[i] = 1
        elif self.kind == HUBER:
            for i in range(count):
                error = score[i] - run.target[i]
                run.gradient[i] = clamp(error, -delta, delta)
                # Far out the loss has no curvature. This is that of the tightest parabola above it.
                run.hessian[i] = delta / abs(error) if abs(error) > delta else 1
        elif self.kind == EXPONENTIAL:
            exponential_losses(score, run.target, count, run.hessian)
            for i in range(count):
                run.gradient[i] = run.hessian[i] * (1 - 2 * run.target[i])
        elif self.kind == POISSON:
            exponentials_of(score, 1, count, run.hessian)
            for i in range(count):
                run.gradient[i] = run.hessian[i] - run.target[i]
        elif self.kind == GAMMA:
            exponentials_of(score, -1, count, run.hessian)
            for i in range(count):
                run.hessian[i] *= run.target[i]
                run.gradient[i] = 1 - run.hessian[i]
        elif self.kind == TWEEDIE:
            tweedie_terms(run, score, power)
            for i in range(count):
                run.gradient[i] = run.total[i] - run.largest[i]
                run.hessian[i] = (2 - power) * run.total[i] + (power - 1) * run.largest[i]
        else:
            ratios_of(score, -1, count, run.total, run.largest)
            for i in range(count):
                scale = 1 / (run.total[i] + run.largest[i])
                probability = run.largest[i] * scale
                run.gradient[i] = probability - run.target[i]
                run.hessian[i] = probability * (run.total[i] * scale)
        self.store(run, output)

    cdef void exponentiate(self, Run* run, double* exponentials) noexcept nogil:
        cdef Py_ssize_t i, output, count = run.count
        cdef const double* score
        for i in range(count):
            run.largest[i] = self.scores[0, run.start + i]
            run.total[i] = 0
        for output in range(1, self.scores.shape[0]):
            score = &self.scores[output, run.start]
            for i in range(count):
                run.largest[i] = max(run.largest[i], score[i])
        for output in range(self.scores.shape[0]):
            score = &self.scores[output, run.start]
            for i in range(count):
                exponentials[i] = score[i] - run.largest[i]
            exponentials_of(exponentials, 1, count, exponentials)
            for i in range(count):
                run.total[i] += exponentials[i]
            exponentials += RUN

    cdef void differentiate_softmax(self, Run* run, const double* exponentials) noexcept nogil:
        cdef Py_ssize_t i, output, count = run.count
        cdef double probability
        for i in range(count):
            run.total[i] = 1 / run.total[i]
        for output in range(self.scores.shape[0]):
            for i in range(count):
                probability = exponentials[output * RUN + i] * run.total[i]
                run.gradient[i] = probability - (1.0 if run.target[i] == output else 0.0)
                run.hessian[i] = probability * (1 - probability)
            self.store(run, output)

    cdef void store(self, Run* run, Py_ssize_t output) noexcept nogil:
        if self.precise_out == NULL:
            self.store_pairs(run, output)
            return
        cdef Py_ssize_t i, n_rows = self.scores.shape[1], count = run.count
        cdef double* residuals = self.precise_out + 2 * output * n_rows + run.start
        cdef double largest = LARGEST_RESIDUAL
        for i in range(count):
            residuals[i] = clamp(-run.gradient[i], -largest, largest)
        for i in range(count):
            residuals[n_rows + i] = min(run.hessian[i], largest)

    cdef void store_pairs(self, Run* run, Py_ssize_t output) noexcept nogil:
        cdef float* pairs = &self.out[output, run.start, 0]
        cdef double gradient_scale = self.gradient_scale, hessian_scale = self.hessian_scale
        cdef double largest = LARGEST
        cdef Py_ssize_t i, count = run.count
        if self.weights != NULL:
            weigh(run.gradient, self.weights + run.start, count)
            weigh(run.hessian, self.weights + run.start, count)
        for i in range(count):
            pairs[2 * i] = <float>clamp(run.gradient[i] * gradient_scale, -largest, largest)
            pairs[2 * i + 1] = <float>min(run.hessian[i] * hessian_scale, largest)


cdef void ratios_of(
    const double* x, double sign, Py_ssize_t count, double* above, double* below
) noexcept nogil:
    """e^(sign x) as above / below. A CPU overlaps the rounds of short loops, not of a long one."""
    cdef Py_ssize_t i
    for i in range(count):
        below[i] = clamp(sign * x[i], -MAX_EXPONENT, MAX_EXPONENT)
    for i in range(count):
        below[i] = reduce_exponent(below[i], &above[i])
    for i in range(count):
        exp_as_ratio(below[i], above[i], &above[i], &below[i])


cdef void exponentials_of(
    const double* x, double sign, Py_ssize_t count, double* out
) noexcept nogil:
    cdef double[RUN] below
    cdef Py_ssize_t i
    ratios_of(x, sign, count, out, below)
    for i in range(count):
        out[i] /= below[i]


cdef void tweedie_terms(Run* run, const double* scores, double power) noexcept nogil:
    """`total` gets mean^(2 - power), and `largest` the target times mean^(1 - power)."""
    cdef Py_ssize_t i, count = run.count
    exponentials_of(scores, 2 - power, count, run.total)
    exponentials_of(scores, 1 - power, count, run.largest)
    for i in range(count):
        run.largest[i] *= run.target[i]


cdef void exponential_losses(
    const double* scores, const double* labels, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = scores[i] * (1 - 2 * labels[i])
    exponentials_of(out, 1, count, out)


cdef inline void weigh(double* values, const double* weights, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] *= weights[i]


cdef void gradients_job(void* objective, int64_t run, int worker) noexcept nogil:
    (<Objective>objective).visit(run, worker, False)


cdef void loss_job(void* objective, int64_t run, int worker) noexcept nogil:
    (<Objective>objective).visit(run, worker, True)
