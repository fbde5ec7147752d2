import numpy as np

class FeatureChoice:
    def __init__(
        self,
        n_features: int,
        groups: np.ndarray | None,
        max_interacting: int,
        share: float,
        tree_share: float = 1,
    ) -> None: ...
