from ensembles.data.ranks import RankedTable

class Ranks:
    n_rows: int
    n_features: int
    def __init__(self, table: RankedTable) -> None: ...
