from collections.abc import Sequence

import numpy as np

from ensembles.model.sieve import Mesh
from ensembles.model.trees import Trees

MAX_FEATURES: int

class Sieve:
    def __init__(self, meshes: Sequence[Mesh], values: np.ndarray) -> None: ...

def order_leaves(trees: Trees) -> tuple[np.ndarray, np.ndarray]: ...
