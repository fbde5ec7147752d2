"""Columns that a model computes from the user's, and the schema that appends them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from ensembles._kernels.columns import Columns
from ensembles._kernels.derive import Deriver
from ensembles._kernels.plain import PlainMatrix
from ensembles.data.column import Column
from ensembles.data.schema import Schema
from ensembles.data.table import Table

COUNT = -1  # the statistic that counts rows; any other is the number of a raw score
MAX_KEY = 2**53  # keys are built in float64


@dataclass(frozen=True)
class Formula:
    """Plain float64 arithmetic on numeric columns, so NaN in gives NaN out.

    A "sum" is ``w0 * x0 + w1 * x1 + ...``, from left to right. A "product" and a "ratio" have two
    sources and no weights.
    """

    operation: str
    sources: tuple[int, ...]
    weights: tuple[float, ...] = ()

    def label(self, names: Sequence[str]) -> str:
        parts = [names[source] for source in self.sources]
        if self.operation != "sum":
            return (" * " if self.operation == "product" else " / ").join(parts)
        terms = [
            ("- " if weight < 0 else "+ ") + f"{abs(weight):.4g} * " * (abs(weight) != 1) + part
            for weight, part in zip(self.weights, parts, strict=True)
        ]
        return " ".join(terms).removeprefix("+ ")


@dataclass(frozen=True, eq=False)
class Lookup:
    """A number for each combination of levels that the training rows had.

    A key has a digit for each source, the first one highest: its code plus one, in the base of
    its number of levels plus one.
    """

    sources: tuple[int, ...]
    statistic: int
    keys: np.ndarray  # int64, ascending
    values: np.ndarray  # float64
    default: float  # for any other key

    def label(self, names: Sequence[str]) -> str:
        kind = "count" if self.statistic == COUNT else f"effect{self.statistic or ''}"
        return f"{kind}({', '.join(names[source] for source in self.sources)})"


Derived = Formula | Lookup


@dataclass(frozen=True, eq=False, kw_only=True)
class DerivedSchema(Schema):
    """The columns of `source`, which are what the user passes, followed by `derived`."""

    source: Schema
    derived: tuple[Derived, ...]

    @staticmethod
    def of(source: Schema, derived: Sequence[Derived]) -> "DerivedSchema":
        columns = source.columns + (Column(),) * len(derived)
        names = source.names and (*source.names, *(each.label(source.names) for each in derived))
        return DerivedSchema(columns, names, source=source, derived=tuple(derived))

    @property
    def labels(self) -> tuple[str, ...]:
        """The derived columns' names. Unnamed sources are called x0, x1 and so on."""
        names = self.source.names or [f"x{place}" for place in range(self.source.n_features)]
        return tuple(each.label(names) for each in self.derived)

    def encode(self, X: Any, owner: str) -> Table:
        return self.extend(self.source.encode(X, owner))

    def extend(self, table: Table) -> Table:
        """Append the derived columns to a table that `source` encoded."""
        return with_columns(table, self._deriver.compute(Columns(table.columns)))

    @cached_property
    def plain(self) -> PlainMatrix:
        return self.source.make_plain(self._deriver)

    @cached_property
    def _deriver(self) -> Deriver:
        return Deriver(self.derived, self.source.n_levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return DerivedSchema.of, (self.source, self.derived)


def source_of(schema: Schema) -> Schema:
    """The schema of what the user passes."""
    return schema.source if isinstance(schema, DerivedSchema) else schema


def with_columns(table: Table, columns: np.ndarray) -> Table:
    """The table followed by `columns`, which are shaped (n_columns, n_rows)."""
    if isinstance(table.columns, csr_array):
        return Table(table.n_rows, vstack([table.columns, csr_array(columns)], format="csr"))
    return Table(table.n_rows, [*table.columns, *columns])
