import numpy as np

from ensembles._kernels.features import FeatureChoice
from ensembles._kernels.layout import Layout
from ensembles._kernels.source import HistogramSource
from ensembles._kernels.team import Team
from ensembles.boosting.settings import Growth

SPLIT_DTYPE: np.dtype

class LeafwiseGrower:
    def __init__(
        self,
        team: Team,
        source: HistogramSource,
        layout: Layout,
        choice: FeatureChoice,
        settings: Growth,
    ) -> None: ...
    def grow(
        self, seed: int, tree: int, n_rows: int, level_cost: float = 0
    ) -> tuple[np.ndarray, np.ndarray]: ...
