from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ensembles._kernels.derive import Deriver

FEW_ROWS: int

class PlainMatrix:
    def __init__(
        self,
        levels: Sequence[Sequence[float] | None] | None,
        n_features: int = 0,
        convert: Callable[[Any], np.ndarray | None] | None = None,
        deriver: Deriver | None = None,
    ) -> None: ...
    def encode(self, matrix: np.ndarray | list[np.ndarray]) -> list[np.ndarray]: ...

def code_cells(
    columns: Sequence[Sequence[Any] | None],
    n_rows: int,
    rules: list[tuple[dict[Any, int] | None, frozenset[type]]],
) -> tuple[np.ndarray, list[int]]: ...
