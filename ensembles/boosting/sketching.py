"""Trees with vector leaves: the mixture of outputs on which each round's splits are searched."""

import math

import numpy as np

from ensembles._kernels.sketch import Sketch
from ensembles._kernels.team import Team
from ensembles.boosting.spread import Spread


class Sketching:
    """`ignores_shifts` says that adding the same to all scores changes nothing, as in softmax."""

    def __init__(self, team: Team, spread: Spread, seed: int, ignores_shifts: bool) -> None:
        self._kernel, self._spread = Sketch(team, spread.n_here), spread
        self._seed, self._ignores_shifts = seed, ignores_shifts

    def project(self, number: int, gradients: np.ndarray) -> tuple[np.ndarray, list[float]]:
        """One pair for each row, and steps on which sums of each output's own pairs are exact."""
        pairs, largest = self._kernel.project(gradients, self._direction(number, len(gradients)))
        bound = self._spread.combine(largest, max) * self._spread.n_rows
        return pairs, [math.ldexp(1, math.frexp(bound)[1] - 50)] * 2

    def _direction(self, number: int, n_outputs: int) -> np.ndarray:
        """A random vector of length one."""
        draws = np.random.PCG64([self._seed, number]).random_raw(n_outputs)
        direction = (draws >> 11) * 2.0**-52 - 1
        if self._ignores_shifts:
            direction -= math.fsum(direction) / n_outputs
        return (direction / math.sqrt(math.fsum(direction * direction))).astype(np.float32)
