"""The methods of a fitted tree, or of an ensemble that averages trees."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from ensembles.data import Table
from ensembles.estimators.base import Estimator
from ensembles.estimators.explained import ExplainedMean
from ensembles.model.averaged import AveragedModel


class Averaged(ExplainedMean, MultiOutputMixin, Estimator):
    n_jobs: int | None
    n_outputs_: int
    _model: AveragedModel

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the total fall in impurity."""
        model = self._fitted_model()
        return model.trees.importances(model.schema.n_features)

    def _adopt_model(self, model: AveragedModel, classes: list[np.ndarray] | None) -> None:
        fitted: dict[str, Any] = {"_model": model, "n_outputs_": len(model.widths)}
        if classes is not None and len(classes) == 1:
            fitted |= {"classes_": classes[0], "n_classes_": len(classes[0])}
        elif classes is not None:
            fitted |= {"classes_": classes, "n_classes_": np.array(model.widths, np.intp)}
        self._adopt(model.schema, **fitted)

    def _fitted_model(self) -> AveragedModel:
        try:
            return self._model
        except AttributeError:
            raise self._not_fitted() from None

    def _encode(self, X: Any, checks_names: bool = True) -> Table:
        schema = self._fitted_model().schema
        if not checks_names and isinstance(X, np.ndarray):
            schema = replace(schema, names=None)
        return schema.encode(X, type(self).__name__)

    def _means(self, X: Any, checks_names: bool = True) -> np.ndarray:
        model = self._fitted_model()
        means = model.averager.predict_few(X)
        return model.predict(self._encode(X, checks_names), self.n_jobs) if means is None else means


class AveragedRegressor(RegressorMixin, Averaged):
    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        return self._predictions(self._means(X))

    def _predictions(self, means: np.ndarray) -> np.ndarray:
        return means.ravel() if self.n_outputs_ == 1 else means


class AveragedClassifier(ClassifierMixin, Averaged):
    classes_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        return self._predictions(self._means(X))

    def predict_proba(self, X: Any) -> Any:
        """Predict each class's share of the weight in a row's leaves.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of them for several outputs
            In the order of `classes_`.
        """
        return self._probabilities(self._means(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, which is -inf for a class that no leaf holds."""
        with np.errstate(divide="ignore"):
            return self._probabilities(np.log(self._means(X)))

    def _probabilities(self, means: np.ndarray) -> Any:
        if self.n_outputs_ == 1:
            return means
        return np.split(means, np.cumsum(self._model.widths)[:-1], axis=1)

    def _predictions(self, means: np.ndarray) -> np.ndarray:
        if self.n_outputs_ == 1:
            return self.classes_[means.argmax(axis=1)]
        outputs = zip(self.classes_, self._probabilities(means), strict=True)
        columns = [classes[shares.argmax(axis=1)] for classes, shares in outputs]
        if len({column.dtype.kind in "biuf" for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]  # or numbers become text
        return np.column_stack(columns)
