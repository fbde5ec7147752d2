import copy
import os
import pickle
import stat
import zipfile
from collections import Counter
from functools import cached_property

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import ensembles
from ensembles import (
    AdaBoostRegressor,
    BaggingRegressor,
    BoostedTreesRegressor,
    DecisionTreeClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from ensembles.estimators.stored import documents
from estimators.catalog import each_estimator, mixed_table, numbers, output
from files.examples import EXAMPLES, FRAME, MATRIX, NUMBER, TARGETS, answers, fitted, residuals

each_example = pytest.mark.parametrize("name", EXAMPLES)


@pytest.fixture
def reloaded(path):
    def reload(model):
        model.save(path)
        return ensembles.load(path)

    return reload


def caches(model):
    cls = type(model)
    return {name for name in dir(cls) if isinstance(getattr(cls, name), cached_property)}


@each_example
def test_the_whole_estimator_comes_back(name, reloaded, path):
    model = fitted(name)
    for twin in (reloaded(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert type(twin) is type(model)
        assert vars(twin).keys() >= vars(model).keys() - caches(model)
        assert repr(twin) == repr(model) or name == "boosted_own_loss"
        assert answers(twin) == answers(model)
        for attribute in dir(model):
            value = getattr(model, attribute, None) if attribute[0] != "_" == attribute[-1] else 0
            if attribute == "estimators_" and value is not None:
                assert list(map(repr, twin.estimators_)) == list(map(repr, value))
            elif hasattr(value, "predict"):
                assert type(getattr(twin, attribute)) is type(value)
            elif attribute[0] != "_" == attribute[-1]:
                assert_equal(getattr(twin, attribute, None), value, attribute)
        twin.save(path.with_name("again"))
        assert path.with_name("again").read_bytes() == path.read_bytes()


@each_estimator
def test_a_mixed_table_and_an_unfitted_estimator(model, reloaded):
    X, signal = mixed_table(400, n_levels=70)
    with pytest.raises(NotFittedError):
        reloaded(model).predict(X)
    model.fit(X, signal > 0 if is_classifier(model) else signal)
    twin = reloaded(model)
    assert_array_equal(output(twin, X), output(model, X))
    assert_array_equal(output(twin, X[:1]), output(model, X[:1]))
    assert_array_equal(twin.apply(X), model.apply(X))


WARM = [name for name, (model, *_) in EXAMPLES.items() if "warm_start" in vars(model)]


@pytest.mark.parametrize("name", WARM)
def test_a_warm_start_goes_on_as_if_never_saved(name, reloaded):
    size = "max_iter" if name.startswith("hist") else "n_estimators"
    _, target, *arguments = EXAMPLES[name]
    results = []
    for model in (copy.copy(fitted(name)), reloaded(fitted(name))):
        model.set_params(**EXAMPLES[name][0].get_params(deep=False))
        model.set_params(warm_start=True, random_state=0, **{size: 8})
        results.append(answers(model.fit(FRAME, TARGETS[target], **dict(*arguments))))
    assert results[0] == results[1]


@pytest.mark.parametrize("name", ["forest_regressor", "bagging_classifier", "adaboost_regressor"])
def test_a_member_can_be_saved_alone(name, reloaded):
    member = fitted(name).estimators_[1]
    assert_array_equal(reloaded(member).tree_.value, member.tree_.value)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "\x00b\udc80😀"], object),
        np.array(["no", "yes"]),
        np.array([-3, 7], np.int8),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([1, 2**80], object),
        np.array([0, 1], ">f4"),
        np.array([False, True]),
    ],
    ids=str,
)
def test_labels_keep_their_values_and_type(labels, reloaded):
    model = DecisionTreeClassifier().fit([[0], [1]], labels)
    predicted = reloaded(model).predict([[0], [1]])
    assert predicted.tolist() == labels.tolist()
    assert predicted.dtype.kind == model.classes_.dtype.kind


def test_levels_of_every_kind(reloaded):
    X = pd.DataFrame(
        {
            "text": ["", '"\\', "\n", "é"],
            "float": pd.Categorical([-np.inf, 0.1, 5e-324, np.inf]),
            "huge": pd.Categorical([2**63 - 1, 2**63 - 2, 0, -1]),
            "mixed": pd.Categorical(["a", 1, 2.5, "b"]),
            "day": pd.Categorical(pd.date_range("2020", periods=4, tz="UTC")),
            "time": pd.to_timedelta([1, 2, 3, 4]),
            "empty": [None] * 4,
        }
    )
    model = DecisionTreeClassifier().fit(X, [0, 1, 2, 3])
    assert reloaded(model)._model.schema == model._model.schema


