import numpy as np

class Layout:
    n_slots: int
    n_narrow_slots: int
    def __init__(self, n_bins_used: np.ndarray) -> None: ...
