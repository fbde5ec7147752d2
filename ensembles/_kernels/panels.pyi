from ensembles._kernels.binning import Bins
from ensembles._kernels.layout import Layout
from ensembles._kernels.team import Team

class Panels:
    def __init__(self, team: Team, bins: Bins, layout: Layout) -> None: ...
