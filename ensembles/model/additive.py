"""A fitted model whose raw scores are a baseline plus the values of its trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.outputs import Output, from_scores
from ensembles._kernels.plain import FEW_ROWS
from ensembles._kernels.predict import Predictor
from ensembles._kernels.replay import Replayer
from ensembles._kernels.walk import Walker
from ensembles.data import Schema, Table
from ensembles.model.planes import plan_planes
from ensembles.model.sieve import make_sieve
from ensembles.model.trees import Trees
from ensembles.threads import thread_team

# Rough CPU cycles for one row and one tree, to decide how many threads a call is worth.
_REPLAY_WORK = 4
_WALK_WORK = 40


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Tree ``t`` adds to score ``t % n_scores``, or to all scores if its leaves are vectors.

    The packed forms are built on first use.
    """

    schema: Schema
    trees: Trees
    baseline: np.ndarray  # (n_scores,)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.schema, self.trees, self.baseline)

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // self.trees_per_round

    @property
    def trees_per_round(self) -> int:
        return len(self.baseline) // self.trees.value.shape[1]

    @cached_property
    def predictor(self) -> Predictor:
        parts = self.trees, self.schema.is_categorical, self.schema.n_levels
        plain = self.schema.plain
        return Predictor(
            Walker(*parts), self.trees.value, self.baseline, plain, partial(make_sieve, *parts)
        )

    @cached_property
    def _replayer(self) -> Replayer | None:
        planes = plan_planes(self.trees, self.schema.is_categorical, self.schema.n_levels)
        return Replayer(self.trees, planes) if planes else None

    def predict(self, table: Table, output: Output, n_jobs: int | None) -> np.ndarray:
        replayer = self._replayer if table.n_rows > FEW_ROWS else None
        work = table.n_rows * len(self.trees) * (_REPLAY_WORK if replayer else _WALK_WORK)
        with thread_team(n_jobs, work) as team:
            return self.predictor.predict(team, Columns(table.columns), replayer, output)

    def scores(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Raw scores, always shaped (n_rows, n_scores)."""
        return self.predict(table, Output.RAW, n_jobs).reshape(table.n_rows, -1)

    def staged(self, table: Table, output: Output, n_jobs: int | None) -> Iterator[np.ndarray]:
        """The prediction after each round."""
        n_scores, is_categorical = len(self.baseline), self.schema.is_categorical
        scores = np.tile(self.baseline, (table.n_rows, 1))
        for first in range(0, len(self.trees), self.trees_per_round):
            trees = self.trees.select(first, first + self.trees_per_round, is_categorical)
            scores += replace(self, trees=trees, baseline=np.zeros(n_scores)).scores(table, n_jobs)
            yield from_scores(scores, output)

    def apply(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Each row's leaf in each tree, shaped (n_rows, n_trees)."""
        with thread_team(n_jobs, table.n_rows * len(self.trees) * _WALK_WORK) as team:
            leaves = self.predictor.apply(team, Columns(table.columns))
        leaves -= self.trees.split_start[:-1] + np.arange(len(self.trees))
        return leaves
