"""Random forests and extra trees: sampling, out-of-bag scores, members and the packed predictor."""

import hashlib
import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_moons
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from ensembles import (
    DecisionTreeClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ensembles._kernels import BUILD
from ensembles._kernels.average import find_labels
from ensembles._kernels.columns import Columns
from ensembles._kernels.packed import PackedTrees
from ensembles._kernels.team import Team
from estimators.catalog import FORESTS, TREES, each, mixed_table, numbers, output

each_forest = each(FORESTS)
X, y = numbers()


def test_bagged_trees_beat_one_deep_tree():
    moons = make_moons(500, noise=0.3, random_state=2)
    X_train, X_test, y_train, y_test = train_test_split(*moons, test_size=0.4, random_state=2)
    tree = DecisionTreeClassifier(random_state=0).fit(X_train, y_train)
    bagged = RandomForestClassifier(200, max_features=None, random_state=0).fit(X_train, y_train)
    assert tree.score(X_test, y_test) == pytest.approx(0.84, abs=0.02)
    assert bagged.score(X_test, y_test) == pytest.approx(0.90, abs=0.02)


@each_forest
def test_as_accurate_as_scikit_learn_in_a_third_of_the_size(model):
    (X_train, y_train), (X_test, y_test) = numbers(2_000), numbers(2_000, seed=1)
    theirs = getattr(ensemble, type(model).__name__)(30, max_features=0.75, random_state=0)
    models = [each.fit(X_train, y_train) for each in (model.set_params(n_estimators=30), theirs)]
    assert models[0].score(X_test, y_test) > theirs.score(X_test, y_test) - 0.02
    assert len(pickle.dumps(model)) < len(pickle.dumps(theirs)) / 3


@each_forest
def test_a_forest_is_the_mean_of_its_members(model):
    model.fit(X, y + (X[:, 3] > 1))
    assert_allclose(output(model, X), np.mean([output(tree, X) for tree in model], axis=0))
    assert_array_equal(model.apply(X), np.column_stack([tree.apply(X) for tree in model]))
    indicator, starts = model.decision_path(X)
    for tree, rows, start in zip(model, model.estimators_samples_, starts[:-1], strict=True):
        passes = indicator[:, start : start + tree.tree_.node_count].toarray()
        assert_array_equal(passes[rows].sum(axis=0), tree.tree_.weighted_n_node_samples)
        assert_array_equal(passes[np.unique(rows)].sum(axis=0), tree.tree_.n_node_samples)
    with pytest.raises(TypeError, match="read-only"):
        model.estimators_.append(model[0])


@pytest.mark.parametrize("n_levels", [12, 200])
@pytest.mark.parametrize("is_wide", [False, True])
def test_packed_trees_against_a_plain_walk(n_levels, is_wide):
    frame, signal = mixed_table(500, n_levels)
    frame["time"] = 1.7e9 + np.argsort(np.argsort(signal + frame["smooth"]))  # ties in 32 bits
    model = RandomForestRegressor(3, max_features=2, random_state=0).fit(frame, signal)._model
    columns = np.array(model.schema.encode(frame, "").columns, float)
    is_categorical, trees = model.schema.is_categorical, model.trees
    random = np.random.default_rng(0)
    for feature in np.flatnonzero(~is_categorical):
        if len(thresholds := trees.threshold[trees.feature == feature]):
            on_them = random.choice(thresholds, 100)
            columns[feature, :300] = np.nextafter(on_them, on_them + np.c_[[-1, 0, 1]]).ravel()
    expected = np.empty((500, 3), int)
    for row, tree in np.ndindex(500, 3):
        first, node = trees.split_start[tree], 0
        while node >= 0:
            split = first + node
            value, goes_left = columns[trees.feature[split], row], trees.missing_left[split]
            if is_categorical[trees.feature[split]]:
                goes_left ^= value in trees.levels_of(split)
            elif not np.isnan(value):
                goes_left = value <= trees.threshold[split]
            node = int((trees.left if goes_left else trees.right)[split])
        expected[row, tree] = first + tree + ~node
    labels = np.arange(len(trees.count))
    packed = PackedTrees(trees, labels, is_categorical, model.schema.n_levels, is_wide)
    assert_array_equal(find_labels(Team(), packed, Columns(columns)), expected)


@pytest.mark.parametrize("gap", [[], [np.nan]])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_extra_trees_draw_thresholds_uniformly_in_value(gap, offset):
    x = offset + np.array([*np.linspace(0, 1, 50), 10, *gap])
    forest = ExtraTreesRegressor(500, max_depth=1, random_state=0).fit(
        x[:, None], np.arange(len(x))
    )
    assert stats.kstest(forest._model.trees.threshold, "uniform", (offset, 10)).pvalue > 0.001


def test_rows_never_out_of_bag_are_nan_and_not_scored():
    forest = RandomForestRegressor(3, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest.fit(X, 100 + X[:, 0])
    is_out = np.array([~np.isin(np.arange(600), rows) for rows in forest.estimators_samples_])
    was_out = is_out.any(axis=0)
    totals = np.sum([tree.predict(X) for tree in forest] * is_out, axis=0)
    expected = totals[was_out] / is_out.sum(axis=0)[was_out]
    assert_array_equal(np.isnan(forest.oob_prediction_), ~was_out)
    assert_allclose(forest.oob_prediction_[was_out], expected)
    assert forest.oob_score_ == pytest.approx(r2_score(100 + X[was_out, 0], expected))
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_score_")


@each_forest
def test_zero_weights_and_the_scale_of_weights_change_nothing_out_of_bag(model):
    model.set_params(n_estimators=40, bootstrap=True, max_samples=0.5, oob_score=True)
    weights = np.resize([1.0, 2.0], 600)
    expected = clone(model).fit(X, y, weights)
    model.fit(np.vstack([X + 0.1, X]), np.append(1 - y, y), np.append(0 * y, weights / 2**30))
    assert model.oob_score_ == expected.oob_score_
    assert_array_equal(model.estimators_samples_[0], expected.estimators_samples_[0] + 600)
    assert len(model.estimators_samples_[0]) == 300


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 9}], ids=str)
@pytest.mark.parametrize("bootstrap", [False, True])
def test_class_weights_even_out_the_classes(class_weight, bootstrap):
    forest = RandomForestClassifier(class_weight=class_weight, bootstrap=bootstrap, random_state=0)
    forest.fit(np.zeros((600, 1)), np.arange(600) < 60)
    assert_allclose(forest.predict_proba([[0]]), 0.5, atol=0.01)


