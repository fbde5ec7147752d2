"""Drop-ins for scikit-learn's AdaBoost: SAMME for classes, and AdaBoost.R2 for numbers."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import has_fit_parameter

from ensembles._kernels.outputs import Output, from_scores
from ensembles._kernels.reweight import RowLoss, RowWeights
from ensembles._kernels.team import Team
from ensembles.bagging.cart import CartGrower
from ensembles.bagging.foreign import call_member, run_tasks
from ensembles.boosting.adaptive import (
    ForeignLearner,
    Learner,
    TreeLearner,
    as_numbers,
    boost,
    counting_draws,
)
from ensembles.boosting.exact import WORK_PER_CELL
from ensembles.data import Schema, encode_classes, numeric_target, take_rows
from ensembles.data.ranks import RankedTable
from ensembles.estimators import cart_fit, meta
from ensembles.estimators import parameters as rule
from ensembles.estimators.cart_fit import Targets
from ensembles.estimators.explained import ExplainedVote
from ensembles.model.averaged import AveragedModel
from ensembles.model.trees import Trees
from ensembles.model.voting import WeightedTrees, ballots, median_of
from ensembles.threads import thread_team

_RULES = {**meta.RULES, "learning_rate": rule.number(0, ends="()")}
_ROW_LOSSES = {
    "linear": RowLoss.LINEAR,
    "square": RowLoss.SQUARE,
    "exponential": RowLoss.EXPONENTIAL,
}
_DOC = f"""n_estimators : int, default=50
        The most members. The fit ends early at one that is perfect, or no better than chance.
    learning_rate : float, default=1.0
        Multiplies each member's weight.
    {meta.SHARED_DOC}
    n_jobs : int or None, default=None
        For decision trees, the number of threads, and None is all usable cores. For other
        estimators, the number of joblib workers that predict. It never changes a result.

    Attributes
    ----------
    {meta.SHARED_ATTRIBUTES}
    estimator_weights_, estimator_errors_ : read-only ndarray of shape (n_estimators,)
        Zero and one for the rounds after an early end.
    feature_importances_ : ndarray of shape (n_features,)"""


class AdaBoost(ExplainedVote, meta.MetaEnsemble):
    _weighted: WeightedTrees
    estimator_weights_: np.ndarray
    learning_rate: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the members in turn. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the first round. Rows of weight zero have no effect.

        Returns
        -------
        self
        """
        rule.check_parameters(self, self._rules)
        draft, tree = copy(self), self._own_tree()
        if tree is None:
            X = draft._foreign_input(X, is_first=True, allow_nd=True)
            n_rows = X.shape[0]
        else:
            schema, table = Schema.fit(X, tree.categorical_features)
            n_rows = table.n_rows
        targets = draft._learn_targets(y, n_rows)
        kept, weights = meta.drawable_rows(sample_weight, n_rows)
        if kept is not None:
            targets = Targets(targets.values[kept], targets.classes)

        truth = targets.values[:, 0].astype(float)
        weights = np.ones(len(truth)) if weights is None else weights
        n_classes = len(np.unique(targets.values)) if targets.classes else None  # that have weight
        rows, seeds = RowWeights(truth, weights, self._row_loss()), self._draw_seeds()
        work = 0 if tree is None else len(seeds) * n_rows * schema.n_features * WORK_PER_CELL
        with thread_team(self.n_jobs, work) as team:
            if tree is None:
                learner = self._foreign_learner(X, targets, kept)
            else:
                ranked = RankedTable.of(team, table, schema.is_categorical, kept)
                learner = self._tree_learner(team, tree, schema, ranked, targets)
            rounds = boost(learner, rows, seeds, float(self.learning_rate), n_classes)
        rounds.weights.flags.writeable = rounds.errors.flags.writeable = False
        draft.estimator_weights_, draft.estimator_errors_ = rounds.weights, rounds.errors
        draft.estimator_, draft._seeds = self._base(), seeds[: len(rounds.members)]
        if tree is None:
            draft._foreign = rounds.members
            draft.__dict__.pop("_weighted", None)
        else:
            trees = Trees.join(rounds.members, schema.is_categorical)
            model = AveragedModel(schema, trees, targets.widths)
            draft._adopt_trees(model, tree)
            draft._weighted = WeightedTrees(model, draft._weights, bool(n_classes))
        self.__dict__ = draft.__dict__
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' importances, averaged by their weights."""
        members = self.estimators_
        if not hasattr(members[0], "feature_importances_"):
            raise AttributeError(
                "Unable to compute feature importances since estimator does not have a "
                "feature_importances_ attribute"
            )
        importances = np.array([member.feature_importances_ for member in members])
        weights = self._weights if len(members) > 1 else np.ones(1)
        total = (importances * weights[:, np.newaxis]).sum(axis=0)
        return total / (total.sum() or 1.0)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield `score` as it would be after each round."""
        metric = accuracy_score if isinstance(self, ClassifierMixin) else r2_score
        for predicted in self.staged_predict(X):
            yield metric(y, predicted, sample_weight=sample_weight)

    @property
    def _weights(self) -> np.ndarray:
        return self.estimator_weights_[: len(self._seeds)]

    def _learn_targets(self, y: Any, n_rows: int) -> Targets:
        raise NotImplementedError

    def _row_loss(self) -> RowLoss:
        return RowLoss.MISTAKE

    def _tree_learner(
        self, team: Team, tree: Any, schema: Schema, ranked: RankedTable, targets: Targets
    ) -> Learner:
        values = targets.for_grower(None, tree.criterion)
        settings = cart_fit.cart_settings(tree, schema, len(values), targets.widths)
        if targets.classes is None:
            settings = counting_draws(settings, len(values))
        grower = CartGrower(ranked, settings)
        grower.enlist(team)
        factors = targets.weigh(getattr(tree, "class_weight", None), None)
        return TreeLearner(grower, values, factors, resamples=targets.classes is None)

    def _foreign_learner(self, X: Any, targets: Targets, kept: np.ndarray | None) -> Learner:
        base, classes = self._base(), targets.classes[0] if targets.classes else None
        if classes is not None and not has_fit_parameter(base, "sample_weight"):
            raise ValueError(f"{type(base).__name__} doesn't support sample_weight.")
        X = X if kept is None else take_rows(X, kept)
        return ForeignLearner(base, X, targets.values[:, 0], classes)

    def _answers(self, X: Any) -> np.ndarray:
        """Each member's number or position in `classes_`, shaped (n_rows, n_members)."""
        if self._fitted_model() is not None:
            return self._weighted.answers(self._encode(X), self.n_jobs)
        X, classes = self._foreign_input(X, allow_nd=True), getattr(self, "classes_", None)
        tasks: Any = ((member, "predict", X, None, {}) for member in self._foreign)
        outputs = run_tasks(call_member, tasks, self.n_jobs)
        return np.column_stack([as_numbers(output, classes) for output in outputs])


