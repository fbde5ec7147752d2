from collections.abc import Callable

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.team import Team
from ensembles.data import Schema
from ensembles.model.trees import Trees

class Shapley:
    expected: np.ndarray
    row_work: int
    def __init__(
        self, trees: Trees, schema: Schema, n_outputs: int, rule: Callable[[int], np.ndarray]
    ) -> None: ...
    def explain(self, team: Team, table: Columns) -> np.ndarray: ...
