"""Bagging's other draws: rows without replacement, and features with or without."""

from dataclasses import dataclass

import numpy as np

from ensembles._kernels.bootstrap import draw_rows
from ensembles._kernels.subsets import arrival_times, choose
from ensembles.bagging.bootstrap import Sampling

_FEATURE_STREAM = 1 << 32  # above every member's seed, so that rows and features are independent


class Pasting(Sampling):
    """Draws each row at most once."""

    def member_weights(self, seed: int) -> np.ndarray:
        n_draws = self.n_draws or self.n_kept
        if self.weights is None or (self.weights == self.weights[0]).all():
            return choose(seed, n_draws, self.n_kept).astype(float)
        counts, times = np.zeros(self.n_kept), arrival_times(seed, self.weights)
        counts[np.argsort(times, kind="stable")[:n_draws]] = 1
        return counts

    def rows(self, seed: int) -> np.ndarray:
        places = np.flatnonzero(self.member_weights(seed))
        return (places if self.kept is None else self.kept[places]).astype(np.int32)


@dataclass(frozen=True)
class Subspaces:
    """Which features a member sees, in ascending order."""

    n_features: int
    n_draws: int
    with_replacement: bool

    def features(self, seed: int) -> np.ndarray:
        seed += _FEATURE_STREAM
        if self.with_replacement:
            return np.sort(draw_rows(seed, self.n_draws, self.n_features, None)).astype(np.intp)
        return np.flatnonzero(choose(seed, self.n_draws, self.n_features))


def weighted_draw(sampling: Sampling, factors: np.ndarray, seed: int) -> np.ndarray:
    """`member_weights`, times a factor for each kept row."""
    return factors * sampling.member_weights(seed)
