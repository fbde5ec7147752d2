import numpy as np

from ensembles._kernels.columns import Columns
from ensembles.model.trees import Trees

class Routes:
    def __init__(
        self, trees: Trees, start: int, stop: int, is_categorical: np.ndarray, table: Columns
    ) -> None: ...
    def leaves(self, number: int, rows: np.ndarray) -> np.ndarray: ...
    def detours(self, number: int, rows: np.ndarray, donors: np.ndarray) -> np.ndarray: ...
