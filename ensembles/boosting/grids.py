"""Choose the two grids to which a tree's gradients are rounded (see the rounding kernel)."""

from typing import NamedTuple

import numpy as np

from ensembles._kernels.rounding import Rounded
from ensembles._kernels.small import MAX_EXACT_ROWS
from ensembles._kernels.steps import coarse_steps, fine_steps
from ensembles._kernels.team import Team
from ensembles.boosting.spread import Spread

SAMPLE_ROWS = 2048
# In units of the rounding noise. The best of a node's cuts gains about 10 from that noise alone,
# and about 10,000 from the noise in ordinary data.
SURE_GAIN = 100
SURE_HESSIAN = 1000  # steps; a sum of rows of under a step each is then good to 3%
DOUBTFUL_SHARE = 0.5


class Steps(NamedTuple):
    """Each has one for gradients and one for hessians. Coarse steps of zero mean no such grid."""

    coarse: list[float]
    fine: list[float]


class Grids:
    """Rounds each tree's gradients into `rounded`, which remembers `n_outputs` earlier trees."""

    def __init__(self, team: Team, spread: Spread, n_outputs: int, are_residuals: bool) -> None:
        self.rounded = Rounded(team, spread.n_here, n_outputs, spread.numbers)
        self._spread, self._sample = spread, spread.sample(SAMPLE_ROWS)
        self._are_residuals = are_residuals

    def round(self, pairs: np.ndarray, output: int, is_exact: bool = False) -> Steps:
        spread, coarse = self._spread, [0.0, 0.0]
        self.rounded.take(pairs, output)
        if not is_exact and spread.n_rows > MAX_EXACT_ROWS:
            sample = spread.gather(pairs.take(self._sample, axis=0), self._sample)
            coarse = coarse_steps(sample, self._are_residuals)
        while True:
            outliers = spread.add(self.rounded.round_coarsely(coarse))
            fine = fine_steps(coarse, outliers, spread.n_rows)
            # Coarse sums must lie on the fine grid, which a vast outlier can make the wider one.
            widened = [step and max(step, least) for step, least in zip(coarse, fine, strict=True)]
            if widened == coarse:
                break
            coarse = widened
        self.rounded.set_fine_steps(fine)
        return Steps(coarse, fine)


def is_swayed_by_rounding(splits: np.ndarray, steps: Steps, n_rows: int) -> bool:
    """Whether the coarse grid, and not the data, may have chosen most of the splits.

    That happens where a few splits explain nearly all of the gradients, or where rows of very
    different weights have their own parts of the tree.
    """
    (gradient_step, hessian_step), hessian = steps.coarse, splits["mean_hessian"]
    if not gradient_step:
        return False
    noise = gradient_step * gradient_step / 6  # the variance that rounding adds to a gradient
    gains_little = splits["gain"] * hessian < SURE_GAIN * noise
    total_hessian = hessian * splits["share"] * n_rows
    is_light = (hessian < hessian_step) & (total_hessian < SURE_HESSIAN * hessian_step)
    return bool(np.count_nonzero(gains_little | is_light) > DOUBTFUL_SHARE * len(splits))
