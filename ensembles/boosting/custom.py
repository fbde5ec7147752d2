"""A user's loss, given by its derivatives."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from ensembles._kernels.ranking import LambdaRank
from ensembles.boosting.rows import Rows

_LARGEST = 1e30  # as in the gradient kernel


class CallableObjective:
    """Stands in for the gradient kernel. `function(y, raw)` gives the gradients and hessians.

    A ranker's function also gets the queries if it takes `groups`, and `ranking` gives its loss.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        rows: Rows,
        scores: np.ndarray,
        ranking: LambdaRank | None,
    ) -> None:
        if ranking is not None and takes(function, "groups"):
            function = partial(function, groups=np.array(rows.groups))
        self._function, self._weights, self._scores = function, rows.weights, scores
        self._ranking, self._is_first = ranking, True
        is_code = rows.targets.dtype.kind == "u"  # on which `-y` or `2 * y - 1` would wrap around
        self._targets = rows.targets.astype(np.int64 if is_code else float)
        self._targets.flags.writeable = False
        self._last: tuple[np.ndarray, np.ndarray] | None = None  # scores, and derivatives there
        self._spread, self._loss = rows.spread, 0.0

    def gradients(self, out: np.ndarray, gradient_unit: float, hessian_unit: float) -> None:
        derivatives = self._derivatives() * (1.0 if self._weights is None else self._weights)
        if self._is_first and not self._spread.add(np.count_nonzero(derivatives[1] > 0)):
            raise ValueError(
                "loss returned no positive hessian, so no tree can grow. It must be a loss to "
                "minimise; where it has no curvature, return ones."
            )
        self._is_first = False
        out[..., 0] = np.clip(derivatives[0] / gradient_unit, -_LARGEST, _LARGEST)
        # A loss that is not convex, such as the focal loss, has rows of negative curvature.
        out[..., 1] = np.clip(derivatives[1] / hessian_unit, 0, _LARGEST)

    def residuals(self, out: np.ndarray) -> None:
        gradient, out[:, 1] = self._derivatives()
        out[:, 0] = -gradient

    def total_loss(self, _weights: None = None) -> float:
        """The change in the loss since the first call: the gradients' integral along the way."""
        if self._ranking is not None:
            return self._ranking.total_loss()
        before = self._last
        gradient = self._derivatives()[0]
        if before is not None:
            changes = (before[1][0] + gradient) / 2 * (self._scores - before[0])
            self._loss += self._spread.exact_sum(changes.sum(axis=0), self._weights)
        return self._loss

    def _derivatives(self) -> np.ndarray:
        """Shaped (2, n_scores, n_rows)."""
        if self._last is None or not np.array_equal(self._last[0], self._scores):
            self._last = self._scores.copy(), self._call()
        return self._last[1]

    def _call(self) -> np.ndarray:
        if not self._scores.size:  # a worker with no such rows
            return np.empty((2, *self._scores.shape))
        raw = (self._scores[0] if len(self._scores) == 1 else self._scores.T).copy()
        result = self._function(self._targets, raw)
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not is_pair or any(np.shape(part) != raw.shape for part in result):
            found = [np.shape(part) for part in result] if is_pair else type(result).__name__
            raise ValueError(
                f"loss must return (gradient, hessian), each of the raw scores' shape {raw.shape}. "
                f"Got {found}."
            )
        derivatives = np.array([np.transpose(part) for part in result], float)
        if not np.isfinite(derivatives).all():
            raise ValueError(
                "loss returned a gradient or hessian that is NaN or infinite, at raw scores from "
                f"{self._scores.min():g} to {self._scores.max():g}. If those are vast, lower "
                "learning_rate."
            )
        return derivatives.reshape(2, *self._scores.shape)


def takes(function: Callable[..., Any], name: str) -> bool:
    """Whether the function has a parameter of that name."""
    return name in signature(function).parameters
