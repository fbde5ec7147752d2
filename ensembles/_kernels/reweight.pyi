from enum import IntEnum

import numpy as np

class RowLoss(IntEnum):
    MISTAKE = 0
    LINEAR = 1
    SQUARE = 2
    EXPONENTIAL = 3

class RowWeights:
    weights: np.ndarray
    def __init__(self, targets: np.ndarray, weights: np.ndarray, kind: RowLoss) -> None: ...
    def error(self, values: np.ndarray, leaves: np.ndarray) -> float: ...
    def update(self, member_weight: float) -> None: ...
