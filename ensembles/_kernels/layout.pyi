import numpy as np

class Layout:
    n_slots: int
    n_narrow_slots: int
    n_dense_slots: int
    def __init__(
        self, all_n_bins: np.ndarray, has_missing: np.ndarray, zero_bins: np.ndarray
    ) -> None: ...
    def members_of(self, slot: int) -> list[tuple[int, int, int]]: ...
