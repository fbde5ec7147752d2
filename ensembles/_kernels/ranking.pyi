import numpy as np

from ensembles._kernels.team import Team

class LambdaRank:
    def __init__(
        self,
        team: Team,
        labels: np.ndarray,
        groups: np.ndarray | None,
        weights: np.ndarray | None,
        scores: np.ndarray,
        cutoff: int,
    ) -> None: ...
    def gradients(self, out: np.ndarray, gradient_unit: float, hessian_unit: float, /) -> None: ...
    def mean_ndcg(self) -> float: ...
    def total_loss(self, weights: None = None, /) -> float: ...
