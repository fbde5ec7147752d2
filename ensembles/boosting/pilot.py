"""Quick boosters on a sample of the rows, from which a default fit learns what its table needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ensembles._kernels.columns import Columns
from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.team import Team
from ensembles.boosting.effects import cross_fitted
from ensembles.boosting.folds import random_folds
from ensembles.boosting.losses import Loss
from ensembles.boosting.members import Member, boost
from ensembles.boosting.rounds import Problem
from ensembles.boosting.rows import Rows
from ensembles.boosting.scores import Scores, best_constants
from ensembles.boosting.settings import Interactions, TreeSettings
from ensembles.boosting.spread import Spread
from ensembles.boosting.stopping import BestRound, negative_loss
from ensembles.data import Schema, Table
from ensembles.data.derived import Derived, DerivedSchema
from ensembles.model.additive import AdditiveModel

MAX_ROWS = 16_000
MIN_ROWS = 2_000  # however wide the table is
MAX_CELLS = 1 << 22
HELD_SHARE = 0.25
MAX_ROUNDS = 80
PATIENCE = 8
L2_ROWS = 5.0
WIDE_FEATURES = 100


@dataclass(frozen=True, eq=False)
class Flight:
    """A pilot's model, and the sample with the columns that it was fitted to."""

    model: AdditiveModel
    schema: DerivedSchema
    rows: Rows
    held: Rows
    held_loss: float

    def change_from(self, other: "Flight") -> float:
        """In the held-out loss, as a share."""
        return (self.held_loss - other.held_loss) / (abs(other.held_loss) or 1)


