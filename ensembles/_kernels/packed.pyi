import numpy as np

from ensembles.model.trees import Trees

class PackedTrees:
    def __init__(
        self,
        trees: Trees,
        labels: np.ndarray,
        is_categorical: np.ndarray,
        n_levels: np.ndarray,
        force_wide: bool = False,
    ) -> None: ...
