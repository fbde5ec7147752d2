from collections.abc import Sequence

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.team import Team

class Bins:
    n_rows: int
    n_features: int
    has_missing: np.ndarray
    zero_bins: np.ndarray
    def __init__(
        self,
        team: Team,
        table: Columns,
        rows: np.ndarray | None,
        rules: Sequence[np.ndarray],
        n_bins: np.ndarray,
        is_listed: np.ndarray | None = None,
    ) -> None: ...
    def column(self, feature: int) -> np.ndarray: ...
