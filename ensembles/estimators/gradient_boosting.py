"""Drop-ins for scikit-learn's classic gradient boosting, which searches every split exactly."""

from typing import Any, ClassVar

import numpy as np

from ensembles.boosting.losses import Loss
from ensembles.data import encode_classes, match_classes, numeric_target
from ensembles.estimators import parameters as rule
from ensembles.estimators.boosted import BoostedClassifier, BoostedRegressor
from ensembles.estimators.classic_fit import RULES, ClassicBooster

_SHARED_DOC = """learning_rate : float, default=0.1
        Multiplies each tree's values.
    n_estimators : int, default=100
        The number of rounds.
    subsample : float, default=1.0
        The share of the rows, drawn without replacement, that each round learns from.
    max_depth : int or None, default=3
        The most splits between a tree's root and a leaf.
    min_samples_split, min_samples_leaf, min_weight_fraction_leaf, min_impurity_decrease, \
max_features, max_leaf_nodes, ccp_alpha, categorical_features
        As in `DecisionTreeRegressor`, which each tree is, fitted to the negative gradients.
    init : estimator, "zero" or None, default=None
        What the trees add to: a fitted copy of an estimator, nothing, or the best constant.
    n_iter_no_change : int or None, default=None
        If given, the fit stops once a round's validation loss beats none of this many before it.
    validation_fraction : float, default=0.1
        The share of the rows held out for that.
    tol : float, default=1e-4
        The margin by which a loss must be beaten.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds that there are and adds more.
    verbose : int, default=0
        1 draws a progress bar, and 2 adds the training loss to it.
    random_state : int, RandomState or None, default=None
        For subsamples, validation rows, sampled features and the order of tied ones.
    n_jobs : int or None, default=None
        The number of threads; None is all usable cores. It never changes a result.

    Attributes
    ----------
    n_estimators_, n_trees_per_iteration_, max_features_, n_features_in_ : int
    estimators_ : read-only ndarray of DecisionTreeRegressor
        Of shape (n_estimators_, n_trees_per_iteration_).
    init_ : estimator or "zero"
    train_score_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it learned from.
    oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
        With `subsample`: the loss on the other rows, and its fall since the round before.
    oob_score_ : float
        The last of `oob_scores_`.
    feature_importances_ : ndarray of shape (n_features,)
    feature_names_in_ : ndarray of str
        Only if `X` had names.
    is_categorical_ : ndarray of bool, or None"""


class GradientBoostingRegressor(BoostedRegressor, ClassicBooster):
    __doc__ = f"""Gradient-boosted trees with exact splits, for numbers.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber" or "quantile", default="squared_error"
    alpha : float, default=0.9
        The quantile to predict, or the share of the rows whose Huber loss is quadratic.
    {_SHARED_DOC}
    """

    _rules: ClassVar = {
        **RULES,
        "loss": rule.one_of("squared_error", "absolute_error", "huber", "quantile"),
        "alpha": rule.number(0, 1, "()"),
        "init": rule.with_methods("fit", "predict") | rule.one_of("zero") | rule.NONE,
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.alpha = alpha
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _learn_targets(self, y: Any, n_rows: int, is_warm: bool) -> np.ndarray:
        self._loss = Loss.for_numbers(self.loss, self.alpha)
        return numeric_target(y, n_rows)


class GradientBoostingClassifier(BoostedClassifier, ClassicBooster):
    __doc__ = f"""Gradient-boosted trees with exact splits, for classes.

    Parameters
    ----------
    loss : "log_loss" or "exponential", default="log_loss"
        The exponential loss is AdaBoost's. It takes two classes, and its raw score is half the
        log-odds. With more than two classes, each round grows one tree for each.
    {_SHARED_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_classes_ : int
    """

    _rules: ClassVar = {
        **RULES,
        "loss": rule.one_of("log_loss", "exponential"),
        "init": rule.with_methods("fit", "predict_proba") | rule.one_of("zero") | rule.NONE,
    }

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _learn_targets(self, y: Any, n_rows: int, is_warm: bool) -> np.ndarray:
        if not is_warm:
            self.classes_, codes = encode_classes(y, n_rows)
        elif self.loss == self._loss.name:
            codes = match_classes(y, self.classes_, n_rows, "y")
        else:
            raise ValueError(
                f"warm_start cannot go from loss={self._loss.name!r} to {self.loss!r}, since their "
                "raw scores differ in meaning. Set warm_start=False."
            )
        self.n_classes_ = len(self.classes_)
        self._loss = Loss.for_classes(self.n_classes_, self.loss)
        return codes
