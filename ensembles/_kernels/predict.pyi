from collections.abc import Callable

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.outputs import Output
from ensembles._kernels.plain import PlainMatrix
from ensembles._kernels.replay import Replayer
from ensembles._kernels.sieve import Sieve
from ensembles._kernels.team import Team
from ensembles._kernels.walk import Walker

class Predictor:
    def __init__(
        self,
        walker: Walker,
        values: np.ndarray,
        baseline: np.ndarray,
        plain: PlainMatrix,
        make_sieve: Callable[[], Sieve | None],
    ) -> None: ...
    def predict_few(
        self, X: object, output: Output, offset: int = -1, max_offset: float = 0
    ) -> np.ndarray | None: ...
    def predict(
        self, team: Team, table: Columns, replayer: Replayer | None, output: Output
    ) -> np.ndarray: ...
    def apply(self, team: Team, table: Columns) -> np.ndarray: ...
