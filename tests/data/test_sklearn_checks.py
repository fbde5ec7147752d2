"""scikit-learn's own checks, on the smallest estimators that use the input layer."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.validation import check_is_fitted

from ensembles.data import Schema, apply_class_weight, encode_classes, numeric_target, row_weights


class Constant(BaseEstimator):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def learn_columns(self, X):
        self.schema_, table = Schema.fit(X)
        self.n_features_in_ = self.schema_.n_features
        if self.schema_.names:
            self.feature_names_in_ = np.array(self.schema_.names, object)
        return table.n_rows

    def predict(self, X):
        check_is_fitted(self)
        return np.repeat(self.value_, self.schema_.encode(X, type(self).__name__).n_rows)


class Mean(RegressorMixin, Constant):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def fit(self, X, y, sample_weight=None):
        n_rows = self.learn_columns(X)
        y = numeric_target(y, n_rows)
        self.value_ = np.average(y, weights=row_weights(sample_weight, n_rows))
        return self


class Mode(ClassifierMixin, Constant):
    def __init__(self, class_weight=None):
        self.class_weight = class_weight

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X, y, sample_weight=None):
        n_rows = self.learn_columns(X)
        self.classes_, codes = encode_classes(y, n_rows)
        weights = row_weights(sample_weight, n_rows)
        weights = apply_class_weight(self.class_weight, self.classes_, codes, weights)
        self.value_ = self.classes_[[np.bincount(codes, weights).argmax()]]
        return self


@parametrize_with_checks([Mean(), Mode()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [Mean(), Mode()])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
