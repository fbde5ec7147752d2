"""Row sampling: which rows a round searches its splits on. Leaf values always use all rows."""

import numpy as np

from ensembles._kernels.sampling import RowSampler
from ensembles._kernels.team import Team
from ensembles.boosting.settings import TreeSettings
from ensembles.boosting.spread import Spread

PILOT_ROWS = 1024  # set the threshold, so that the share of rows is met to within a few percent
GOSS_TOP_SHARE = 2 / 3  # of the sample, as in LightGBM's defaults of 0.2 and 0.1


class Sampling:
    def __init__(self, team: Team, spread: Spread, settings: TreeSettings) -> None:
        self._settings, self._spread, self._pilot = settings, spread, spread.sample(PILOT_ROWS)
        self._kernel = RowSampler(team, spread.n_here, spread.numbers)
        self.marks = self._kernel.marks

    def draw(self, number: int, gradients: np.ndarray) -> int:
        """Mark the rows of a round, and return how many they are."""
        seed, share, method = self._settings.seed, self._settings.row_share, self._settings.sampling
        if method == "uniform":
            return self._spread.add(self._kernel.draw(seed, number, share))
        pilot = gradients.take(self._pilot, axis=1).swapaxes(0, 1)
        pilot = self._spread.gather(pilot, self._pilot).swapaxes(0, 1).astype(float, order="C")
        floor, *rule = _goss(pilot, share) if method == "goss" else _least_variance(pilot, share)
        return self._spread.add(self._kernel.draw(seed, number, floor, gradients, *rule))

    def scale(self, pairs: np.ndarray) -> np.ndarray:
        """Make up for the unequal chances of the rows. No pair shrinks."""
        return pairs if self._settings.sampling == "uniform" else self._kernel.scale(pairs)


def _goss(pilot: np.ndarray, share: float) -> tuple[float, float, float, float]:
    """Keep the largest gradients, and the others with an equal chance (Ke et al., 2017)."""
    sizes = _sorted_sizes(pilot, 0.0)
    threshold = sizes[-1 - int(GOSS_TOP_SHARE * share * len(sizes))]
    top_share = np.count_nonzero(sizes > threshold) / len(sizes)
    return (share - top_share) / (1 - top_share), 0.0, threshold, 0.0


def _least_variance(pilot: np.ndarray, share: float) -> tuple[float, float, float, float]:
    """Keep rows in proportion to their size, up to certainty (Ibragimov and Gusev, 2019).

    Hessians count as they do in a leaf whose value is a tenth of a typical row's Newton step.
    """
    gradient, hessian = np.abs(pilot).reshape(-1, 2).cumsum(axis=0)[-1]  # in a fixed order
    step = 0.1 * gradient / (hessian or 1)
    sizes = _sorted_sizes(pilot, step * step)
    # With the i smallest rows left to chance, the threshold is their sum over the places left.
    places = np.arange(1, len(sizes) + 1) - (1 - share) * len(sizes)
    threshold = (sizes.cumsum()[places > 0] / places[places > 0]).min(initial=np.inf)
    if not 0 < threshold < np.inf:
        return share, 0.0, 0.0, 0.0
    return 0.0, 1 / threshold, threshold, step * step


def _sorted_sizes(pilot: np.ndarray, hessian_weight: float) -> np.ndarray:
    squares = pilot * pilot
    return np.sort(np.sqrt((squares[..., 0] + hessian_weight * squares[..., 1]).cumsum(axis=0)[-1]))
