"""The methods of a fitted booster."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from ensembles._kernels.outputs import Output
from ensembles.data import Table
from ensembles.data.batches import Batches, map_batches
from ensembles.estimators.base import Estimator
from ensembles.estimators.explained import Explained
from ensembles.model.additive import AdditiveModel

# Looking up an enum's member takes a noticeable share of a one-row prediction.
_RAW, _PROBABILITY, _CLASS = Output.RAW, Output.PROBABILITY, Output.CLASS


class Boosted(Explained, Estimator):
    n_jobs: int | None
    _model: AdditiveModel
    _offset: int | None = None  # the position of a column that is added to the raw scores

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the total gain of the splits."""
        model = self._fitted_model()
        return self._origins().by_column(model.trees.importances(model.schema.n_features))

    def apply(self, X: Any) -> np.ndarray:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_rounds), with a last axis of trees a round for a classifier
            Leaves are numbered from 0 within each tree.
        """
        if isinstance(X, Batches):
            return map_batches(X, self.apply)
        leaves = self._fitted_model().apply(self._encode(X), self.n_jobs)
        if isinstance(self, ClassifierMixin):
            return leaves.reshape(len(leaves), self._model.n_rounds, -1)
        return leaves

    def _fitted_model(self) -> AdditiveModel:
        if "_model" not in vars(self):
            raise self._not_fitted()
        return self._model

    def _encode(self, X: Any) -> Table:
        return self._fitted_model().schema.encode(X, type(self).__name__)

    def _predict(self, X: Any, output: Output) -> np.ndarray:
        try:
            model = self._model
        except AttributeError:
            raise self._not_fitted() from None
        result = model.predictor.predict_few(X, output)
        if result is not None:
            return result
        if isinstance(X, Batches):
            return map_batches(X, lambda batch: self._predict(batch, output))
        return model.predict(self._encode(X), output, self.n_jobs)

    def _staged(self, X: Any, output: Output) -> Iterator[np.ndarray]:
        return self._fitted_model().staged(self._encode(X), output, self.n_jobs)


class BoostedRegressor(RegressorMixin, Boosted):
    _output = _RAW  # a fit with a log link replaces it

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict(X, self._output)

    def predict_raw(self, X: Any) -> np.ndarray:
        """Like `predict`, but before the link: a logarithm for log links; quantiles unsorted."""
        return self._predict(X, _RAW)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` as it would be after each round."""
        yield from self._staged(X, self._output)


class BoostedClassifier(ClassifierMixin, Boosted):
    classes_: np.ndarray
    _labels: np.ndarray | None = None  # 0 and 1 in the dtype of y, if that had a column a label

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if self._labels is not None:
            return self._labels[(self._predict(X, _RAW) > 0).view(np.uint8)]
        codes = self._predict(X, _CLASS)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        if self._labels is not None:
            return self._predict(X, Output.LABEL_PROBABILITY)
        probabilities = self._predict(X, _PROBABILITY)
        return probabilities if len(self.classes_) > 1 else np.ones((len(probabilities), 1))

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the raw scores.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the log-odds of the second.
        """
        return self._predict(X, _RAW)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` as it would be after each round."""
        if self._labels is None:
            yield from (self.classes_[codes] for codes in self._staged(X, _CLASS))
        else:
            yield from (self._labels[(raw > 0).view(np.uint8)] for raw in self._staged(X, _RAW))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` as it would be after each round."""
        output = _PROBABILITY if self._labels is None else Output.LABEL_PROBABILITY
        for probabilities in self._staged(X, output):
            yield probabilities if len(self.classes_) > 1 else np.ones((len(probabilities), 1))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` as it would be after each round."""
        yield from self._staged(X, _RAW)
