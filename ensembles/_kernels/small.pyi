from ensembles._kernels.binning import Bins
from ensembles._kernels.layout import Layout
from ensembles._kernels.partition import Partition
from ensembles._kernels.rounding import Rounded
from ensembles._kernels.source import HistogramSource

MAX_EXACT_ROWS: int

class SmallShard(HistogramSource):
    def __init__(
        self, bins: Bins, layout: Layout, partition: Partition, rounded: Rounded
    ) -> None: ...
