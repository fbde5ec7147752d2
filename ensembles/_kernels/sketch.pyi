import numpy as np

from ensembles._kernels.team import Team

class Sketch:
    def __init__(self, team: Team, n_rows: int) -> None: ...
    def project(self, gradients: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, float]: ...
