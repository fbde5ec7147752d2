import numpy as np

from ensembles.boosting.settings import Growth

def route_missing(
    splits: np.ndarray, routes: np.ndarray, leaf_weights: np.ndarray, n_bins: np.ndarray
) -> None: ...
def leaf_values(
    splits: np.ndarray, leaf_sums: np.ndarray, counts: np.ndarray, settings: Growth
) -> np.ndarray: ...
