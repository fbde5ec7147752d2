from ensembles._kernels.panels import Panels
from ensembles._kernels.partition import Partition
from ensembles._kernels.rounding import Rounded
from ensembles._kernels.source import HistogramSource
from ensembles._kernels.team import Team

class Shard(HistogramSource):
    def __init__(
        self, team: Team, panels: Panels, partition: Partition, rounded: Rounded
    ) -> None: ...
