from collections.abc import Sequence

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles.data.derived import Derived

class Deriver:
    def __init__(self, derived: Sequence[Derived], n_levels: np.ndarray) -> None: ...
    def compute(self, table: Columns) -> np.ndarray: ...
