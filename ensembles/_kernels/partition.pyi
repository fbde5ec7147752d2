import numpy as np

from ensembles._kernels.binning import Bins
from ensembles._kernels.team import Team

class Partition:
    def __init__(
        self, team: Team, bins: Bins, max_leaves: int, is_sampled: np.ndarray | None = None
    ) -> None: ...
    def follow(self, splits: np.ndarray, routes: np.ndarray) -> None: ...
