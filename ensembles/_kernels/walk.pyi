import numpy as np

from ensembles.model.trees import Trees

class Walker:
    def __init__(self, trees: Trees, is_categorical: np.ndarray, n_levels: np.ndarray) -> None: ...
