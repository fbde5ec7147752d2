from collections.abc import Sequence

import numpy as np

FEW_ROWS: int

class PlainMatrix:
    def __init__(self, levels: Sequence[Sequence[float] | None] | None) -> None: ...
    def encode(self, matrix: np.ndarray | list[np.ndarray]) -> list[np.ndarray]: ...
