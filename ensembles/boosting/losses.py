"""The losses by name: what they ask of the targets, where they start, and their units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensembles._kernels.gradients import LossKind, portable_exp, portable_log
from ensembles.boosting.rows import Rows
from ensembles.boosting.selection import quantile_over

# Where the score is a logarithm, hessians vanish as a fit becomes sure, and one surprising row
# could ask for a Newton step of thousands. Steps are capped, before the learning rate.
MAX_LOG_STEP = 20.0
MAX_TARGET = 1e100  # squared errors must stay finite
_MIN_SHARE = 10 * float(np.finfo(float).eps)  # stands in for a share or a mean of zero
_SAMPLE_ROWS = 10_000
HUBER_DEVIATIONS = 2.0  # median deviations: Huber's 1.345 standard deviations, for normal targets
# scikit-learn counts a row that is fitted exactly as too low. With a crowd of them, as where most
# targets are zero, all gradients can be equal and no tree ever splits.
TIED_SHARE = 0.1
# Tied rows also near their target without ever crossing it, so their gradient fades this close.
TIED_DEVIATIONS = 0.03


@dataclass(frozen=True)
class Units:
    """Gradients and hessians are divided by these, so that float32 can hold them."""

    gradient: float = 1.0
    hessian: float = 1.0

    @classmethod
    def of(cls, rows: Rows, derivatives: np.ndarray) -> "Units":
        """From the rows' own gradients and hessians, shaped (n_scores, 2, n_rows)."""
        sizes = np.abs(derivatives).max(axis=0)
        return cls(*(_power_of_two(_mean(rows, size) or 1.0) / 2 for size in sizes))


