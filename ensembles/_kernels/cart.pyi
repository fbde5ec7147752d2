import numpy as np

from ensembles._kernels.ranks import Ranks
from ensembles._kernels.team import Team
from ensembles.bagging.cart import CartSettings

class CartKernel:
    def __init__(self, ranks: Ranks, settings: CartSettings, cancelled: np.ndarray) -> None: ...
    def enlist(self, team: Team, settings: CartSettings) -> None: ...
    def grow(
        self,
        targets: np.ndarray,
        weights: np.ndarray | None,
        features: np.ndarray | None,
        seed: int,
    ) -> dict[str, np.ndarray]: ...
    def rows_by_leaf(self) -> memoryview: ...
    def find_leaves(self, out: np.ndarray) -> None: ...
