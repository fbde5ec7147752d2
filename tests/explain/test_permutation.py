import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge

import ensembles as e
from ensembles.data.rows import shuffle_column
from ensembles.inspection import oob_permutation_importance
from estimators.catalog import each, mixed_table, numbers, output


def by_definition(model, X, y, weights):
    """Shuffle each column among each member's out-of-bag rows, and predict again."""
    seeds = np.random.RandomState(0).randint(2**31 - 1, size=len(model))
    subspaces = getattr(model, "estimators_features_", [np.arange(X.shape[1])] * len(model))
    result = np.zeros((X.shape[1], len(model)))
    for number, (member, drawn) in enumerate(zip(model, model.estimators_samples_, strict=True)):
        rows = np.setdiff1d(np.flatnonzero(weights), drawn)
        truth = np.eye(y.max() + 1)[y[rows]] if is_classifier(model) else y[rows]
        donors = np.random.RandomState(seeds[number]).permutation(len(rows))
        tables = [X[rows], *(shuffle_column(X[rows], n, donors) for n in range(X.shape[1]))]
        errors = [np.square(output(member, t[:, subspaces[number]]) - truth).sum() for t in tables]
        result[:, number] = (np.array(errors[1:]) - errors[0]) / len(rows)
    return result / (2 if is_classifier(model) else 1)


@each(
    [
        e.RandomForestClassifier(4, min_samples_leaf=3),
        e.RandomForestRegressor(4),
        e.ExtraTreesClassifier(4, bootstrap=True),
        e.BaggingRegressor(n_estimators=4, max_features=0.7),
    ]
)
def test_trees_give_what_shuffling_and_predicting_gives(model, eight_cores):
    frame, signal = mixed_table(300, n_levels=40)
    X = frame.assign(shop=frame.shop.str[5:].astype(float)).to_numpy(float)
    y, weights = np.digitize(signal, [-0.5, 0.7]), np.arange(300) % 7
    model.set_params(random_state=0, n_jobs=3).fit(X, y, weights)
    found = oob_permutation_importance(model, X, y)
    np.testing.assert_allclose(found.importances, by_definition(model, X, y, weights), atol=1e-12)
    alone = oob_permutation_importance(model.set_params(n_jobs=1), csr_array(X), y)
    np.testing.assert_array_equal(alone.standard_error, found.standard_error)


@each(
    [e.BaggingRegressor(Ridge(), 3, max_features=3), e.BaggingClassifier(LogisticRegression(), 3)]
)
def test_other_members_give_it_too(model):
    X, y = numbers(200)
    found = oob_permutation_importance(model.set_params(random_state=0).fit(X, y), X, y)
    np.testing.assert_allclose(
        found.importances, by_definition(model, X, y, np.ones(200)), atol=1e-12
    )


def test_noise_with_many_values_does_not_outrank_a_binary_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=2000),
            "id": rng.integers(300, size=2000).astype(str),
            "signal": rng.random(2000) < 0.5,
        }
    ).astype({"id": "category"})
    y = np.where(rng.random(2000) < 0.35 + 0.3 * X.signal, "yes", "no")
    forest = e.RandomForestClassifier(60, random_state=0).fit(X, y)
    assert forest.feature_importances_.argmin() == 2
    found = oob_permutation_importance(forest, X, y)
    scores = dict(
        zip(found.feature_names, found.importances_mean / found.standard_error, strict=True)
    )
    assert scores["signal"] > 4
    assert max(abs(scores["noise"]), abs(scores["id"])) < 3


def test_the_standard_error_is_that_among_data_sets():
    means, errors = [], []
    for seed in range(25):
        X = numbers(200, seed)[0]
        y = X[:, 0] + np.random.default_rng(100 + seed).normal(size=200)
        forest = e.RandomForestRegressor(30, min_samples_leaf=5, random_state=seed).fit(X, y)
        found = oob_permutation_importance(forest, X, y)
        means.append(found.importances_mean)
        errors.append(found.standard_error)
    ratios = np.mean(errors, axis=0) / np.std(means, axis=0)
    assert (ratios > 0.55).all()
    assert (ratios < 1.6).all()


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frames_column_is_shuffled_in_a_copy(form):
    frame = form({"a": [1, 2, 3], "b": ["x", "y", "z"]})
    shuffled = shuffle_column(frame, 1, np.array([2, 0, 1]))
    assert shuffled.equals(form({"a": [1, 2, 3], "b": ["z", "x", "y"]}))
    assert not frame.equals(shuffled)


def test_a_sparse_column_is_shuffled():
    dense, rows = np.arange(9.0).reshape(3, 3), np.array([2, 0, 1])
    for position in range(3):
        found = shuffle_column(csr_array(dense), position, rows).toarray()
        np.testing.assert_array_equal(found, shuffle_column(dense, position, rows))


def test_other_rows_and_other_models_are_refused():
    X, y = numbers(200)
    with pytest.raises(NotFittedError):
        oob_permutation_importance(e.RandomForestClassifier(), X, y)
    forest = e.RandomForestClassifier(3, random_state=0).fit(X, y)
    for model, rows, reason in [
        (forest, slice(100), "100 rows"),
        (forest, slice(None, None, -1), "same order"),
        (e.ExtraTreesClassifier(3).fit(X, y), slice(None), "bootstrap=True"),
        (e.AdaBoostClassifier(), slice(None), "forest or bagging"),
    ]:
        with pytest.raises(ValueError, match=reason):
            oob_permutation_importance(model, X[rows], y[rows])
