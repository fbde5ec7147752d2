from collections.abc import Sequence

import numpy as np

class Columns:
    n_rows: int
    n_features: int
    def __init__(self, arrays: np.ndarray | Sequence[np.ndarray]) -> None: ...
    def take(self, feature: int, rows: np.ndarray) -> np.ndarray: ...
