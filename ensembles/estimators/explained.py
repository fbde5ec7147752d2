"""`shap_values` and `expected_value_`, for each way in which estimators combine their trees."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from ensembles.data import Table
from ensembles.estimators.initial import initial_scores, is_constant
from ensembles.estimators.offsets import checked_offsets, read_offsets
from ensembles.model.origins import Origins
from ensembles.model.shapley import TreeSum


class UnsupportedError(ValueError, TypeError, AttributeError):
    """This model cannot do that. Being an AttributeError makes `hasattr` answer False."""


class Explained:
    """Mixed into an estimator that has `_fitted_model`, `_encode` and `n_jobs`."""

    def shap_values(self: Any, X: Any) -> np.ndarray:
        """Share each row's output among the columns, as exact path-dependent Shapley values.

        A row's values and `expected_value_` add up to its raw score for a booster
        (`decision_function` or `predict_raw`), and otherwise to `predict_proba` or `predict`.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            The last axis is that of the output which is explained.
        """
        return self._shap_of(self._tree_sum(), self._encode(X))

    def _shap_of(self, tree_sum: TreeSum, table: Table) -> np.ndarray:
        values = self._origins().by_column(self._contributions(tree_sum, table), axis=1)
        return values if self._has_output_axis(values.shape[2]) else values[:, :, 0]

    @property
    def expected_value_(self) -> Any:
        """The output when no column is known: a float, or an array for several outputs."""
        expected = self._tree_sum().expected()
        return expected if self._has_output_axis(len(expected)) else float(expected[0])

    def _tree_model(self: Any, purpose: str) -> Any:
        """The fitted model, if it is made of this package's trees."""
        model = self._fitted_model()
        if model is None:
            raise UnsupportedError(
                f"{purpose} needs members that are decision trees, but they are of type "
                f"{type(self.estimator_).__name__}."
            )
        return model

    def _origins(self) -> Origins:
        return Origins.of(self._tree_model("Naming features").schema)

    def _tree_sum(self) -> TreeSum:
        return TreeSum.of(self._tree_model("SHAP"))

    def _contributions(self: Any, tree_sum: TreeSum, table: Table) -> np.ndarray:
        return tree_sum.contributions(table, self.n_jobs)

    def _has_output_axis(self, n_outputs: int) -> bool:
        return n_outputs > 1


class ExplainedMean(Explained):
    """Trees, forests and bagging."""

    def _tree_sum(self) -> TreeSum:
        return TreeSum.of(self._tree_model("SHAP"), isinstance(self, ClassifierMixin))

    def _has_output_axis(self, n_outputs: int) -> bool:
        return n_outputs > 1 or isinstance(self, ClassifierMixin)


class ExplainedVote(Explained):
    """AdaBoost."""

    def _tree_sum(self: Any) -> TreeSum:
        self._tree_model("SHAP")
        if not self._weighted.has_classes:
            raise UnsupportedError(
                f"SHAP needs a sum of trees, but {type(self).__name__} predicts their weighted "
                "median. Explain ensembles.distill(model, X), or use a model-agnostic explainer."
            )
        return TreeSum.of(self._weighted._summed)


class ExplainedInit(Explained):
    """Classic gradient boosting, whose trees may add to another estimator's predictions."""

    def _tree_sum(self: Any) -> TreeSum:
        tree_sum = TreeSum.of(self._fitted_model())
        if not self._has_init:
            return tree_sum
        init = self.init_
        if not is_constant(init):
            raise UnsupportedError(
                f"SHAP needs a constant init, but this model adds a {type(init).__name__}."
            )
        start = initial_scores(init, self._loss, np.zeros((1, self.n_features_in_)), 1)[0]
        return replace(tree_sum, baseline=tree_sum.baseline + start)


class ExplainedOffset(Explained):
    """BoostedTrees, where a column may be added to every score."""

    def _contributions(self: Any, tree_sum: TreeSum, table: Table) -> np.ndarray:
        values = tree_sum.contributions(table, self.n_jobs)
        if self._offset is not None:
            offsets = checked_offsets(read_offsets(table, self._offset))
            values[:, self._offset] += offsets[:, np.newaxis]
        return values
