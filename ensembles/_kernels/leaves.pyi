import numpy as np

from ensembles._kernels.partition import Partition
from ensembles._kernels.rounding import Rounded

class Leaves:
    def __init__(
        self, partition: Partition, weights: np.ndarray | None = None, weight_step: float = 1
    ) -> None: ...
    def sums(self, rounded: Rounded) -> np.ndarray: ...
    def add_values(self, values: np.ndarray, scores: np.ndarray) -> None: ...
