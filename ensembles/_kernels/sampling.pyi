import numpy as np

from ensembles._kernels.team import Team

class RowSampler:
    marks: np.ndarray
    def __init__(self, team: Team, n_rows: int, numbers: np.ndarray | None = None) -> None: ...
    def draw(
        self,
        seed: int,
        number: int,
        floor: float,
        gradients: np.ndarray | None = None,
        slope: float = 0,
        threshold: float = 0,
        hessian_weight: float = 0,
    ) -> int: ...
    def scale(self, pairs: np.ndarray) -> np.ndarray: ...
