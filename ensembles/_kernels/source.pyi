import numpy as np

from ensembles._kernels.layout import Layout

class HistogramSource:
    def root_histogram(self, layout: Layout, n_rows: int) -> list[np.ndarray]: ...