class AdaBoostClassifier(ClassifierMixin, AdaBoost):
    __doc__ = f"""A weighted vote of classifiers that each stress the mistakes of those before.

    Parameters
    ----------
    estimator : classifier or None, default=None
        What each member is a copy of; it must take `sample_weight`. None is a tree of depth 1.
    {_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_classes_ : int
    """

    _rules: ClassVar = _RULES
    _default_depth = 1

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def decision_function(self, X: Any) -> np.ndarray:
        """Add up the members' votes, with weights that add up to one.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            A vote gives 1 to its class and takes as much from the others together. For two
            classes, the result is the second's score minus the first's.
        """
        return from_scores(self._votes(X), Output.RAW)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class with the most votes."""
        return self._labels(self._votes(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the votes, in the order of `classes_`. It is not calibrated."""
        return self._probabilities(self._votes(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` as it would be after each round."""
        for votes in self._staged_votes(X):
            yield from_scores(votes, Output.RAW)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` as it would be after each round."""
        yield from map(self._labels, self._staged_votes(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` as it would be after each round."""
        yield from map(self._probabilities, self._staged_votes(X))

    def _learn_targets(self, y: Any, n_rows: int) -> Targets:
        self.classes_, codes = encode_classes(y, n_rows)
        self.n_classes_ = len(self.classes_)
        return Targets(codes[:, np.newaxis], [self.classes_])

    def _member_classes(self) -> np.ndarray:
        return self.classes_

    def _votes(self, X: Any) -> np.ndarray:
        if self._fitted_model() is not None:
            return self._weighted.votes(self._encode(X), self.n_jobs)
        return deque(self._staged_votes(X), maxlen=1)[0]

    def _staged_votes(self, X: Any) -> Iterator[np.ndarray]:
        answers, votes, total = self._answers(X), np.zeros(1), 0.0
        for codes, weight in zip(answers.T, self._weights, strict=True):
            votes = votes + (ballots(self.n_classes_) * weight)[codes.astype(np.intp)]
            total += weight
            yield votes / total

    def _labels(self, votes: np.ndarray) -> np.ndarray:
        return self.classes_[from_scores(votes, Output.CLASS)]

    def _probabilities(self, votes: np.ndarray) -> np.ndarray:
        if self.n_classes_ == 1:
            return np.ones((len(votes), 1))
        return from_scores(votes / (self.n_classes_ - 1), Output.PROBABILITY)


class AdaBoostRegressor(RegressorMixin, AdaBoost):
    __doc__ = f"""A weighted median of regressors that each stress the errors of those before.

    Parameters
    ----------
    estimator : regressor or None, default=None
        What each member is a copy of; it learns from rows drawn in proportion to their weights.
        None is a tree of depth 3.
    loss : "linear", "square" or "exponential", default="linear"
        How a row's loss follows from its error's share of the largest error.
    {_DOC}
    """

    _rules: ClassVar = {**_RULES, "loss": rule.one_of(*_ROW_LOSSES)}
    _default_depth = 3

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.loss = loss
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> np.ndarray:
        """Take the weighted median of the members' predictions.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return median_of(self._answers(X), self._weights, self.n_jobs)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` as it would be after each round."""
        answers = self._answers(X)
        for size in range(1, answers.shape[1] + 1):
            yield median_of(answers[:, :size], self._weights[:size], self.n_jobs)

    def _learn_targets(self, y: Any, n_rows: int) -> Targets:
        return Targets(numeric_target(y, n_rows)[:, np.newaxis], None)

    def _row_loss(self) -> RowLoss:
        return _ROW_LOSSES[self.loss]