@each_forest
def test_a_warm_start_gives_the_forest_of_one_fit(model):
    frame, signal = mixed_table(400)
    model.set_params(bootstrap=True, n_estimators=40)
    expected = clone(model).set_params(oob_score=True).fit(frame, signal > 0)
    model.set_params(n_estimators=3, warm_start=True).fit(frame, signal > 0)
    model.set_params(n_estimators=40, oob_score=True).fit(frame, signal > 0)
    assert_array_equal(output(model, frame), output(expected, frame))
    assert model.oob_score_ == expected.oob_score_
    with pytest.raises(ValueError, match="same rows"):
        model.set_params(n_estimators=41).fit(frame[:99], signal[:99] > 0)
    model.set_params(oob_score=False, monotonic_cst={"few": 1}).fit(frame, signal > 0)
    assert_allclose(model[0].tree_.value, expected[0].tree_.value)
    with pytest.raises(ValueError, match="larger or equal"):
        model.set_params(n_estimators=2).fit(frame, signal > 0)


def test_verbose_draws_a_bar(capsys):
    RandomForestClassifier(7, verbose=1).fit(X, y)
    assert "7/7" in capsys.readouterr().err


def fingerprint(n_jobs):
    frame, signal = mixed_table(1_500, 40)
    frame = frame.assign(**{f"more {n}": signal * np.sin(n * frame["smooth"]) for n in range(1, 7)})
    weights = np.resize([0, 0.3, 1, 7.7], 1_500)
    digest = hashlib.sha256()
    for model in [*TREES, *FORESTS]:
        target = np.digitize(signal, [0, 1]) if is_classifier(model) else signal
        for sample_weight in (None, weights):
            fitted = clone(model).set_params(n_jobs=n_jobs).fit(frame, target, sample_weight)
            for array in [*vars(fitted._model.trees).values(), output(fitted, frame)]:
                digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()


@pytest.fixture(scope="module")
def reference():
    return fingerprint(1)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("n_jobs", [2, 3, 8])
def test_any_number_of_threads(n_jobs, reference):
    assert fingerprint(n_jobs) == reference


def test_a_process_backend(reference):
    from joblib.externals.loky import get_reusable_executor

    try:
        with joblib.parallel_config("loky", n_jobs=2, max_nbytes=0):
            assert fingerprint(None) == reference
    finally:
        get_reusable_executor().shutdown()


def test_the_dask_backend(reference):
    distributed = pytest.importorskip("distributed")
    cluster = {"processes": False, "protocol": "tcp://", "n_workers": 2, "threads_per_worker": 1}
    with distributed.Client(**cluster, dashboard_address="127.0.0.1:0", host="127.0.0.1") as client:
        with joblib.parallel_config("dask"):
            assert fingerprint(None) == reference
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.skipif(BUILD == "baseline", reason="only the portable build is in use")
def test_the_portable_build(reference):
    environment = {"ENSEMBLES_KERNELS": "baseline", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | environment)
    assert printed.split() == [b"baseline", reference.encode()]


if __name__ == "__main__":
    print(BUILD, fingerprint(1))
