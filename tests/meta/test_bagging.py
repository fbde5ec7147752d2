"""Bagging over trees and over other estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import tree
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_moons
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from ensembles import (
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
    DecisionTreeClassifier,
    RandomForestRegressor,
)
from estimators.catalog import mixed_table, numbers, output, variant

X, y = numbers(200)
BASES = {
    "tree": None,
    "their tree": tree.DecisionTreeClassifier(max_depth=4, max_features="sqrt"),
    "neighbours": KNeighborsClassifier(),
    "votes": SVC(),
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
}
each_base = pytest.mark.parametrize("base", BASES.values(), ids=BASES)


def member_shares(model, X):
    """Shaped (n_members, n_rows, n_classes)."""
    return np.array(
        [
            member.predict_proba(X[:, features])
            if hasattr(member, "predict_proba")
            else np.eye(2)[member.predict(X[:, features])]
            for member, features in zip(model, model.estimators_features_, strict=True)
        ]
    )


def test_a_bootstrap_holds_most_rows():
    model = BaggingRegressor(DummyRegressor(), random_state=0)
    samples = model.fit(np.zeros((10_000, 1)), np.zeros(10_000)).estimators_samples_
    assert np.mean([len(set(rows)) for rows in samples]) == pytest.approx(6_320, abs=30)


def test_bagging_helps_a_deep_tree_but_not_a_line():
    moons = make_moons(500, noise=0.3, random_state=2)
    X_train, X_test, y_train, y_test = train_test_split(*moons, test_size=0.4, random_state=2)

    def score(model):
        return model.fit(X_train, y_train).score(X_test, y_test)

    assert score(DecisionTreeClassifier(random_state=0)) == pytest.approx(0.84, abs=0.02)
    assert score(BaggingClassifier(None, 200, random_state=0)) == pytest.approx(0.90, abs=0.02)
    bagged = score(BaggingClassifier(LogisticRegression(), 30, random_state=0))
    assert bagged == pytest.approx(score(LogisticRegression()), abs=0.011)


@each_base
@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("bootstrap_features", [False, True])
def test_the_mean_of_members_on_random_patches(base, bootstrap, bootstrap_features):
    model = BaggingClassifier(base, 5, max_samples=0.5, max_features=3, random_state=0)
    model.set_params(bootstrap=bootstrap, bootstrap_features=bootstrap_features).fit(X, y)
    expected = member_shares(model, X).mean(axis=0)
    assert_allclose(model.predict_proba(X), expected)
    assert_allclose(np.exp(model.predict_log_proba(X)), expected)
    for draws, size, repeats in [
        (model.estimators_samples_, 100, bootstrap),
        (model.estimators_features_, 3, bootstrap_features),
    ]:
        assert {len(drawn) for drawn in draws} == {size}
        assert any(len(set(drawn)) < size for drawn in draws) == repeats


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("base", [None, DummyRegressor()])
def test_members_learn_from_the_rows_that_are_reported(base, bootstrap):
    model = BaggingRegressor(base, max_samples=30, bootstrap=bootstrap, random_state=0)
    model.fit(np.zeros((200, 1)), X[:, 0])
    means = [X[rows, 0].mean() for rows in model.estimators_samples_]
    assert_allclose([member.predict([[0]])[0] for member in model], means)


@each_base
def test_out_of_bag(base):
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model = BaggingClassifier(base, 3, max_features=3, oob_score=True).fit(X, y)
    is_out = np.array([~np.isin(range(200), rows) for rows in model.estimators_samples_])
    scored = is_out.any(axis=0)
    sums = (member_shares(model, X) * is_out[..., None]).sum(axis=0)[scored]
    assert_allclose(model.oob_decision_function_[scored], sums / sums.sum(axis=1, keepdims=True))
    assert np.isnan(model.oob_decision_function_[~scored]).all()
    assert model.oob_score_ == np.mean(sums.argmax(axis=1) == y[scored])


@each_base
def test_a_warm_start_gives_the_same_members(base):
    model = BaggingClassifier(base, 4, max_features=3, random_state=0).fit(X, y)
    grown = variant(model, n_estimators=2, warm_start=True).fit(X, y)
    grown.set_params(n_estimators=4).fit(X, y)
    assert_array_equal(output(grown, X), output(model, X))
    assert_array_equal(grown.estimators_samples_, model.estimators_samples_)


@each_base
def test_rows_of_zero_weight_have_no_effect(base):
    model = BaggingClassifier(base, 3, random_state=0)
    expected = output(model.fit(X[50:], y[50:]), X)
    model.fit(np.vstack([100 * X[:50], X[50:]]), y, 1e-8 * (np.arange(200) >= 50))
    assert_allclose(output(model, X), expected)


def test_members_that_miss_a_class():
    labels = np.array(["b", "c"], object)[y]
    labels[0] = "a"
    model = BaggingClassifier(make_pipeline(LogisticRegression()), random_state=0).fit(X, labels)
    assert {len(member.classes_) for member in model} == {2, 3}
    assert model.score(X, labels) > 0.7
    with pytest.raises(ValueError, match="know every class"):
        model.decision_function(X)


def test_a_pipeline_may_pick_text_columns_by_name():
    frame, signal = mixed_table(300)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["shop"]))
    model = BaggingRegressor(make_pipeline(encoder, LinearRegression()), 3).fit(frame, signal)
    assert model.score(frame, signal) > 0.1


@pytest.mark.parametrize("kind", [BaggingRegressor, AdaBoostRegressor])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_other_members_predict_a_list_of_dicts(kind, library):
    frame, signal = mixed_table(300)
    numeric = make_pipeline(SimpleImputer(), LinearRegression())
    for base, table in [
        (numeric, frame.drop(columns="shop")),
        (RandomForestRegressor(2, max_depth=4), frame),
    ]:
        model = kind(base, n_estimators=3, random_state=0).fit(library(table), signal)
        records = pl.from_pandas(table).to_dicts()
        expected = model.predict(library(table))
        assert_allclose(model.predict(records), expected, rtol=1e-5)
        assert_allclose(model.predict([dict(reversed(records[0].items()))]), expected[0], rtol=1e-5)
        with pytest.raises(ValueError, match="few"):
            model.predict([records[0] | {"few": "many"}])


def test_a_column_drawn_twice_reaches_a_member_once_in_a_frame():
    frame, signal = mixed_table(300)
    base = RandomForestRegressor(2)
    model = BaggingRegressor(base, 3, bootstrap_features=True, random_state=0).fit(frame, signal)
    for member, features in zip(model, model.estimators_features_, strict=True):
        assert list(member.feature_names_in_) == list(frame.columns[features])
    assert model.score(frame, signal) > 0.3


def test_sparse_input_and_several_outputs_for_any_estimator():
    for base in [None, LinearRegression()]:
        model = BaggingRegressor(base, 3, max_features=3, random_state=0)
        expected = model.fit(X, X[:, :2]).predict(X)
        assert_allclose(
            model.fit(csr_array(X), X[:, :2]).predict(csr_array(X)), expected, atol=1e-4
        )


def test_class_weights_of_a_tree():
    for key in [1, "yes"]:
        base = DecisionTreeClassifier(class_weight={key: 9})
        model = BaggingClassifier(base, bootstrap=False).fit([[0], [0]], ["no", "yes"])
        assert_allclose(model.predict_proba([[0]]), [[0.1, 0.9]])


def test_metadata_reaches_the_members_with_their_rows():
    class Recorder(DummyRegressor):
        def fit(self, X, y, tag=None):
            assert_array_equal(tag, X[:, 0])
            return super().fit(X, y)

    with pytest.raises(ValueError, match="enable_metadata_routing"):
        BaggingRegressor(Recorder()).fit(X, y, tag=X[:, 0])
    with sklearn.config_context(enable_metadata_routing=True):
        BaggingRegressor(Recorder().set_fit_request(tag=True)).fit(X, y, tag=X[:, 0])