@dataclass(frozen=True)
class Loss:
    name: str
    kind: LossKind
    n_scores: int = 1
    quantile: float = 0.5  # for the Huber loss with no delta, the share of rows with squared error
    multiplier: float = 1.0  # from the kernel's loss to the named one
    quantiles: tuple[float, ...] = ()  # one for each score, in place of `quantile`
    power: float = 1.5  # Tweedie's, strictly between 1 and 2
    delta: float | None = None  # the error at which the Huber loss turns linear
    rests_at_ties: bool = False  # whether the pinball gradient fades to zero within `delta`
    ndcg_at: int = 10
    function: Callable[[np.ndarray, np.ndarray], Any] | None = None  # gives the derivatives

    @classmethod
    def for_classes(cls, n_classes: int, name: str = "log_loss") -> "Loss":
        if name == "exponential":
            if n_classes > 2:
                raise ValueError(
                    "loss='exponential' is only suitable for a binary classification problem, you "
                    f"have n_classes={n_classes}. Please use loss='log_loss' instead."
                )
            return cls(name, LossKind.EXPONENTIAL)
        if n_classes <= 2:
            return cls("log_loss", LossKind.LOGISTIC)
        return cls("log_loss", LossKind.SOFTMAX, n_classes)

    @classmethod
    def for_numbers(cls, name: str, quantile: float | None) -> "Loss":
        if name == "absolute_error":
            return cls(name, LossKind.PINBALL, multiplier=2.0)
        if name not in ("quantile", "huber"):
            return cls(name, _SMOOTH_KINDS[name])
        if quantile is None or not 0 < quantile < 1:
            raise ValueError(f"loss={name!r} needs a quantile between 0 and 1, got {quantile}.")
        kind = LossKind.HUBER if name == "huber" else LossKind.PINBALL
        return cls(name, kind, quantile=float(quantile))

    @classmethod
    def tweedie(cls, power: float) -> "Loss":
        ends = {1.0: LossKind.POISSON, 2.0: LossKind.GAMMA}
        return cls("tweedie", ends.get(power, LossKind.TWEEDIE), power=float(power))

    def for_outputs(self, n_outputs: int) -> "Loss":
        """The mean of this loss over several scores."""
        return replace(self, n_scores=n_outputs, multiplier=self.multiplier / n_outputs)

    def suited_to(self, rows: Rows) -> "Loss":
        """Settle what depends on the training rows."""
        if self.kind == LossKind.HUBER and self.delta is None:
            return replace(self, delta=HUBER_DEVIATIONS * _typical_deviation(rows))
        if self.kind != LossKind.PINBALL:
            return self
        sample = _sampled_residuals(rows)
        n_ties = max(np.unique(column, return_counts=True)[1].max() for column in sample.T)
        if n_ties <= max(TIED_SHARE * len(sample), 1):
            return self
        return replace(self, rests_at_ties=True, delta=TIED_DEVIATIONS * _typical_deviation(rows))

    @property
    def is_for_classes(self) -> bool:
        return self.kind in (LossKind.LOGISTIC, LossKind.SOFTMAX, LossKind.EXPONENTIAL)

    @property
    def shapes(self) -> float | tuple[float, ...]:
        """The gradient kernel's parameter."""
        return self.power if self.kind == LossKind.TWEEDIE else self.quantiles or self.quantile

    @property
    def centre(self) -> float | None:
        """The quantile of the residuals that a constant should be, if it is not a mean."""
        return 0.5 if self.kind == LossKind.HUBER else self.leaf_quantile(0)

    def leaf_quantile(self, output: int) -> float | None:
        """The quantile of its residuals that a leaf takes in place of a Newton step."""
        if self.kind != LossKind.PINBALL:
            return None
        return self.quantiles[output] if self.quantiles else self.quantile

    @property
    def has_log_link(self) -> bool:
        return self.kind in (LossKind.POISSON, LossKind.GAMMA, LossKind.TWEEDIE)

    @property
    def has_log_scores(self) -> bool:
        return self.is_for_classes or self.has_log_link or self.kind == LossKind.LAMBDARANK

    @property
    def max_step(self) -> float:
        return MAX_LOG_STEP if self.has_log_scores else math.inf

    def check_targets(self, rows: Rows, name: str) -> None:
        lowest, highest = rows.spread.extremes(rows.targets)
        if max(-float(lowest), highest) > MAX_TARGET:
            raise ValueError(f"{name} has values beyond {MAX_TARGET:g} in size. Scale it down.")
        if self.kind == LossKind.GAMMA and lowest <= 0:
            raise ValueError(
                f"loss={self.name!r} requires strictly positive {name}. Found {lowest}."
            )
        if self.has_log_link and (lowest < 0 or (highest == 0 and name == "y")):
            raise ValueError(
                f"loss={self.name!r} requires non-negative {name} and sum(y) > 0. Found values "
                f"from {lowest} to {highest}."
            )

    def baseline(self, rows: Rows) -> np.ndarray:
        """The best constant scores; only a first guess where `needs_search` says so."""
        if self.kind == LossKind.SOFTMAX:
            logs = _log_shares(rows, rows.targets, self.n_scores)
            return np.array(logs) - math.fsum(logs) / len(logs)
        return np.array([self._constant(rows, output) for output in range(self.n_scores)])

    def needs_search(self, rows: Rows) -> bool:
        if rows.offsets is not None and (self.is_for_classes or self.has_log_link):
            return True
        return self.kind == LossKind.CALLABLE

    def _constant(self, rows: Rows, output: int) -> float:
        if self.kind in (LossKind.LAMBDARANK, LossKind.CALLABLE):
            return 0.0
        targets = rows.targets_of(output)
        shift = 0.0 if rows.offsets is None else _mean(rows, rows.offsets)
        if self.is_for_classes:
            absent, present = _log_shares(rows, targets, 2)
            return (present - absent) / self.log_odds_per_score - shift
        if self.has_log_link:
            return portable_log(_mean(rows, targets) or _MIN_SHARE) - shift
        if self.centre is None:
            return _mean(rows, targets) - shift
        residuals = targets if rows.offsets is None else targets - rows.offsets
        quantile = self.leaf_quantile(output) or self.centre
        return quantile_over(rows, residuals, quantile)

    @property
    def log_odds_per_score(self) -> float:
        return 2.0 if self.kind == LossKind.EXPONENTIAL else 1.0

    def units(self, rows: Rows) -> Units:
        if self.kind == LossKind.SQUARED:
            return Units(gradient=_power_of_two(np.ptp(rows.spread.extremes(rows.targets))))
        if self.kind == LossKind.HUBER and self.delta is not None:
            spread = _typical_deviation(rows)
            gradient = _power_of_two(min(self.delta, np.ptp(rows.spread.extremes(rows.targets))))
            return Units(gradient, _power_of_two(self.delta / spread) if spread > self.delta else 1)
        if self.kind not in (LossKind.POISSON, LossKind.TWEEDIE):
            return Units()
        size = max(_mean(rows, rows.targets_of(output)) for output in range(self.n_scores))
        if self.kind == LossKind.TWEEDIE:
            size = portable_exp((2 - self.power) * portable_log(size or _MIN_SHARE))
        return Units(*[_power_of_two(size)] * 2)


_SMOOTH_KINDS = {
    "squared_error": LossKind.SQUARED,
    "poisson": LossKind.POISSON,
    "gamma": LossKind.GAMMA,
}
REGRESSION_LOSSES = frozenset({*_SMOOTH_KINDS, "absolute_error", "quantile"})


def _sampled_residuals(rows: Rows) -> np.ndarray:
    """Some targets less their offsets, shaped (n_rows, n_outputs)."""
    places = rows.sample(_SAMPLE_ROWS)
    targets = rows.targets[places] if rows.targets.ndim == 2 else rows.targets[places, None]
    if rows.offsets is not None:
        targets = targets - rows.offsets[places, None]
    return rows.spread.gather(targets, places)


def _typical_deviation(rows: Rows) -> float:
    """The median distance of a target from the median, among the targets that differ from it."""
    targets = _sampled_residuals(rows)
    distances = np.abs(targets - np.median(targets, axis=0))
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _mean(rows: Rows, values: np.ndarray) -> float:
    return rows.spread.exact_sum(values, rows.weights) / rows.total_weight


def _log_shares(rows: Rows, codes: np.ndarray, n_classes: int) -> list[float]:
    step, weights = rows.weight_step, rows.weights
    weights = None if weights is None else np.rint(weights / step) * step
    totals = rows.spread.add(np.bincount(codes, weights, minlength=n_classes))
    return [portable_log(max(total / rows.total_weight, _MIN_SHARE)) for total in totals]


def _power_of_two(size: float) -> float:
    """Dividing by one changes no mantissa."""
    return math.ldexp(1, max(math.frexp(size)[1], -1000))
