"""The losses by name: what they ask of the targets, where they start, and their units."""

import math
from dataclasses import dataclass

import numpy as np

from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.gradients import LossKind, portable_log
from ensembles._kernels.quantiles import quantile_of
from ensembles.boosting.rows import Rows

# Where the score is a logarithm, hessians vanish as a fit becomes sure, and one surprising row
# could ask for a Newton step of thousands. Steps are capped, before the learning rate.
MAX_LOG_STEP = 20.0
MAX_TARGET = 1e100  # squared errors must stay finite
_MIN_SHARE = 10 * float(np.finfo(float).eps)  # stands in for a share or a mean of zero


@dataclass(frozen=True)
class Units:
    """Gradients and hessians are divided by these, so that float32 can hold them."""

    gradient: float = 1.0
    hessian: float = 1.0


@dataclass(frozen=True)
class Loss:
    name: str
    kind: LossKind
    n_scores: int = 1
    quantile: float = 0.5  # for the Huber loss, the share of rows whose error is squared
    multiplier: float = 1.0  # from the kernel's loss to the named one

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

    @property
    def is_for_classes(self) -> bool:
        return self.kind in (LossKind.LOGISTIC, LossKind.SOFTMAX, LossKind.EXPONENTIAL)

    @property
    def centre(self) -> float | None:
        """The quantile of the residuals that a constant should be, if it is not a mean."""
        return {LossKind.PINBALL: self.quantile, LossKind.HUBER: 0.5}.get(self.kind)

    @property
    def has_log_link(self) -> bool:
        return self.kind in (LossKind.POISSON, LossKind.GAMMA)

    @property
    def max_step(self) -> float:
        return MAX_LOG_STEP if self.is_for_classes or self.has_log_link else math.inf

    def check_targets(self, targets: np.ndarray, name: str) -> None:
        lowest, highest = targets.min(), targets.max()
        if max(-float(lowest), highest) > MAX_TARGET:
            raise ValueError(f"{name} has values beyond {MAX_TARGET:g} in size. Scale it down.")
        if self.kind == LossKind.GAMMA and lowest <= 0:
            raise ValueError(f"loss='gamma' requires strictly positive {name}. Found {lowest}.")
        if self.kind == LossKind.POISSON and (lowest < 0 or (highest == 0 and name == "y")):
            raise ValueError(
                f"loss='poisson' requires non-negative {name} and sum(y) > 0. Found values from "
                f"{lowest} to {highest}."
            )

    def baseline(self, rows: Rows) -> np.ndarray:
        """The best constant scores."""
        if self.centre is not None:
            start = quantile_of(rows.targets, rows.weights, rows.weight_step, self.centre)
            return np.array([start])
        if not self.is_for_classes:
            mean = _mean(rows)
            return np.array([portable_log(mean or _MIN_SHARE) if self.has_log_link else mean])
        step, weights = rows.weight_step, rows.weights
        weights = None if weights is None else np.rint(weights / step) * step
        totals = np.bincount(rows.targets, weights, minlength=max(self.n_scores, 2))
        logs = [portable_log(max(total / rows.total_weight, _MIN_SHARE)) for total in totals]
        if self.kind != LossKind.SOFTMAX:
            return np.array([(logs[1] - logs[0]) / self.log_odds_per_score])
        return np.array(logs) - math.fsum(logs) / len(logs)

    @property
    def log_odds_per_score(self) -> float:
        return 2.0 if self.kind == LossKind.EXPONENTIAL else 1.0

    def units(self, rows: Rows) -> Units:
        if self.kind == LossKind.SQUARED:
            return Units(gradient=_power_of_two(np.ptp(rows.targets)))
        if self.kind == LossKind.POISSON:
            return Units(*[_power_of_two(_mean(rows))] * 2)
        return Units()


_SMOOTH_KINDS = {
    "squared_error": LossKind.SQUARED,
    "poisson": LossKind.POISSON,
    "gamma": LossKind.GAMMA,
}
REGRESSION_LOSSES = frozenset({*_SMOOTH_KINDS, "absolute_error", "quantile"})


def _mean(rows: Rows) -> float:
    return exact_sum(rows.targets, rows.weights) / rows.total_weight


def _power_of_two(size: float) -> float:
    """Dividing by one changes no mantissa."""
    return math.ldexp(1, max(math.frexp(size)[1], -1000))
