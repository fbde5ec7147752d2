from ensembles.model.planes import Planes
from ensembles.model.trees import Trees

class Replayer:
    def __init__(self, trees: Trees, planes: Planes) -> None: ...
