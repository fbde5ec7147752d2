import numpy as np

from ensembles._kernels.columns import Columns

def distinct(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def rank_columns(
    table: Columns, rows: np.ndarray, is_categorical: np.ndarray, most_listed: int, features: range
) -> tuple[np.ndarray, ...]: ...
