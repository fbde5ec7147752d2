"""Drop-ins for scikit-learn's histogram gradient boosting."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.callback import with_callbacks

from ensembles._kernels.outputs import Output
from ensembles.boosting.losses import REGRESSION_LOSSES, Loss
from ensembles.boosting.members import Plan
from ensembles.boosting.rows import Rows
from ensembles.boosting.settings import TreeSettings
from ensembles.boosting.stopping import Judge, Stopping
from ensembles.data import Schema, apply_class_weight, encode_classes, match_classes, numeric_target
from ensembles.estimators import parameters as rule
from ensembles.estimators.boosted import BoostedClassifier, BoostedRegressor
from ensembles.estimators.histogram_fit import RULES, Fold, Given, HistogramBooster

AUTO_STOPPING_ROWS = 10_000
_RULES = {**RULES, "max_iter": rule.integer(1), "max_bins": rule.integer(2, 255)}

_SHARED_DOC = """learning_rate : float, default=0.1
        Each leaf's value is multiplied by this.
    max_iter : int, default=100
        The most rounds of boosting.
    max_leaf_nodes : int or None, default=31
        The most leaves in a tree. The leaf with the highest gain is always split first.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf, whatever their weights.
    l2_regularization : float, default=0.0
        Added to a leaf's sum of hessians.
    max_features : float, default=1.0
        The share of the allowed features that each split may choose from.
    max_bins : int, default=255
        The most bins for a numeric feature's values, up to 255. Missing values get one more.
        It does not limit a categorical feature's levels.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        By default, the string and category columns. Otherwise names, positions or a mask.
    monotonic_cst : array-like, dict or None, default=None
        For each feature, by position or name: 1 if the prediction may only rise with it, -1 if it
        may only fall, else 0. Not for more than two classes.
    interaction_cst : "pairwise", "no_interactions", list or None, default=None
        Groups of feature positions; a branch uses the features of one group only. The features
        that are in no group form one more.
    warm_start : bool, default=False
        Continue from the last fit, up to `max_iter` rounds in all.
    early_stopping : "auto" or bool, default="auto"
        "auto" means yes for more than 10,000 rows, or when `X_val` is given.
    scoring : "loss", str, callable or None, default="loss"
        What early stopping watches: the loss, a scikit-learn scorer, or `score` for None.
    validation_fraction : float, int or None, default=0.1
        The share or number of rows held out for early stopping. None watches the training rows.
    n_iter_no_change : int, default=10
        Stop once this many rounds have not beaten the score before them by `tol`.
    tol : float, default=1e-7
        In units of the score. At the default or below, it shrinks with a first score smaller than
        1, so that targets in tiny units do not stop a fit.
    verbose : int, default=0
        1 draws a progress bar; 2 also shows the score that early stopping watches.
    random_state : int, RandomState or None, default=None
        Draws the validation rows and the features for `max_features`. Nothing else is random.
    n_jobs : int or None, default=None
        Threads for fitting and predicting. None means the value of an enclosing
        `joblib.parallel_config`, else this process's share of the cores. Never changes a result.

    Attributes
    ----------
    n_iter_ : int
        The number of rounds.
    n_trees_per_iteration_ : int
        The number of classes if there are more than two, else 1.
    do_early_stopping_ : bool
    train_score_, validation_score_ : ndarray of shape (n_iter_ + 1,)
        Under early stopping, the score (the negative loss by default) before the first round and
        after each; otherwise empty. A scorer sees about 10,000 of the training rows at most.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Shares of the total gain.
    is_categorical_ : ndarray of shape (n_features_in_,), or None if no feature is
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if all columns were named by strings."""


class _DropIn(HistogramBooster):
    _rounds_parameter = "max_iter"

    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    early_stopping: bool | str
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any = None,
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
            An array, a sparse matrix, a list of rows, or a pandas, Polars or PyArrow frame.
            For more than memory holds, an `np.memmap`, or `ensembles.Batches` and no `y`.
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
        given_val = Given(X_val, y_val, sample_weight_val, suffix="_val")
        return self._fit(Given(X, y, sample_weight), given_val)

    def _plan(
        self, schema: Schema, rows: Rows, given: Given, has_validation: bool
    ) -> tuple[Plan, Iterable[Fold]]:
        if has_validation and not self.early_stopping:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is False. "
                "Set it to 'auto' or True."
            )
        stops_early = bool(self.early_stopping)
        if self.early_stopping == "auto":
            stops_early = rows.spread.n_rows > AUTO_STOPPING_ROWS or has_validation
        monotone, interactions = self._constraints(schema)
        settings = TreeSettings(
            learning_rate=float(self.learning_rate),
            max_leaves=self.max_leaf_nodes and int(self.max_leaf_nodes),
            max_depth=self.max_depth and int(self.max_depth),
            min_rows=int(self.min_samples_leaf),
            l2=float(self.l2_regularization),
            feature_share=float(self.max_features),
            max_bins=int(self.max_bins),
            monotone=monotone,
            interactions=interactions,
            seed=self._seed,
        )
        held_out = self.validation_fraction if stops_early and not has_validation else None
        plan = Plan((settings,), int(self.max_iter), stops_early, held_out, self.n_iter_no_change)
        return plan, self._random_folds(plan, rows)

    def _stopping(self, plan: Plan, judges: tuple[Judge, Judge], has_rows: bool) -> Stopping:
        stopping = Stopping(*judges, plan.patience, self.tol)
        if self._continues_record(has_rows):
            stopping.train_scores.extend(self.train_score_)
            stopping.validation_scores.extend(self.validation_score_)
        return stopping


class HistGradientBoostingRegressor(BoostedRegressor, _DropIn):
    __doc__ = f"""Gradient-boosted trees on binned features, for a numeric target.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "absolute_error", "quantile", or, with a log link, "poisson" (for targets
        of zero or more) and "gamma" (for positive ones).
    quantile : float or None, default=None
        The quantile that `loss="quantile"` estimates, between 0 and 1.
    {_SHARED_DOC}
    """

    _rules: ClassVar = {
        **_RULES,
        "loss": rule.one_of(*REGRESSION_LOSSES),
        "quantile": rule.number(0, 1, "[]") | rule.NONE,
    }

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        loss = Loss.for_numbers(self.loss, self.quantile)
        if is_warm and loss.has_log_link != self._loss.has_log_link:
            raise ValueError(
                f"warm_start cannot go from loss={self._loss.name!r} to {loss.name!r}, since only "
                "one of them has a log link. Set warm_start=False."
            )
        self._loss = loss
        self._output = Output.EXPONENTIAL if loss.has_log_link else Output.RAW
        return numeric_target(y, n_rows), weights

    def _validation_targets(self, y_val: Any, n_rows: int) -> np.ndarray:
        return numeric_target(y_val, n_rows, "y_val")


class HistGradientBoostingClassifier(BoostedClassifier, _DropIn):
    __doc__ = f"""Gradient-boosted trees on binned features, for classes.

    Parameters
    ----------
    loss : "log_loss", default="log_loss"
        With more than two classes, each round grows one tree for each.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each row's weight: by its label's entry, or inversely to its class's size.
    {_SHARED_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    """

    _rules: ClassVar = {
        **_RULES,
        "loss": rule.one_of("log_loss"),
        "class_weight": rule.MAPPING | rule.one_of("balanced") | rule.NONE,
    }

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if is_warm:
            codes = match_classes(y, self.classes_, n_rows, "y")
        else:
            self.classes_, codes = encode_classes(y, n_rows)
        self._loss = Loss.for_classes(len(self.classes_))
        return codes, apply_class_weight(self.class_weight, self.classes_, codes, weights, y)

    def _validation_targets(self, y_val: Any, n_rows: int) -> np.ndarray:
        return match_classes(y_val, self.classes_, n_rows)
