"""A batch or a partition, encoded by itself: its codes stand for the levels that it holds."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ensembles.data.cells import TEXT
from ensembles.data.column import Column
from ensembles.data.raw import Coded, Raw, typed
from ensembles.data.schema import Schema
from ensembles.data.table import Table
from ensembles.data.targets import Target, numeric_target, read_target, row_weights


@dataclass(frozen=True, eq=False)
class Piece:
    schema: Schema
    table: Table
    plain_text: frozenset[int]  # the features that are categorical only because they hold text
    target: Target
    weights: np.ndarray | None

    def checksum(self) -> int:
        columns, classes = self.table.columns, self.target.classes
        if isinstance(columns, csr_array):
            columns = [columns.indptr, columns.indices, columns.data]
        arrays = [columns] if isinstance(columns, np.ndarray) else list(columns)
        arrays += [self.target.values] + ([] if self.weights is None else [self.weights])
        checksum = hash((self.schema, None if classes is None else tuple(classes.tolist())))
        for array in arrays:
            checksum = zlib.crc32(array.ravel("K").data, checksum)
        return checksum


@dataclass(frozen=True)
class PieceReader:
    """Reads pieces for the estimator class `owner`. A `schema` fixes the columns and levels."""

    owner: str
    has_classes: bool
    categorical_features: Any
    schema: Schema | None = None

    def read(self, X: Any, y: Any, sample_weight: Any = None) -> Piece | None:
        """None if there are no rows, since nothing can be told from their types."""
        if all(has_no_rows(part) for part in (X, y, sample_weight) if part is not None):
            return None
        if self.schema is None:
            schema, table, plain_text = self._learn(X)
        else:
            schema, table, plain_text = self.schema, self.schema.encode(X, self.owner), frozenset()
        target, weights = read_target(y, table.n_rows, self.has_classes), None
        if sample_weight is not None:
            weights = numeric_target(sample_weight, table.n_rows, "sample_weight")
            if weights.any():  # only the whole table must have some weight
                row_weights(weights, table.n_rows)
        return Piece(schema, table, plain_text, target, weights)

    def _learn(self, X: Any) -> tuple[Schema, Table, frozenset[int]]:
        is_plain_text = []

        def fit_column(raw: Raw, declared: bool | None) -> tuple[Column, np.ndarray]:
            """Whether text was misread is judged later, on the levels of all pieces."""
            data = typed(raw)
            is_category = isinstance(data, Coded) and data.is_category
            is_plain_text.append(declared is None and TEXT in data.kinds and not is_category)
            return Column.fit(data, is_plain_text[-1] or declared)

        schema, table = Schema.fit(X, self.categorical_features, fit_column=fit_column)
        return schema, table, frozenset(np.flatnonzero(is_plain_text).tolist())


def has_no_rows(part: Any) -> bool:
    shape = getattr(part, "shape", None)
    return shape[0] == 0 if shape else hasattr(part, "__len__") and len(part) == 0


@contextmanager
def naming(piece: str) -> Iterator[None]:
    """Say which piece a complaint about the input is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if type(error) in (ValueError, TypeError):
            error.args = (f"In {piece}: {error}",)
        raise
