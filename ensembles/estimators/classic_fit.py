"""The fit and the members that the two classic gradient boosters share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state

from ensembles._kernels.outputs import Output, from_scores
from ensembles.boosting.exact import WORK_PER_CELL, ExactGrower, ExactSettings
from ensembles.boosting.losses import Loss
from ensembles.boosting.record import Record
from ensembles.boosting.rounds import Booster, Problem
from ensembles.boosting.rows import Rows
from ensembles.data import Schema, Table, row_weights
from ensembles.estimators import cart_fit
from ensembles.estimators import parameters as rule
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.decision_tree import DecisionTreeRegressor
from ensembles.estimators.explained import ExplainedInit
from ensembles.estimators.initial import constant_estimator, fit_initial, initial_scores
from ensembles.estimators.member_list import MemberCache, MemberSequence
from ensembles.estimators.watching import Watcher, warn_of_divergence, watching
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.threads import thread_team

_TREE_RULES = {name: each for name, each in cart_fit.TREE_RULES.items() if name != "monotonic_cst"}
RULES = {
    **_TREE_RULES,
    "learning_rate": rule.number(0),
    "n_estimators": rule.integer(1),
    "subsample": rule.number(0, 1, "(]"),
    "verbose": rule.VERBOSE,
    "warm_start": rule.BOOLEAN,
    "validation_fraction": rule.number(0, 1, "()"),
    "n_iter_no_change": rule.integer(1) | rule.NONE,
    "tol": rule.number(0),
}
_OUT_OF_BAG = ("oob_improvement_", "oob_scores_", "oob_score_")

Monitor = Callable[[int, Any, dict[str, Any]], Any]


class ClassicBooster(CallbackSupportMixin, ExplainedInit, MemberSequence, Boosted, ABC):
    _rules: ClassVar[dict[str, rule.Rule]]
    _loss: Loss
    _seed: int
    _has_init: bool  # whether `init_` is added to the model, or only describes its baseline
    _steps: np.ndarray  # the leaves' values before the learning rate
    _templates: list[DecisionTreeRegressor]  # for each tree, an unfitted one with its parameters
    _members: MemberCache
    init_: Any
    n_estimators_: int
    train_score_: np.ndarray

    learning_rate: float
    n_estimators: int
    subsample: float
    init: Any
    max_features: Any
    categorical_features: Any
    warm_start: bool
    validation_fraction: float
    n_iter_no_change: int | None
    tol: float
    verbose: int
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @with_callbacks
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Fit the model. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Rows of weight zero have no effect.
        monitor : callable, default=None
            Called after each round with its number, the estimator so far, and a dict of the
            training rows' `y`, `sample_weight` and `raw_predictions`. True ends the fit.

        Returns
        -------
        self
        """
        rule.check_parameters(self, self._rules)
        draft, earlier = copy(self), self._earlier_model()
        if earlier:
            schema, table = earlier.schema, self._encode(X)
        else:
            schema, table = Schema.fit(X, self.categorical_features)
            draft._seed, draft._has_init = _seed_from(self.random_state), self.init is not None
        weights = row_weights(sample_weight, table.n_rows)
        targets = draft._learn_targets(y, table.n_rows, is_warm=bool(earlier))
        train, validation, loss = Rows.of(table, targets, weights), None, draft._loss
        loss.check_targets(train, "y")
        if self.n_iter_no_change is not None:
            size = self.validation_fraction
            train, validation = train.hold_out(size, loss.is_for_classes, draft._seed)
            if loss.is_for_classes and np.setdiff1d(validation.targets, train.targets).size:
                raise ValueError(
                    "The training data after the early stopping split is missing some classes. "
                    f"Lower validation_fraction={size}."
                )
            validation = validation.normalised()

        if draft._has_init and not earlier:
            draft.init_ = fit_initial(self.init, X, train, weights is not None)
        offsets = initial_scores(draft.init_, loss, X, table.n_rows) if draft._has_init else None
        train = train.normalised()
        if not draft._has_init and not earlier:
            draft.init_ = constant_estimator(loss, train, loss.baseline(train), schema.n_features)
        draft._adopt(
            schema,
            n_trees_per_iteration_=loss.n_scores,
            max_features_=cart_fit.count_features(self.max_features, schema.n_features),
        )
        problem = Problem(schema, loss, train, validation, earlier, offsets, is_precise=True)
        total, done = int(self.n_estimators), earlier.n_rounds if earlier else 0
        with watching(self, total, done, X, y, sample_weight=sample_weight) as watcher:
            has_diverged = done < total and draft._boost(problem, monitor, watcher)
            for name in ("feature_names_in_", *_OUT_OF_BAG):
                self.__dict__.pop(name, None)
            self.__dict__.update(vars(draft))
        if has_diverged:
            warn_of_divergence(self)
        return self

    @property
    def estimators_(self) -> np.ndarray:
        """Views of the trees, shaped (n_rounds, n_trees_per_iteration_), before shrinkage."""
        model = self._fitted_model()
        members = np.fromiter(self._members.get(self._make_members), object)
        members.flags.writeable = False
        return members.reshape(model.n_rounds, -1)

    def apply(self, X: Any) -> np.ndarray:
        """Find the node of each member's `tree_` that is a row's leaf.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_rounds), with a last axis of trees a round for a classifier
        """
        leaves, model = super().apply(X), self._model
        nodes = np.concatenate([tree.leaf_nodes for tree in self._unshrunk().nodes])
        first_leaves = model.trees.split_start[:-1] + np.arange(len(model.trees))
        return nodes[leaves + first_leaves.reshape(leaves.shape[1:])].astype(np.intp)

    @abstractmethod
    def _learn_targets(self, y: Any, n_rows: int, is_warm: bool) -> np.ndarray:
        """Set `_loss` and what else follows from `y`; return the targets."""

    def _earlier_model(self) -> AdditiveModel | None:
        if not self.warm_start or "_model" not in vars(self):
            return None
        if self.n_estimators < self.n_estimators_:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"estimators_.shape[0]={self.n_estimators_} when warm_start==True"
            )
        return self._model

    def _boost(self, problem: Problem, monitor: Monitor | None, watcher: Watcher) -> bool:
        """Add the rounds, and say whether they diverged."""
        schema, rows, n_rounds = problem.schema, problem.train, int(self.n_estimators)
        tree = DecisionTreeRegressor(**{name: getattr(self, name) for name in _TREE_RULES})
        done = self._templates if problem.earlier else []
        self._templates = [*done, tree]
        settings = ExactSettings(
            cart_fit.cart_settings(tree, schema, len(rows), (1,)),
            float(self.learning_rate),
            float(self.subsample),
            self._seed,
        )
        record, steps = Record(self.subsample < 1, self.n_iter_no_change, self.tol), []
        if problem.earlier:
            zeros, steps = np.zeros(self.n_estimators_), [self._steps]
            record.train.extend(self.train_score_)
            record.out_of_bag.extend(getattr(self, "oob_scores_", zeros))
            record.improvements.extend(getattr(self, "oob_improvement_", zeros))
        else:
            for name in _OUT_OF_BAG:
                self.__dict__.pop(name, None)

        work = n_rounds * problem.loss.n_scores * len(rows) * schema.n_features * WORK_PER_CELL
        with thread_team(self.n_jobs, work) as team:
            booster = Booster(team, problem, partial(ExactGrower, team, schema, settings), None)
            should_stop, so_far = False, partial(self._adopt_rounds, booster, record, steps)
            while booster.n_rounds < n_rounds and not should_stop:
                watcher.begin()
                should_stop = record.add_round(booster)
                should_stop |= watcher.end(so_far, -record.train[-1])
                if monitor is not None:
                    so_far()
                    should_stop |= bool(monitor(booster.n_rounds - 1, self, _state(booster.grower)))
            watcher.expect(0)
            so_far()
            return booster.has_diverged()

    def _adopt_rounds(
        self, booster: Booster[ExactGrower], record: Record, earlier_steps: list[np.ndarray]
    ) -> dict[str, Any]:
        """Become the model so far, and return its attributes."""
        self._model, self._members = booster.model(), MemberCache()
        n_new = len(self._model.trees) - len(self._templates)
        self._templates = self._templates + self._templates[-1:] * n_new
        self._steps = np.concatenate([*earlier_steps, *booster.grower.steps])
        self.n_estimators_, self.train_score_ = booster.n_rounds, np.array(record.train)
        if record.is_subsampled or "oob_scores_" in vars(self):
            self.oob_improvement_ = np.array(record.improvements)
            self.oob_scores_, self.oob_score_ = np.array(record.out_of_bag), record.out_of_bag[-1]
        return self.__dict__

    def _unshrunk(self) -> AveragedModel:
        trees = replace(self._model.trees, value=self._steps[:, np.newaxis])
        return AveragedModel(self._model.schema, trees, (1,))

    def _make_members(self) -> Iterator[DecisionTreeRegressor]:
        for member, template in zip(self._unshrunk().members(), self._templates, strict=True):
            tree = copy(template)
            tree._adopt_model(member, None)
            yield tree

    def _encode(self, X: Any) -> Table:
        return self._fitted_model().schema.encode(X, type(self).__name__)

    def _predict(self, X: Any, output: Output) -> np.ndarray:
        self._fitted_model()
        if not self._has_init and self._loss.log_odds_per_score == 1:
            return super()._predict(X, output)
        return next(self._completed(X, [super()._predict(X, Output.RAW)], output))

    def _staged(self, X: Any, output: Output) -> Iterator[np.ndarray]:
        return self._completed(X, super()._staged(X, Output.RAW), output)

    def _completed(self, X: Any, stages: Any, output: Output) -> Iterator[np.ndarray]:
        """From each array of the model's raw scores, add `init_` and apply the link."""
        offsets = None
        factor = self._loss.log_odds_per_score if output == Output.PROBABILITY else 1.0
        for raw in stages:
            scores = raw.reshape(len(raw), -1)
            if self._has_init and offsets is None:
                offsets = initial_scores(self.init_, self._loss, X, len(raw))
            yield from_scores((scores if offsets is None else scores + offsets) * factor, output)


def _seed_from(random_state: Any) -> int:
    """An integer stays itself, so that early stopping holds out the rows that scikit-learn does."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32 - 1, dtype="u8"))


def _state(grower: ExactGrower) -> dict[str, Any]:
    rows = grower.train.rows
    return {
        "y": rows.targets.astype(float),
        "sample_weight": rows.all_weights * rows.typical_weight,
        "raw_predictions": grower.train.values.T.copy(),
    }
