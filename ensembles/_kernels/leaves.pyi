from collections.abc import Sequence

import numpy as np

from ensembles._kernels.partition import Partition

class Leaves:
    def __init__(
        self, partition: Partition, weights: np.ndarray | None = None, weight_step: float = 1
    ) -> None: ...
    def sums(
        self, gradients: np.ndarray, steps: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def of_rows(self) -> np.ndarray: ...
    def add_values(self, values: np.ndarray, scores: np.ndarray) -> None: ...
