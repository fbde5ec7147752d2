import numpy as np

from ensembles.boosting.settings import Growth

def finish_tree(
    splits: np.ndarray, routes: np.ndarray, leaf_sums: np.ndarray, l2: float, settings: Growth
) -> np.ndarray: ...
