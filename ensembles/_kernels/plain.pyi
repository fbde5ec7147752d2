from collections.abc import Sequence

FEW_ROWS: int

class PlainMatrix:
    def __init__(self, levels: Sequence[Sequence[float] | None] | None) -> None: ...
