"""The fit that the two histogram boosters share."""

from abc import ABC, abstractmethod
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.utils import check_random_state

from ensembles.boosting.leafwise import HistogramGrower
from ensembles.boosting.losses import Loss
from ensembles.boosting.rounds import Booster, Problem
from ensembles.boosting.rows import Rows
from ensembles.boosting.settings import TreeSettings
from ensembles.boosting.stopping import Judge, Stopping, negative_loss
from ensembles.data import Schema, row_weights
from ensembles.estimators import parameters as rule
from ensembles.estimators.base import progress
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.constraints import interactions, monotone_signs
from ensembles.estimators.scoring import MAX_SCORED_TRAINING_ROWS, ScorerJudge
from ensembles.model.additive import AdditiveModel
from ensembles.threads import thread_team

AUTO_STOPPING_ROWS = 10_000
MAX_ROWS = 2**32 - 1

RULES = {
    **rule.COMMON_RULES,
    "learning_rate": rule.number(0, ends="()"),
    "max_iter": rule.integer(1),
    "max_leaf_nodes": rule.integer(2) | rule.NONE,
    "max_depth": rule.integer(1) | rule.NONE,
    "min_samples_leaf": rule.integer(1),
    "l2_regularization": rule.number(0),
    "max_features": rule.number(0, 1, "(]", allow_int=False),
    "max_bins": rule.integer(2, 255),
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


class HistogramBooster(Boosted, ABC):
    _rules: ClassVar[dict[str, rule.Rule]]
    _loss: Loss
    _seed: int
    _watched: tuple[str | None, Loss, bool]
    n_iter_: int
    train_score_: np.ndarray
    validation_score_: np.ndarray

    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    warm_start: bool
    early_stopping: bool | str
    scoring: Any
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    verbose: int
    random_state: Any

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the model. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a list of rows, or a pandas, Polars or PyArrow frame.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Rows of weight zero have no effect.
        X_val, y_val, sample_weight_val : default=None
            Rows for early stopping, in place of a share of `X`.

        Returns
        -------
        self
        """
        rule.check_parameters(self, self._rules)
        self._check_validation_arguments(X_val, y_val, sample_weight_val)
        # `draft` gathers the fitted attributes, and stands in for `self` before scorers.
        draft, earlier = copy(self), self._earlier_model()
        if earlier:
            schema, table = earlier.schema, self._encode(X)
            schema.check_categorical_features(self.categorical_features)
        else:
            schema, table = Schema.fit(X, self.categorical_features)
            draft._seed = int(check_random_state(self.random_state).randint(2**32 - 1, dtype="u8"))
        if table.n_rows > MAX_ROWS:
            raise ValueError(f"X has {table.n_rows} rows, but at most {MAX_ROWS} are supported.")
        weights = row_weights(sample_weight, table.n_rows)
        targets, weights = draft._learn_targets(y, table.n_rows, weights, is_warm=bool(earlier))
        train, loss = Rows.of(table, targets, weights), draft._loss
        loss.check_targets(train.targets, "y")
        stops_early = self.early_stopping
        if stops_early == "auto":
            stops_early = len(train) > AUTO_STOPPING_ROWS or X_val is not None
        draft._adopt(
            schema, do_early_stopping_=bool(stops_early), n_trees_per_iteration_=loss.n_scores
        )

        validation, held_source = None, (X, weights)
        if X_val is not None:
            validation, weights_val = draft._validation_rows(
                schema, X_val, y_val, sample_weight_val
            )
            held_source = X_val, weights_val
        elif stops_early and self.validation_fraction is not None:
            train, validation = train.hold_out(
                self.validation_fraction, loss.is_for_classes, draft._seed
            )
        stopping = None
        if stops_early:
            stopping = Stopping(
                draft._judge(X, weights, train, MAX_SCORED_TRAINING_ROWS),
                draft._judge(*held_source, validation, MAX_ROWS),
                self.n_iter_no_change,
                self.tol,
            )
            # A warm start continues the record, unless it now watches something else.
            measure = "a callable" if callable(self.scoring) else self.scoring
            draft._watched = (measure, loss, validation is None)
            if earlier and getattr(self, "_watched", None) == draft._watched:
                stopping.train_scores.extend(self.train_score_)
                stopping.validation_scores.extend(self.validation_score_)
        validation = validation and validation.normalised()
        draft._boost(Problem(schema, loss, train.normalised(), validation, earlier), stopping)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(draft))
        return self

    def get_metadata_routing(self) -> Any:
        """Get the metadata that `fit` and `score` request."""
        requests = super().get_metadata_routing()
        if hasattr(requests.fit, "add_auto_request"):  # from scikit-learn 1.10
            requests.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return requests

    @abstractmethod
    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Set `_loss` and what else follows from `y`; return the targets and the final weights."""

    @abstractmethod
    def _validation_targets(self, y_val: Any, n_rows: int) -> np.ndarray: ...

    def _check_validation_arguments(self, X_val: Any, y_val: Any, weights: Any) -> None:
        if X_val is None:
            if y_val is not None or weights is not None:
                given = "sample_weight_val" if y_val is None else "y_val"
                raise ValueError(f"{given} is provided, but X_val was not provided.")
        elif y_val is None:
            raise ValueError("X_val is provided, but y_val was not provided.")
        elif not self.early_stopping:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is False. "
                "Set it to 'auto' or True."
            )

    def _earlier_model(self) -> AdditiveModel | None:
        if not self.warm_start or "_model" not in vars(self):
            return None
        if self.max_iter < self.n_iter_:
            raise ValueError(
                f"max_iter={self.max_iter} must be larger than or equal to n_iter_={self.n_iter_} "
                "when warm_start==True"
            )
        return self._model

    def _validation_rows(
        self, schema: Schema, X_val: Any, y_val: Any, sample_weight_val: Any
    ) -> tuple[Rows, np.ndarray | None]:
        table = schema.encode(X_val, type(self).__name__)
        weights = row_weights(sample_weight_val, table.n_rows, "sample_weight_val")
        rows = Rows.of(table, self._validation_targets(y_val, table.n_rows), weights)
        self._loss.check_targets(rows.targets, "y_val")
        return rows, weights

    def _judge(self, X: Any, weights: np.ndarray | None, rows: Rows | None, max_rows: int) -> Judge:
        if self.scoring == "loss" or rows is None:
            return negative_loss
        return ScorerJudge(self, self.scoring, X, weights, rows, max_rows)

    def _tree_settings(self, schema: Schema) -> TreeSettings:
        if self.monotonic_cst is not None and self._loss.n_scores > 1:
            raise ValueError(
                "monotonic constraints are not supported for multiclass classification. "
                "Set monotonic_cst=None."
            )
        return TreeSettings(
            learning_rate=float(self.learning_rate),
            max_leaves=self.max_leaf_nodes and int(self.max_leaf_nodes),
            max_depth=self.max_depth and int(self.max_depth),
            min_rows=int(self.min_samples_leaf),
            l2=float(self.l2_regularization),
            feature_share=float(self.max_features),
            max_bins=int(self.max_bins),
            monotone=monotone_signs(self.monotonic_cst, schema, type(self).__name__),
            interactions=interactions(self.interaction_cst, schema.n_features),
            seed=self._seed,
        )

    def _boost(self, problem: Problem, stopping: Stopping | None) -> None:
        schema, max_iter = problem.schema, int(self.max_iter)
        settings = self._tree_settings(schema)
        # Rough CPU cycles: each tree visits every cell a few times, and every bin for each leaf.
        work_per_tree = schema.n_features * (4 * len(problem.train) + 10_000)
        with thread_team(self.n_jobs, max_iter * problem.loss.n_scores * work_per_tree) as team:
            booster = Booster(
                team, problem, partial(HistogramGrower, team, schema, settings), stopping
            )
            with progress(self.verbose, self, max_iter, booster.n_rounds) as bar:
                should_stop = False
                while booster.n_rounds < max_iter and not should_stop:
                    should_stop = booster.add_round()
                    if bar is not None:
                        if stopping and self.verbose > 1:
                            bar.set_postfix(score=stopping.watched[-1], refresh=False)
                        bar.update()
        self._model, self.n_iter_ = booster.model(), booster.n_rounds
        if not np.isfinite(self._model.trees.value).all():
            raise ValueError(f"The fit diverged. Lower learning_rate={self.learning_rate}.")
        self.train_score_ = np.array(stopping.train_scores if stopping else [])
        self.validation_score_ = np.array(stopping.validation_scores if stopping else [])
