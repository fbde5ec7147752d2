"""The arguments of a histogram booster's `fit`."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ensembles.boosting.spread import Spread
from ensembles.data import Schema, Table, row_weights
from ensembles.data.derived import DerivedSchema


@dataclass(frozen=True, eq=False)
class StandIn:
    """Takes the place of an `X` that is never whole in memory, before scorers and splitters."""

    shape: tuple[int, int]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "With Batches or on Dask, X cannot be read by a scorer, splitter or callback. It may "
            "only be passed to the estimator's predict methods."
        )

    __getitem__ = __array__


@dataclass(frozen=True, eq=False)
class Encoded(StandIn):
    """Batches, or a worker's partitions, as one table. It comes with a checked `y` and weights."""

    schema: Schema
    table: Table
    spread: Spread


@dataclass(frozen=True, eq=False)
class Given:
    """Those for the training rows or the validation rows, as they came."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any = None
    suffix: str = ""  # of their names

    @property
    def metadata(self) -> dict[str, Any]:
        names = ["X", "y"] * bool(self.suffix) + ["sample_weight", "groups"]
        return {name + self.suffix: getattr(self, name) for name in names}

    @property
    def spread(self) -> Spread | None:
        return self.X.spread if isinstance(self.X, Encoded) else None

    def check_pairing(self) -> None:
        """For validation rows, which need not be given."""
        if self.X is not None and self.y is None:
            raise ValueError("X_val is provided, but y_val was not provided.")
        for name, value in self.metadata.items():
            if self.X is None and value is not None:
                raise ValueError(f"{name} is provided, but X_val was not provided.")

    def learn_schema(self, categorical_features: Any) -> tuple[Schema, Table]:
        if isinstance(self.X, Encoded):
            return self.X.schema, self.X.table
        return Schema.fit(self.X, categorical_features)

    def weights(self, n_rows: int) -> np.ndarray | None:
        if isinstance(self.X, Encoded):
            return self.sample_weight
        return row_weights(self.sample_weight, n_rows, "sample_weight" + self.suffix)


def encode(schema: Schema, X: Any, owner: str) -> Table:
    if not isinstance(X, Encoded):
        return schema.encode(X, owner)
    return schema.extend(X.table) if isinstance(schema, DerivedSchema) else X.table
