"""Drop-ins for scikit-learn's bagging."""

from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from ensembles.boosting.adaptive import as_numbers
from ensembles.data import encode_classes, match_classes, numeric_target
from ensembles.estimators.bagging_fit import Bagging
from ensembles.estimators.cart_fit import Targets
from ensembles.estimators.meta import SHARED_ATTRIBUTES, SHARED_DOC
from ensembles.estimators.uncertain import BaggedIntervals

_DOC = f"""Parameters
    ----------
    estimator : estimator or None, default=None
        What each member is a copy of; None is a decision tree. This package's decision tree, and
        scikit-learn's, run at the speed of a forest.
    n_estimators : int, default=10
        The number of members.
    max_samples : int, float or None, default=None
        How many rows each member draws, or what share of the rows that have weight. None is all.
    max_features : int or float, default=1.0
        How many features each member draws, or what share of them.
    bootstrap, bootstrap_features : bool, default=True and False
        Whether rows, and features, are drawn with replacement.
    oob_score : bool, default=False
        Whether to score each row by the members that did not draw it.
    warm_start : bool, default=False
        Whether `fit` keeps the members that there are and adds more.
    n_jobs : int or None, default=None
        For decision trees, the number of threads, and None is all usable cores. For other
        estimators, the number of joblib workers, and None is one. It never changes a result.
    verbose : int, default=0
        Whether to draw a progress bar.
    {SHARED_DOC}

    Attributes
    ----------
    {SHARED_ATTRIBUTES}
    estimators_samples_, estimators_features_ : list of ndarray
        The rows and the features that each member drew. A member takes only its features.
    feature_importances_ : ndarray of shape (n_features,)
        Only for decision trees.
    oob_score_ : float
        Only with `oob_score`: the accuracy, or R2.
    oob_curve_ : ndarray of shape (n_points, 2)
        Only with `oob_score`, for trees: some numbers of them, and the score of so many."""


class BaggingRegressor(BaggedIntervals, RegressorMixin, Bagging):
    __doc__ = f"""The mean of regressors that each learn from a random part of the data.

    {_DOC}
    oob_prediction_ : ndarray of shape (n_samples,)
        Only with `oob_score`. NaN where every member drew the row.
    """

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Average the members' predictions.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        **params
            For the members, if metadata routing is enabled.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        return _squeezed(self._means(X, "predict", params))

    def _learn_targets(self, y: Any, n_rows: int, is_warm: bool) -> Targets:
        values = numeric_target(y, n_rows, multi_output=True)
        if values.shape == (n_rows, 1):
            values = numeric_target(y, n_rows)  # which warns
        return Targets(values.reshape(n_rows, -1), None)

    def _member_method(self) -> str:
        return "predict"

    def _as_values(self, member: Any, output: np.ndarray, method: str) -> np.ndarray:
        return output.reshape(len(output), -1)

    def _adopt_out_of_bag(self, means: np.ndarray, targets: Targets) -> Any:
        self.oob_prediction_ = _squeezed(means)
        return lambda rows: r2_score(targets.values[rows], means[rows])

    def _learn_uncertainty(self, X: Any, targets: Targets, n_earlier: int) -> None:
        self._calibration = None
        if self._model is not None:
            self._calibrate_out_of_bag(self._bags, n_earlier, X, targets.values)
        elif self.oob_score:
            self._calibrate_foreign_out_of_bag(X, targets.values, self._samplings[-1].kept)

    def _bagged_criterion(self) -> str:
        return str(self._templates[-1].criterion)


def _members_decide(bagging: Bagging) -> bool:
    members = vars(bagging).get("_foreign") or [bagging._base()]
    return hasattr(members[0], "decision_function")


class BaggingClassifier(ClassifierMixin, Bagging):
    __doc__ = f"""Classifiers that each learn from a random part of the data, averaged.

    {_DOC}
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Only with `oob_score`. NaN where every member drew the row.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. As in scikit-learn, the members predict positions in it.
    n_classes_ : int
    """

    classes_: np.ndarray

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Predict the class with the highest `predict_proba`."""
        codes = self._means(X, "predict", params).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Average the members' probabilities or, if they have none, count their votes.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        **params
            For the members, if metadata routing is enabled.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._means(X, "predict_proba", params)

    def predict_log_proba(self, X: Any, **params: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, from the members' own logarithms if they have them."""
        method = "predict_log_proba"
        if self._fitted_model() is None and hasattr(self._foreign[0], method):
            logs = self._member_values(X, method, method, params)
            return reduce(np.logaddexp, logs) - np.log(len(self._foreign))
        with np.errstate(divide="ignore"):
            return np.log(self._means(X, method, params))

    @available_if(_members_decide)
    def decision_function(self, X: Any, **params: Any) -> np.ndarray:
        """Average the members' `decision_function`."""
        self._fitted_model()
        for member in self._foreign:
            if len(getattr(member, "classes_", self.classes_)) < self.n_classes_:
                raise ValueError(
                    "decision_function needs every member to know every class, but one drew only "
                    f"{len(member.classes_)} of {self.n_classes_}. Use predict_proba."
                )
        method = "decision_function"
        return sum(self._call_members(X, method, method, params), np.zeros(1)) / len(self._foreign)

    def _learn_targets(self, y: Any, n_rows: int, is_warm: bool) -> Targets:
        if is_warm:
            codes = match_classes(y, self.classes_, n_rows, "y")
        else:
            self.classes_, codes = encode_classes(y, n_rows)
        self.n_classes_ = len(self.classes_)
        return Targets(codes[:, np.newaxis], [self.classes_])

    def _member_classes(self) -> np.ndarray:
        return np.arange(self.n_classes_)

    def _member_method(self) -> str:
        has_shares = all(hasattr(member, "predict_proba") for member in self._foreign)
        return "predict_proba" if has_shares else "predict"

    def _as_values(self, member: Any, output: np.ndarray, method: str) -> np.ndarray:
        is_log = method == "predict_log_proba"
        values = np.full((len(output), self.n_classes_), -np.inf if is_log else 0.0)
        if method == "predict":
            codes = as_numbers(output, self._member_classes()).astype(np.intp)
            values[np.arange(len(output)), codes] = 1
        else:
            known = np.asarray(getattr(member, "classes_", self._member_classes()), np.intp)
            values[:, known] = output[:, : len(known)]
        return values

    def _adopt_out_of_bag(self, means: np.ndarray, targets: Targets) -> Any:
        self.oob_decision_function_ = means
        return lambda rows: accuracy_score(targets.values[rows, 0], means[rows].argmax(axis=1))


def _squeezed(means: np.ndarray) -> np.ndarray:
    return means.ravel() if means.shape[1] == 1 else means
