import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.packed import PackedTrees
from ensembles._kernels.plain import PlainMatrix
from ensembles._kernels.team import Team

WALK_WORK: int

class Averager:
    def __init__(self, packed: PackedTrees, values: np.ndarray, plain: PlainMatrix) -> None: ...
    def predict_few(self, X: object) -> np.ndarray | None: ...
    def predict(self, team: Team, table: Columns, in_bag: np.ndarray | None) -> np.ndarray: ...

def find_labels(team: Team, packed: PackedTrees, table: Columns) -> np.ndarray: ...