@pytest.mark.parametrize(
    "parameters",
    [
        {"categorical_features": FRAME.columns[2:4]},
        {"categorical_features": pl.Series(["colour", "floor"])},
        {"categorical_features": range(2, 4), "max_iter": np.int16(2), "tol": np.float32(0.5)},
        {"categorical_features": (FRAME.dtypes != "float64")},
        {"interaction_cst": [{0, 1}, (2, 3)], "monotonic_cst": {"size": 1}},
        {"class_weight": Counter({np.True_: 2, False: 1})},
        {"random_state": np.random.RandomState(1), "max_features": 0.5},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_parameters_mean_the_same_after_loading(parameters, reloaded):
    model = HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=3, random_state=0)
    twin = reloaded(model.set_params(**parameters))
    first, second = (clone(each).fit(FRAME, TARGETS["flag"]) for each in (model, twin))
    assert answers(first) == answers(second)


def test_metadata_requests_and_own_attributes_are_kept(reloaded):
    with sklearn.config_context(enable_metadata_routing=True):
        model = RandomForestRegressor().set_fit_request(sample_weight="exposure")
    model.notes = {"version": 3, "cutoff": float("inf")}
    twin = reloaded(model)
    assert twin.get_metadata_routing().fit.requests == {"sample_weight": "exposure"}
    assert twin.notes == model.notes
    model.notes = FRAME
    with pytest.raises(TypeError, match="notes would lose its labels"):
        reloaded(model)


def test_state_that_the_format_lacks_is_noticed(path):
    model = copy.copy(fitted("tree_regressor"))
    model._new_state = 1
    with pytest.raises(TypeError, match="_new_state is not part of the format"):
        model.save(path)


def test_attributes_that_would_not_load_are_refused_when_saving(path):
    model = copy.copy(fitted("forest_classifier"))
    model.classes_ = np.arange(3)
    with pytest.raises(TypeError, match=r"attributes disagree \(classes_"):
        model.save(path)


def test_the_initial_estimator_still_predicts(reloaded):
    for name in ("classic_classifier", "classic_regressor"):
        assert answers(reloaded(fitted(name)).init_) == answers(fitted(name).init_)


def constant_score(*_):
    return 1.0


class Subclass(RandomForestRegressor):
    pass


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (BaggingRegressor(Ridge(), 2), r"parameters.estimator is of type sklearn.Ridge"),
        (AdaBoostRegressor(Ridge(), n_estimators=2), "Ridge"),
        (GradientBoostingRegressor(init=Ridge(), n_estimators=2), "init is of type sklearn.Ridge"),
        (Subclass(2), "Subclass"),
    ],
)
def test_code_is_refused_by_name_but_pickles(model, named, path):
    X, y = numbers(60)
    model.fit(X, y)
    with pytest.raises(TypeError, match=named):
        model.save(path)
    assert not list(path.parent.iterdir())
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


class Halves:
    def get_n_splits(self, *_):
        return 1

    def split(self, X, *_):
        yield np.arange(0, len(X), 2), np.arange(1, len(X), 2)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("scoring", constant_score, "constant_score"),
        ("loss", residuals, "residuals"),
        ("cv", Halves(), "Halves"),
    ],
)
def test_code_that_only_fit_needs_is_left_out_and_asked_for_again(name, value, named, reloaded):
    model = BoostedTreesRegressor(n_estimators=2, early_stopping=True, random_state=0)
    model.set_params(**{name: value}).fit(MATRIX, NUMBER)
    twin = reloaded(reloaded(model))
    assert answers(twin, MATRIX) == answers(model, MATRIX)
    with pytest.raises(ValueError, match=f"lacks '{named}'.*set_params"):
        twin.fit(MATRIX, NUMBER)
    twin.set_params(**{name: value}).fit(MATRIX, NUMBER)
    assert answers(twin, MATRIX) == answers(model, MATRIX)


def test_a_scorer_can_save_the_model_so_far(reloaded):
    def scorer(model, X, y):
        if len(seen) == 2:
            assert_array_equal(reloaded(model).predict(X), model.predict(X))
        seen.append(0)
        return len(seen)

    seen = []
    HistGradientBoostingRegressor(max_iter=3, early_stopping=True, scoring=scorer).fit(
        MATRIX, NUMBER
    )
    assert len(seen) > 2


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file(error, path, monkeypatch):
    fitted("hist_regressor").save(path)
    before = path.read_bytes()

    def fail(_):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        fitted("forest_regressor").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_failure_to_write_the_start_of_a_large_file_is_not_lost(path, monkeypatch):
    errors = [OSError(5, "Input/output error")]

    def fail_once(_):
        if errors:
            raise errors.pop()

    model = copy.copy(fitted("tree_regressor"))
    model.ballast = np.arange(1e6)
    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(OSError, match="Input/output"):
        model.save(path)
    assert not list(path.parent.iterdir())
    model.save(path)
    assert_array_equal(ensembles.load(path).ballast, model.ballast)


def test_saving_again_keeps_links_and_permissions(path):
    fitted("hist_regressor").save(str(path))
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    fitted("tree_regressor").save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert answers(ensembles.load(path)) == answers(fitted("tree_regressor"))


def test_bad_paths_are_named(path):
    with pytest.raises(FileNotFoundError, match="model/deeper"):
        fitted("tree_regressor").save(path / "deeper")
    with pytest.raises(OSError, match="not a regular file"):
        fitted("tree_regressor").save(path.parent)
    with pytest.raises(FileNotFoundError):
        ensembles.load(path)


def test_any_zip_reader_opens_the_file(path):
    fitted("forest_classifier").save(path)
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        assert archive.namelist() == ["model.json", "arrays.bin"]


def test_size_follows_the_model_and_not_the_table(path):
    X, y = numbers(5000)
    RandomForestRegressor(50, max_depth=1).fit(X, y, np.arange(5000.0)).save(path)
    assert path.stat().st_size < 150_000  # the weights are there once, not once a tree
    wide = scipy.sparse.eye(20, 100_000, format="csr")
    DecisionTreeClassifier().fit(wide, np.arange(20) % 2).save(path)
    assert path.stat().st_size < 110_000


def test_a_newer_format_is_refused_in_files_and_pickles(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(documents, "FORMAT", documents.FORMAT + 1)
        fitted("tree_regressor").save(path)
        pickled = pickle.dumps(fitted("tree_regressor"))
    for read in (lambda: ensembles.load(path), lambda: pickle.loads(pickled)):
        with pytest.raises(ValueError, match=r"newer format.*Upgrade"):
            read()


def test_a_pickle_names_no_private_class_and_can_be_mapped(path):
    assert b"ensembles.model" not in pickle.dumps(fitted("forest_regressor"))
    joblib.dump(fitted("adaboost_regressor"), path)
    assert answers(joblib.load(path, mmap_mode="r")) == answers(fitted("adaboost_regressor"))
