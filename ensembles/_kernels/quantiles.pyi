import numpy as np

from ensembles._kernels.partition import Partition

def quantile_of(
    values: np.ndarray, weights: np.ndarray | None, weight_step: float, quantile: float
) -> float: ...
def weighted_medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray: ...

class LeafQuantiles:
    def __init__(
        self,
        partition: Partition,
        targets: np.ndarray,
        weights: np.ndarray | None,
        weight_step: float,
        quantile: float,
    ) -> None: ...
    def compute(self, scores: np.ndarray, counts: np.ndarray) -> np.ndarray: ...
