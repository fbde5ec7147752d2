"""Intervals as a multiple of a local scale, chosen so that they cover rows the model did not see.

A row's score is its absolute error over its scale. A new row's score is as likely to take any rank
among those of the calibration rows, whatever the scale is; a good scale only makes widths fair.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ensembles.uncertainty.noise import NoiseModel
from ensembles.uncertainty.scatter import Scatter

# Only some scores are kept. Rounding up to the next lowers the share of misses by 1/64 of it.
_RANK_STEPS = 64


@dataclass(frozen=True, eq=False)
class Calibration:
    scale: Scatter | NoiseModel
    n_rows: int
    scores: np.ndarray  # from the highest down, at `kept_ranks`
    is_never_negative: bool  # as far as the targets tell

    @classmethod
    def of(
        cls, scale: Scatter | NoiseModel, scores: np.ndarray, is_never_negative: bool
    ) -> "Calibration":
        kept = np.sort(scores)[::-1][kept_ranks(len(scores))]
        return cls(scale, len(scores), kept, bool(is_never_negative))

    def multiple(self, coverage: Any) -> float:
        """Of the scale, on each side of the prediction."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(
                f"coverage must be a number between 0 and 1, such as 0.9. Got {coverage!r}."
            )
        miss = 1 - float(coverage) + 1e-12  # 1 - 0.9 is a little less than 0.1
        rank = math.floor((self.n_rows + 1) * miss) - 1
        if rank < 0:
            raise ValueError(
                f"coverage={coverage} needs at least {math.ceil(1 / miss) - 1} calibration rows, "
                f"but the model has {self.n_rows}. Lower it, or call calibrate(X, y) with more."
            )
        return float(self.scores[np.searchsorted(kept_ranks(self.n_rows), rank, "right") - 1])

    def around(self, predictions: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
        lower = predictions - half_widths
        if self.is_never_negative:
            lower = np.maximum(lower, np.minimum(predictions, 0))
        return np.column_stack([lower, predictions + half_widths])


def kept_ranks(n_rows: int) -> np.ndarray:
    """From 0: all of the first, and then ever fewer."""
    return _RANKS[: np.searchsorted(_RANKS, n_rows)]


def _all_ranks() -> np.ndarray:
    ranks = [0]
    while ranks[-1] < 2**40:
        ranks.append(ranks[-1] + max(1, ranks[-1] // _RANK_STEPS))
    return np.array(ranks)


_RANKS = _all_ranks()