class Pilot:
    """Every worker of a cluster holds the whole sample, and so comes to the same findings."""

    def __init__(
        self, team: Team, schema: Schema, loss: Loss, rows: Rows, seed: int, deadline: float
    ) -> None:
        self.schema, self.loss = schema, loss
        self._team, self._seed, self._deadline, self._spread = team, seed, deadline, rows.spread
        size = min(max(MAX_CELLS // schema.n_features, MIN_ROWS), MAX_ROWS)
        self.rows = gathered(rows, size).normalised()
        self._units, start = loss.units(self.rows), best_constants(team, loss, self.rows)
        hessians = self._differentiate(Scores(team, loss, self.rows, start))[..., 1].ravel()
        # That of an average row before the first round, in the user's units.
        self.hessian = exact_sum(hessians) / len(hessians) * self._units.hessian
        self.hessian *= self.rows.typical_weight

    def fly(self, derived: Sequence[Derived]) -> Flight:
        """Boost until the held-out rows stop improving."""
        schema, rows = DerivedSchema.of(self.schema, derived), self.rows
        rows = replace(rows, table=schema.extend(rows.table)) if derived else rows
        stratify = self.loss.is_for_classes and rows.targets.ndim == 1
        fold = rows.split(next(random_folds(rows, HELD_SHARE, 1, stratify, self._seed)))
        train, held = next(cross_fitted(schema, self.loss, rows, [fold], self._seed))
        stopping = BestRound(lambda *_: 0.0, negative_loss, PATIENCE, 0.0)
        problem = Problem(schema, self.loss, train, held, None)
        model = self._boost(Member(problem, self._settings(schema), stopping), MAX_ROUNDS)
        rows, held_loss = replace(rows, table=train.table), -max(stopping.watched)
        return Flight(model, schema, rows, replace(fold[1], table=train.table), held_loss)

    def gains(self, flight: Flight, formulas: list[Derived], n_rows: int) -> np.ndarray:
        """What each formula gains when all of them compete with the columns of `flight`."""
        rows, n_before = gathered(flight.rows, n_rows), flight.schema.n_features
        schema = DerivedSchema.of(flight.schema, formulas)
        rows = replace(rows, table=schema.extend(rows.table))
        problem = Problem(schema, self.loss, rows, None, None)
        # The columns that the first pilot had no use for would only cost time.
        hidden = np.setdiff1d(np.arange(n_before), flight.model.trees.feature)
        settings = replace(
            self._settings(schema),
            max_bins=31,
            feature_share=1.0,
            tree_feature_share=0.4,
            n_random_cuts=0,
            hidden=tuple(hidden.tolist()),
        )
        n_rounds = min(max(flight.model.n_rounds, MAX_ROUNDS // 8), MAX_ROUNDS // 2)
        model = self._boost(Member(problem, settings, None), n_rounds)
        return model.trees.importances(schema.n_features)[n_before:]

    def gradients(self, flight: Flight) -> np.ndarray:
        """What the model has left to learn, shaped (n_scores, n_rows)."""
        return self._differentiate(Scores(self._team, self.loss, flight.rows, flight.model))[..., 0]

    def reliance(self, flight: Flight, features: list[int]) -> Iterator[np.ndarray]:
        """How far each held-out row's loss rises when a feature's value is another row's."""
        rows, model = gathered(flight.held, MAX_ROWS), flight.model
        table, everyone = Columns(rows.table.columns), np.arange(len(rows))
        columns = [np.zeros(len(rows), np.int8)] * table.n_features
        for feature in np.unique(model.trees.feature).tolist():
            columns[feature] = table.take(feature, everyone)

        def evaluate(columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            changed = replace(rows, table=Table(len(rows), columns))
            scores = Scores(self._team, self.loss, changed, model)
            return scores.values, self._differentiate(scores)[..., 0]

        values, gradients = evaluate(columns)
        for feature in features:
            moved = np.roll(columns[feature], len(rows) // 2 + 1)
            other_values, others = evaluate([*columns[:feature], moved, *columns[feature + 1 :]])
            # By the trapezoid rule, which also serves a loss that has only its derivatives.
            yield ((gradients + others) * (other_values - values)).cumsum(axis=0)[-1]

    def _differentiate(self, scores: Scores) -> np.ndarray:
        """Shaped (n_scores, n_rows, 2), in units that suit the targets."""
        pairs = np.empty((*scores.values.shape, 2), np.float32)
        scores.differentiate(pairs, self._units)
        return pairs.astype(float)

    def _settings(self, schema: Schema) -> TreeSettings:
        by_split, by_tree = feature_shares(0.5, schema.n_features)
        is_vector = self.loss.is_for_classes and self.loss.n_scores > 1
        return TreeSettings(
            learning_rate=0.25,
            max_leaves=32,
            max_depth=None,
            min_rows=5,
            l2=L2_ROWS * self.hessian,
            feature_share=by_split,
            tree_feature_share=by_tree,
            max_bins=127,
            monotone=np.zeros(schema.n_features, np.int8),
            interactions=Interactions(),
            seed=self._seed,
            max_step=4.0 if is_vector else None,
            has_vector_leaves=self.loss.n_scores > 1,
            n_random_cuts=4,
        )

    def _boost(self, member: Member, n_rounds: int) -> AdditiveModel:
        def step(booster: Any, _: Any) -> bool:
            return bool(booster.add_round()) or self._spread.is_past(self._deadline)

        return boost(self._team, member, None, n_rounds, math.inf, step).model


def feature_shares(share: float, n_features: int) -> tuple[float, float]:
    """Those of a split and of a tree. Only the second saves time, which a wide table needs."""
    by_tree = min(round(math.sqrt(WIDE_FEATURES / n_features), 3), 1.0)
    return min(share / by_tree, 1.0), by_tree


def gathered(rows: Rows, size: int) -> Rows:
    """An even sample of all workers' rows, in a table of its own."""
    places = rows.sample(size)
    numbers, columns = rows.numbers_at(places), rows.table.columns

    def whole(values: np.ndarray | None) -> Any:
        return None if values is None else rows.spread.gather(values[places], places)

    if isinstance(columns, csr_array):
        columns = columns[:, numbers]
    else:
        columns = [rows.spread.gather(column[numbers], places) for column in columns]
    targets, weights, typical = whole(rows.targets), whole(rows.weights), rows.typical_weight
    table, spread = Table(len(targets), columns), Spread.whole(len(targets))
    offsets, groups = whole(rows.offsets), whole(rows.groups)
    return Rows(table, None, targets, weights, typical, spread, offsets, groups)
