import numpy as np

def draw_rows(
    seed: int, n_draws: int, n_rows: int, cumulative: np.ndarray | None
) -> np.ndarray: ...
def count_draws(
    seed: int, n_draws: int, n_rows: int, cumulative: np.ndarray | None
) -> np.ndarray: ...
