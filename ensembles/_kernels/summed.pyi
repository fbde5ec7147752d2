from ensembles._kernels.layout import Layout
from ensembles._kernels.source import HistogramSource
from ensembles._kernels.team import Team
from ensembles.boosting.spread import Spread

class Summed(HistogramSource):
    def __init__(
        self, team: Team, own: HistogramSource, layout: Layout, spread: Spread
    ) -> None: ...
