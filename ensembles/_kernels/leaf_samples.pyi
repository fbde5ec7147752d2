import numpy as np

def sample_leaves(
    rows: np.ndarray,
    counts: np.ndarray,
    sampled: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    size: int,
    offset: float,
) -> tuple[np.ndarray, np.ndarray]: ...
def pooled_quantiles(
    leaves: np.ndarray,
    leaf_values: np.ndarray,
    starts: np.ndarray | None,
    values: np.ndarray,
    shares: np.ndarray,
    most: int,
    quantiles: np.ndarray,
) -> np.ndarray: ...
