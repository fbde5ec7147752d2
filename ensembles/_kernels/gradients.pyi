from collections.abc import Callable
from enum import IntEnum

import numpy as np

from ensembles._kernels.team import Team

class LossKind(IntEnum):
    SQUARED = 0
    PINBALL = 1
    POISSON = 2
    GAMMA = 3
    LOGISTIC = 4
    SOFTMAX = 5
    HUBER = 6
    EXPONENTIAL = 7
    TWEEDIE = 8
    LAMBDARANK = 9
    CALLABLE = 10

def portable_log(x: float) -> float: ...
def portable_exp(x: float) -> float: ...

class Objective:
    add_parts: Callable[[list[float]], list[float]] | None
    huber_delta: float
    rests_at_ties: bool
    def __init__(
        self,
        team: Team,
        kind: LossKind,
        shapes: float | tuple[float, ...],
        targets: np.ndarray,
        weights: np.ndarray | None,
        scores: np.ndarray,
    ) -> None: ...
    def gradients(self, out: np.ndarray, gradient_unit: float, hessian_unit: float) -> None: ...
    def residuals(self, out: np.ndarray) -> None: ...
    def total_loss(self, weights: np.ndarray | None = None) -> float: ...
