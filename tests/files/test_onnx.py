import warnings
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import ensembles as e
from ensembles.data.derived import Formula, Lookup
from ensembles.export import graph, to_onnx
from estimators.catalog import each_estimator, mixed_table, numbers
from estimators.random_problems import problem
from files.examples import EXAMPLES, FRAME, MATRIX, NUMBER, TARGETS, fitted

_TYPES = {"tensor(double)": float, "tensor(int64)": np.int64, "tensor(string)": object}


def session_for(model):
    exported = to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def feed(session, X):
    inputs = session.get_inputs()
    if inputs[0].name == "X":
        return {"X": np.asarray(X, float)}
    columns = {each.name: (X[[each.name]], _TYPES[each.type]) for each in inputs}
    return {
        name: (column.astype(object).fillna("?") if dtype is object else column).to_numpy(dtype)
        for name, (column, dtype) in columns.items()
    }


def assert_agrees(model, X, given=None):
    session = session_for(model)
    first, *probabilities = session.run(None, given or feed(session, X))
    expected = model.predict(X)
    assert first.shape == expected.shape
    if not is_classifier(model):
        assert_allclose(first, expected, rtol=1e-12, atol=1e-12 * np.abs(expected).max())
        return
    shares = model.predict_proba(X)
    shares = shares if isinstance(shares, list) else [shares]
    for found, wanted in zip(probabilities, shares, strict=True):
        assert_allclose(found, wanted, atol=1e-12, strict=True)
    gaps = np.abs(shares[0] - shares[0].max(axis=1, keepdims=True))
    is_clear = (gaps < 1e-12).sum(axis=1) == 1
    assert_array_equal(first[is_clear], expected[is_clear])


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_kind_of_model(name):
    X = pd.concat(
        [
            FRAME,
            FRAME.apply(
                lambda column: column.sample(
                    frac=1, ignore_index=True, random_state=len(column.name)
                )
            ),
        ]
    )
    assert_agrees(fitted(name), X)


@each_estimator
def test_a_mixed_table_with_unseen_levels(model):
    X, signal = mixed_table(900, n_levels=90)
    y = np.digitize(signal, [-0.5, 0.7]) if is_classifier(model) else signal
    assert_agrees(model.fit(X[:300], y[:300]), X)


@each_estimator
def test_rows_on_and_beside_thresholds(model):
    X, y = numbers(200)
    X[:, 1] += 1.7e9
    X[::9, 2], X[::11, 3], X[::13, 3] = np.nan, np.inf, -np.inf
    trees = model.fit(X, y)._model.trees
    rows = []
    for feature, threshold in zip(trees.feature[:60], trees.threshold[:60], strict=True):
        for value in (threshold, *np.nextafter(threshold, [-np.inf, np.inf]), np.nan):
            rows.append(np.where(np.arange(4) == feature, value, X[:30]))
    assert_agrees(model, np.vstack(rows))


@each_estimator
def test_trees_that_are_one_leaf(model):
    X = pd.DataFrame({"text": ["a"] * 40, "number": 1.0})
    assert_agrees(model.fit(X, np.arange(40) % 3), X)
    assert_agrees(model.fit(X[["number"]], np.ones(40)), X[["number"]])


