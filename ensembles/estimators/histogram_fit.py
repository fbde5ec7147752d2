"""The fit that all histogram boosters share: read the rows, plan the members, and boost each."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin
from sklearn.metrics import get_scorer_names
from sklearn.utils import Tags, check_random_state

from ensembles._kernels.gradients import LossKind
from ensembles.boosting.binning import Binning
from ensembles.boosting.effects import Fold, cross_fitted
from ensembles.boosting.folds import random_folds
from ensembles.boosting.leafwise import HistogramGrower
from ensembles.boosting.losses import Loss
from ensembles.boosting.members import Member, Outcome, Plan, average, boost, mean_curve
from ensembles.boosting.rounds import Booster, Problem
from ensembles.boosting.rows import Rows
from ensembles.boosting.settings import Interactions
from ensembles.boosting.stopping import Judge, Stopping, negative_loss
from ensembles.data import Schema, Table
from ensembles.data.derived import DerivedSchema, source_of
from ensembles.estimators import parameters as rule
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.constraints import interactions, monotone_signs
from ensembles.estimators.given import Given, encode
from ensembles.estimators.out_of_core import spooling
from ensembles.estimators.scoring import MAX_SCORED_TRAINING_ROWS, ScorerJudge
from ensembles.estimators.watching import Watcher, warn_of_divergence, watching
from ensembles.model.additive import AdditiveModel
from ensembles.threads import thread_team

MAX_ROWS = 2**32 - 1

RULES = {
    **rule.COMMON_RULES,
    "learning_rate": rule.number(0, ends="()"),
    "max_leaf_nodes": rule.integer(2) | rule.NONE,
    "max_depth": rule.integer(1) | rule.NONE,
    "min_samples_leaf": rule.integer(1),
    "l2_regularization": rule.number(0),
    "max_features": rule.number(0, 1, "(]", allow_int=False),
    "monotonic_cst": rule.ARRAY_LIKE | rule.MAPPING | rule.NONE,
    "interaction_cst": (
        rule.instance_of("a list of groups", list, tuple)
        | rule.one_of("pairwise", "no_interactions")
        | rule.NONE
    ),
    "warm_start": rule.BOOLEAN,
    "early_stopping": rule.one_of("auto") | rule.BOOLEAN,
    "scoring": (
        rule.one_of("loss")
        | rule.Rule("a scorer's name", lambda s: isinstance(s, str) and s in get_scorer_names())
        | rule.CALLABLE
        | rule.NONE
    ),
    "validation_fraction": rule.number(0, 1, "()") | rule.integer(1) | rule.NONE,
    "n_iter_no_change": rule.integer(1),
    "tol": rule.number(0),
    "verbose": rule.VERBOSE,
}


@dataclass(frozen=True, eq=False)
class Part:
    """Encoded rows, with what a scorer needs of the arguments that they came from."""

    rows: Rows
    X: Any
    weights: np.ndarray | None  # of all the table's rows, in the user's units

    def extended(self, schema: DerivedSchema) -> "Part":
        return replace(self, rows=replace(self.rows, table=schema.extend(self.rows.table)))


class HistogramBooster(CallbackSupportMixin, Boosted, ABC):
    _rules: ClassVar[dict[str, rule.Rule]]
    _rounds_parameter: ClassVar[str]
    _loss: Loss
    _seed: int
    _watched: tuple[str | None, Loss, bool]
    n_iter_: int
    train_score_: np.ndarray
    validation_score_: np.ndarray

    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    warm_start: bool
    scoring: Any
    verbose: int
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _get_metadata_request(self) -> Any:
        requests = super()._get_metadata_request()
        if hasattr(requests.fit, "add_auto_request"):  # from scikit-learn 1.10
            names = [name for name in requests.fit.requests if name.endswith("_val")]
            requests.fit.add_auto_request(*names)
        return requests

    @spooling
    def _fit(self, given: Given, given_val: Given, time_limit: float | None = None) -> Self:
        deadline = time.monotonic() + (time_limit or math.inf)
        given_val.check_pairing()
        # `draft` gathers the fitted attributes, and stands in for `self` before scorers.
        draft, is_warm = copy(self), self.warm_start and "_model" in vars(self)
        schema, whole = draft._read(given, is_warm)
        held = None if given_val.X is None else draft._read_validation(schema, given_val)
        plan, folds = draft._plan(schema, whole.rows, given, held is not None)
        draft._adopt(schema, do_early_stopping_=plan.stops_early)
        if plan.derived:
            schema = DerivedSchema.of(schema, plan.derived)
            whole, held = whole.extended(schema), held and held.extended(schema)
            folds = cross_fitted(schema, draft._loss, whole.rows, folds, draft._seed)
        earlier: list[AdditiveModel | None] = [None] * len(plan.members)
        earlier = self._earlier_models(plan) if is_warm else earlier
        members = (
            draft._member(schema, plan, number, whole, fold, held, earlier[number])
            for number, fold in enumerate(folds)
        )
        total = plan.max_rounds * len(plan.members)
        done = sum(model.n_rounds for model in earlier if model)
        metadata = given.metadata | given_val.metadata
        with watching(self, total, done, given.X, given.y, **metadata) as watcher:
            outcomes = draft._boost(schema, plan, whole.rows, members, deadline, watcher)
            draft._adopt_outcomes(outcomes, earlier)
            may_be_seen = is_warm and held is None  # by the earlier fit
            unseen = [each.held for each in outcomes if each.held and not may_be_seen]
            draft._calibrate_held_out(whole.rows, unseen, is_given=held is not None)
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.update(vars(draft))
            self.__dict__.pop("fidelity_", None)  # a distilled model has become another
        if any(outcome.has_diverged for outcome in outcomes):
            warn_of_divergence(self)
        return self

    @abstractmethod
    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Set `_loss` and what else follows from `y`; return the targets and the final weights."""

    @abstractmethod
    def _validation_targets(self, y_val: Any, n_rows: int) -> np.ndarray: ...

    @abstractmethod
    def _plan(
        self, schema: Schema, rows: Rows, given: Given, has_validation: bool
    ) -> tuple[Plan, Iterable[Fold]]:
        """Resolve the parameters, and choose each member's rows."""

    @abstractmethod
    def _stopping(self, plan: Plan, judges: tuple[Judge, Judge], has_rows: bool) -> Stopping:
        """The rule for one member. `has_rows` is whether it has validation rows."""

    def _read(self, given: Given, is_warm: bool) -> tuple[Schema, Part]:
        if is_warm:
            schema = source_of(self._model.schema)
            table = encode(schema, given.X, type(self).__name__)
            schema.check_categorical_features(self.categorical_features)
        else:
            schema, table = given.learn_schema(self.categorical_features)
            self._seed = int(check_random_state(self.random_state).randint(2**32 - 1, dtype="u8"))
            self.__dict__.pop("_watched", None)
        if table.n_rows > MAX_ROWS:
            raise ValueError(f"X has {table.n_rows} rows, but at most {MAX_ROWS} are supported.")
        weights = given.weights(table.n_rows)
        targets, weights = self._learn_targets(given.y, table.n_rows, weights, is_warm)
        self._learn_columns(schema, is_warm)
        rows = self._rows(table, targets, weights, given)
        self._loss = self._loss.suited_to(rows)
        return schema, Part(rows, given.X, weights)

    def _learn_columns(self, schema: Schema, is_warm: bool) -> None:
        """Find the columns that have a role of their own."""

    def _read_validation(self, schema: Schema, given: Given) -> Part:
        table = encode(schema, given.X, type(self).__name__)
        weights = given.weights(table.n_rows)
        targets = self._validation_targets(given.y, table.n_rows)
        weights = self._validation_weights(given.y, targets, weights)
        return Part(self._rows(table, targets, weights, given), given.X, weights)

    def _validation_weights(
        self, y_val: Any, targets: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray | None:
        return weights

    def _rows(
        self, table: Table, targets: np.ndarray, weights: np.ndarray | None, given: Given
    ) -> Rows:
        rows = Rows.of(table, targets, weights, spread=given.spread)
        self._loss.check_targets(rows, "y" + given.suffix)
        return rows

    def _encode(self, X: Any) -> Table:
        return encode(self._fitted_model().schema, X, type(self).__name__)

    def _constraints(self, schema: Schema) -> tuple[np.ndarray, Interactions]:
        if self.monotonic_cst is not None and self._loss.kind == LossKind.SOFTMAX:
            raise ValueError(
                "monotonic constraints are not supported for multiclass classification. "
                "Set monotonic_cst=None."
            )
        return (
            monotone_signs(self.monotonic_cst, schema, type(self).__name__),
            interactions(self.interaction_cst, schema.n_features),
        )

    def _random_folds(self, plan: Plan, rows: Rows) -> Iterable[Fold]:
        if plan.held_out is None:
            return [(rows, None)] * len(plan.members)
        stratify = hasattr(self, "classes_") and rows.targets.ndim == 1
        n_leaders = len(plan.members) - plan.n_followers
        masks = random_folds(rows, plan.held_out, n_leaders, stratify, self._seed)
        return chain(map(rows.split, masks), [(rows, None)] * plan.n_followers)

    def _earlier_models(self, plan: Plan) -> list[AdditiveModel | None]:
        """What each member of a warm start continues from."""
        if plan.max_rounds < self.n_iter_:
            raise ValueError(
                f"{self._rounds_parameter}={plan.max_rounds} must be larger than or equal to "
                f"n_iter_={self.n_iter_} when warm_start==True"
            )
        return [self._model]

    def _member(
        self,
        schema: Schema,
        plan: Plan,
        number: int,
        whole: Part,
        fold: Fold,
        held: Part | None,
        earlier: AdditiveModel | None,
    ) -> Member:
        train, left_out = fold
        if held is None and left_out is not None and plan.stops_early:
            held = replace(whole, rows=left_out)
        stopping = None
        if (plan.stops_early or held is not None) and plan.leader_of(number) is None:
            judges = (
                self._judge(replace(whole, rows=train), MAX_SCORED_TRAINING_ROWS),
                self._judge(held, MAX_ROWS),
            )
            stopping = self._stopping(plan, judges, held is not None)
        validation = None if held is None else held.rows.normalised()
        problem = Problem(schema, self._loss, train.normalised(), validation, earlier)
        return Member(problem, plan.members[number], stopping)

    def _judge(self, part: Part | None, max_rows: int) -> Judge:
        # scikit-learn's scorer of the same loss is slower, and refuses rows that lack a class.
        is_same = self.scoring == f"neg_{self._loss.name}" and self._loss.kind == LossKind.SOFTMAX
        if self.scoring == "loss" or is_same or part is None:
            return negative_loss
        return ScorerJudge(self, self.scoring, part.X, part.weights, part.rows, max_rows)

    def _boost(
        self,
        schema: Schema,
        plan: Plan,
        rows: Rows,
        members: Iterable[Member],
        deadline: float,
        watcher: Watcher,
    ) -> list[Outcome]:
        outcomes: list[Outcome] = []

        def so_far(booster: Booster[HistogramGrower]) -> dict[str, Any]:
            return vars(self) | self._describe([*(o.model for o in outcomes), booster.model()])

        def step(booster: Booster[HistogramGrower], stopping: Stopping | None) -> bool:
            watcher.begin()
            has_stalled = booster.add_round()
            score = stopping.watched[-1] if stopping else None
            return watcher.end(partial(so_far, booster), score) or has_stalled

        # Rough CPU cycles: each tree visits every cell a few times, and every bin for each leaf.
        work_per_tree = schema.n_features * (4 * len(rows) + 10_000)
        n_members, binning = len(plan.members), None
        work = n_members * plan.max_rounds * self._loss.n_scores * work_per_tree
        with thread_team(self.n_jobs, work) as team:
            if n_members > 1:
                limits = plan.members[0].max_bins, min(each.min_rows for each in plan.members)
                binning = Binning.fit(team, rows.normalised(), schema, *limits)
            for member in members:
                now = time.monotonic()
                own_deadline = now + (deadline - now) / (n_members - len(outcomes))
                leader = plan.leader_of(len(outcomes))
                n_rounds = plan.max_rounds if leader is None else outcomes[leader].model.n_rounds
                outcomes.append(boost(team, member, binning, n_rounds, own_deadline, step))
                watcher.expect(plan.max_rounds * (n_members - len(outcomes)))
                if watcher.is_stopped and not member.problem.earlier:
                    break
        return outcomes

    def _describe(self, models: list[AdditiveModel]) -> dict[str, Any]:
        """The fitted attributes that follow from the members' models."""
        model = average(models)
        return {
            "_model": model,
            "n_iter_": max(each.n_rounds for each in models),
            "n_trees_per_iteration_": len(model.trees) // model.n_rounds,
        }

    def _adopt_outcomes(self, outcomes: list[Outcome], earlier: list[AdditiveModel | None]) -> None:
        self.__dict__.update(self._describe([outcome.model for outcome in outcomes]))
        self.train_score_ = mean_curve([outcome.train_curve for outcome in outcomes])
        self.validation_score_ = mean_curve([outcome.validation_curve for outcome in outcomes])

    def _calibrate_held_out(
        self, rows: Rows, held: list[tuple[Rows, np.ndarray]], is_given: bool
    ) -> None:
        """Learn from each member's validation rows and its raw scores for them.

        `is_given` is whether those are the rows of `X_val`, and not some of `rows`.
        """

    def _continues_record(self, has_rows: bool) -> bool:
        """Note what the curves measure, and say whether a warm start's earlier ones did too."""
        before = getattr(self, "_watched", None)
        measure = "a callable" if callable(self.scoring) else self.scoring
        self._watched = (measure, self._loss, not has_rows)
        return before == self._watched
