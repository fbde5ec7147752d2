"""The local scale of any regressor's errors: a very small booster that is fitted to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.outputs import Output
from ensembles.data import Schema, Table
from ensembles.model.additive import AdditiveModel

MAX_COLUMNS = 32
MAX_LEVELS = 255  # a few thousand rows say nothing of the noise in more
MIN_ROWS = 60  # with fewer, the scale is the same everywhere
_BLOCK_ROWS = 1 << 18
_FLOOR = 0.01  # of the mean error
_CLIPPED_SHARE = 0.02  # of the errors, so that a wild one does not widen its neighbours


@dataclass(frozen=True, eq=False)
class Errors:
    """Some rows as a noise model sees them, and their absolute errors."""

    matrix: np.ndarray
    sizes: np.ndarray

    def at(self, rows: np.ndarray) -> "Errors":
        return Errors(self.matrix[rows], self.sizes[rows])

    @classmethod
    def join(cls, parts: "list[Errors]") -> "Errors":
        matrices, sizes = zip(*((part.matrix, part.sizes) for part in parts), strict=True)
        return cls(np.concatenate(matrices), np.concatenate(sizes))


@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns that a noise model reads, before the prediction."""

    positions: np.ndarray
    is_categorical: np.ndarray
    schema: Schema | None = None  # if the regressor has none of its own

    @classmethod
    def choose(
        cls, schema: Schema, merits: np.ndarray, without: int | None = None, is_own: bool = False
    ) -> "Inputs":
        order = np.argsort(-merits, kind="stable")
        is_usable = (schema.n_levels[order] <= MAX_LEVELS) & (order != without)
        positions = np.sort(order[is_usable][:MAX_COLUMNS])
        return cls(positions, schema.is_categorical[positions], schema if is_own else None)

    @classmethod
    def none(cls) -> "Inputs":
        return cls(np.empty(0, np.int64), np.empty(0, bool))

    def matrix(self, table: Table, rows: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        columns, matrix = Columns(table.columns), np.empty((len(self.positions) + 1, len(rows)))
        for place, position in enumerate(self.positions.tolist()):
            matrix[place] = columns.take(position, rows.astype(np.int64, copy=False))
            if self.is_categorical[place]:
                matrix[place, matrix[place] < 0] = np.nan
        matrix[-1] = predictions
        return matrix.T


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """With no booster, the scale is one everywhere."""

    inputs: Inputs
    booster: AdditiveModel | None

    @classmethod
    def learn(cls, inputs: Inputs, errors: Errors) -> "NoiseModel":
        # Imported here, since the estimators import this module.
        from ensembles import HistGradientBoostingRegressor

        sizes = errors.sizes
        if len(sizes) < MIN_ROWS or not sizes.any():
            return cls(inputs, None)
        sizes = np.minimum(sizes, np.quantile(sizes[sizes > 0], 1 - _CLIPPED_SHARE))
        booster = HistGradientBoostingRegressor(
            "poisson",  # its log link keeps the scale positive
            learning_rate=0.25,
            max_iter=min(20, 4 + len(sizes) // 100),
            max_leaf_nodes=min(8, 3 + len(sizes) // 400),
            min_samples_leaf=max(25, len(sizes) // 60),
            max_bins=63,
            categorical_features=np.append(inputs.is_categorical, False),
            early_stopping=False,
            random_state=0,
            n_jobs=1,
        )
        return cls(inputs, booster.fit(errors.matrix, sizes + _FLOOR * sizes.mean())._model)

    def of(self, matrix: np.ndarray, n_jobs: int | None) -> np.ndarray:
        if self.booster is None or not len(matrix):
            return np.ones(len(matrix))
        table = self.booster.schema.encode(matrix, "the noise model")
        return self.booster.predict(table, Output.EXPONENTIAL, n_jobs)

    def scores(self, errors: Errors) -> np.ndarray:
        return errors.sizes / self.of(errors.matrix, 1)

    def of_table(self, table: Table, predictions: np.ndarray, n_jobs: int | None) -> np.ndarray:
        blocks = np.array_split(np.arange(table.n_rows), -(-table.n_rows // _BLOCK_ROWS))
        matrices = (self.inputs.matrix(table, rows, predictions[rows]) for rows in blocks)
        return np.concatenate([self.of(matrix, n_jobs) for matrix in matrices])

    def of_own_input(self, X: Any, predictions: np.ndarray, owner: str) -> np.ndarray:
        """For a regressor that has no schema."""
        schema, table = self.inputs.schema, Table(len(predictions), [predictions])
        return self.of_table(schema.encode(X, owner) if schema else table, predictions, 1)