@pytest.mark.parametrize("seed", range(12))
def test_random_sets_of_levels_and_impure_leaves(seed):
    """ONNX Runtime has several forms of a set, and merges nodes that it takes to be alike."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 3, 9, 31, 33, 64, 66, 300], 3)
    X = rng.integers(sizes, size=(1500, 3)) - 1.0
    X[rng.random(X.shape) < 0.03] = np.nan
    y = rng.integers(2 + seed % 5, size=1000)
    forest = e.ExtraTreesClassifier if seed % 2 else e.RandomForestClassifier
    model = forest(4, min_samples_leaf=1 + seed % 3, categorical_features=[0, 1], random_state=0)
    assert_agrees(model.fit(X[:1000], y), np.vstack([X, X + 0.5, -X]))


@pytest.mark.parametrize("seed", range(42))
def test_a_random_problem_after_saving_and_loading(seed, path):
    drawn = problem(seed)
    X, arguments = drawn.X[:300], drawn.arguments.items()
    arguments = {name: None if value is None else value[:300] for name, value in arguments}
    with warnings.catch_warnings(action="ignore"):
        try:
            model = drawn.model.fit(X, drawn.y[:300], **arguments)
        except ValueError:
            model = e.DecisionTreeRegressor().fit(X, drawn.y[:300])
    model.save(path)
    assert_array_equal(e.load(path).predict(X), model.predict(X))
    assert_agrees(e.load(path), X)


def test_the_columns_that_a_fit_derives_survive_a_file_and_an_export(path):
    X, signal = mixed_table(1500, n_levels=60)
    X["a"], X["b"] = np.random.default_rng(1).normal(size=(2, len(X)))
    y = signal + 3 * (X["a"] > X["b"])
    model = e.BoostedTreesRegressor(n_estimators=20, derived_columns=True, random_state=0)
    model.fit(X[:1000], y[:1000]).save(path)
    assert {type(column) for column in model._model.schema.derived} == {Formula, Lookup}
    assert_array_equal(e.load(path).predict(X), model.predict(X))
    assert_agrees(e.load(path), X)


def test_a_root_whose_branch_and_leaf_have_one_number():
    X = np.arange(3.0)[:, np.newaxis]
    for y in ([0, 1, 9], [9, 1, 0]):
        assert_agrees(e.DecisionTreeRegressor().fit(X, y), X)


def test_an_empty_set_of_levels():
    X = np.arange(40.0)[:, np.newaxis] % 2
    model = e.DecisionTreeRegressor(categorical_features=[0]).fit(X, X[:, 0])
    trees = model._model.trees
    trees = replace(trees, set_start=np.zeros(2, np.int64), set_levels=trees.set_levels[:0])
    model._model = replace(model._model, trees=trees)
    assert_agrees(model, X)


_HIST = {"max_iter": 2, "min_samples_leaf": 3}
_FOREST = e.RandomForestClassifier(2, max_depth=2)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (e.GradientBoostingClassifier(loss="exponential", n_estimators=3), "flag"),
        (e.GradientBoostingClassifier(loss="exponential", n_estimators=3, init=_FOREST), "flag"),
        (e.GradientBoostingClassifier(n_estimators=3, init=_FOREST), "word"),
        (e.GradientBoostingClassifier(n_estimators=3, init=DummyClassifier()), "word"),
        (e.GradientBoostingRegressor(n_estimators=3, init="zero"), "number"),
        (e.BaggingClassifier(_FOREST, 4, max_samples=4, max_features=2), "word"),
        (e.BaggingClassifier(e.AdaBoostClassifier(n_estimators=2), 2), "flag"),
        (e.BaggingRegressor(n_estimators=2), "numbers"),
        (e.AdaBoostClassifier(_FOREST, n_estimators=3), "word"),
        (e.AdaBoostClassifier(n_estimators=9), "flag"),
        (e.AdaBoostRegressor(e.HistGradientBoostingRegressor(**_HIST), n_estimators=4), "number"),
        (e.BoostedTreesRegressor(n_estimators=2, multi_strategy="multi_output_tree"), "numbers"),
        (e.BoostedTreesRegressor("quantile", quantile=[0.3], n_estimators=2), "number"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_links_and_ensembles_of_ensembles(model, target):
    for X in (FRAME, MATRIX):
        assert_agrees(clone(model).set_params(random_state=0).fit(X, TARGETS[target]), X)


@np.errstate(divide="ignore", invalid="ignore")
def test_the_standards_own_evaluator_agrees():
    for name in ("hist_classifier", "boosted_derived", "extra_classifier", "adaboost_regressor"):
        session, model = session_for(fitted(name)), to_onnx(fitted(name))
        given = feed(session, FRAME)
        assert_allclose(
            ReferenceEvaluator(model).run(None, given)[-1], session.run(None, given)[-1]
        )


def test_the_names_and_shapes_of_inputs_and_outputs():
    def interface(model):
        session = session_for(model)
        return [
            (each.name, each.shape[1:]) for each in session.get_inputs() + session.get_outputs()
        ]

    assert interface(e.DecisionTreeRegressor().fit(MATRIX, NUMBER)) == [
        ("X", [4]),
        ("prediction", []),
    ]
    X = pd.DataFrame({"label": ["a", "b"], "": [1, 2], "x1": 0, "größe / m²": 0})
    assert interface(e.DecisionTreeClassifier().fit(X, [0, 1])) == [
        *((name, [1]) for name in ("label", "x1_", "x1", "größe / m²")),
        ("label_", []),
        ("probabilities", [2]),
    ]
    assert interface(e.DecisionTreeRegressor().fit([[1, "a"]], [0]))[:2] == [
        ("x0", [1]),
        ("x1", [1]),
    ]


@pytest.mark.parametrize(
    "levels",
    [
        ["", " ", "é", "e\u0301", "😀", "a\x00b", "a"],
        [-np.inf, -0.0, 0.1, float(np.float32(0.1)), 1e300, np.inf],
        [2**63 - 1, 2**63 - 2, 0, -(2**63)],
        [False, True],
    ],
    ids=["text", "floats", "huge", "booleans"],
)
def test_levels_are_matched_exactly(levels):
    X = pd.DataFrame({"level": pd.Categorical(levels)})
    assert_agrees(e.DecisionTreeRegressor().fit(X, np.arange(len(X))), X)


def test_dates_are_microseconds():
    days = pd.Series(pd.date_range("2024", periods=6))
    X = pd.DataFrame({"day": days[::-1].to_numpy(), "level": pd.Categorical(days)})
    given = np.column_stack([days[::-1], days]).astype("M8[us]").astype(np.int64).astype(float)
    model = e.ExtraTreesRegressor(5, random_state=0).fit(X, np.arange(6) % 4)
    assert_agrees(model, X, {"X": given})


@pytest.mark.parametrize("labels", [["no", "yés"], [False, True], [-7, 2**62], [0.0, 2.0]], ids=str)
def test_labels_keep_their_values_and_kind(labels):
    for y in (np.array(labels), np.array(labels, object)):
        session = session_for(e.DecisionTreeClassifier().fit([[0], [1]], y))
        found = session.run(["label"], {"X": np.array([[0.0], [1.0]])})[0].tolist()
        assert found == labels
        assert type(found[0]) is type(labels[0])


def test_a_model_of_sparse_rows_takes_them_dense():
    X = scipy.sparse.random(200, 50, 0.1, "csr", random_state=0)
    model = e.RandomForestRegressor(3, random_state=0).fit(X, X.sum(axis=1).A1)
    assert_agrees(model, X.toarray())


def test_pure_leaves_do_not_multiply_the_trees_by_the_classes():
    X, _ = numbers(400)
    model = e.RandomForestClassifier(3, random_state=0).fit(X, np.arange(400) % 40)
    assert to_onnx(model).ByteSize() < 50 * len(model._model.trees.feature)


class Shifted(e.DecisionTreeRegressor):
    def predict(self, X):
        return super().predict(X) + 1


def column_of(*levels):
    return pd.DataFrame({"code": pd.Categorical(pd.Series(levels * 2, dtype=object))})


@pytest.mark.parametrize(
    ("model", "X", "y", "named"),
    [
        (e.BaggingRegressor(Ridge(), 2), None, None, "a member is a sklearn.Ridge"),
        (e.GradientBoostingRegressor(init=Ridge(), n_estimators=1), None, None, "init is a sk"),
        (make_pipeline(e.DecisionTreeRegressor()), None, None, "it is a sklearn.Pipeline"),
        (Shifted(), None, None, "Shifted has a predict method"),
        (e.DecisionTreeRegressor(), column_of("a", 1), None, "'code' mixes numbers and text"),
        (
            e.DecisionTreeRegressor(),
            column_of(2**70, 1),
            None,
            "'code' has levels that fit neither",
        ),
        (e.DecisionTreeRegressor(), column_of("\udc80", "a"), None, "not valid Unicode"),
        (e.DecisionTreeClassifier(), None, np.array([1, 2**70] * 2, object), "do not fit int64"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(model, X, y, named):
    model.fit(np.eye(4) if X is None else X, np.arange(4) % 2 if y is None else y)
    with pytest.raises(ValueError, match=f"cannot be exported to ONNX.*{named}"):
        to_onnx(model)


def test_unfitted_and_oversized_models_are_refused(monkeypatch):
    with pytest.raises(NotFittedError):
        to_onnx(e.BoostedTreesRegressor())
    monkeypatch.setattr(graph, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="holds 2 GB"):
        to_onnx(fitted("forest_regressor"))
