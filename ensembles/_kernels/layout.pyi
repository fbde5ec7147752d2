import numpy as np

class Layout:
    n_slots: int
    n_narrow_slots: int
    def __init__(self, all_n_bins: np.ndarray, has_missing: np.ndarray) -> None: ...
    def members(self, slot: int) -> list[tuple[int, int, int]]: ...
