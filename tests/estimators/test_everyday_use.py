"""What users do with any estimator, and the mistakes that they make."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensembles import AdaBoostClassifier
from estimators.catalog import each_estimator, mixed_table, numbers, output, variant

X, y = numbers()


def first_is(value, array):
    return np.append(value, array[1:])


@each_estimator
def test_pickle_and_copy(model):
    frame, signal = mixed_table(600)
    expected = output(model.fit(frame, signal > 0), frame)
    for twin in [pickle.loads(pickle.dumps(model)), deepcopy(model)]:
        assert_array_equal(output(twin, frame), expected)
        assert_array_equal(twin.feature_importances_, model.feature_importances_)


@each_estimator
@pytest.mark.parametrize("size", [1, 7, 25, 33])
def test_a_few_rows_get_the_same_answer_as_in_a_batch(model, size):
    frame, signal = mixed_table(600)
    for table in [frame, frame.drop(columns="shop").to_numpy(float)]:
        expected = output(model.fit(table, signal > 0), table)
        for start in range(0, 300, 30):
            rows = slice(start, start + size)
            assert_array_equal(output(model, table[rows]), expected[rows])


@each_estimator
def test_the_dtype_and_layout_of_x_do_not_matter(model):
    whole = np.clip(X * 10 + 50, 0, 100).round()
    expected = output(clone(model).fit(whole, y), whole)
    for same in [
        *(whole.astype(dtype) for dtype in ["u1", "i2", "i8", "f2", "f4", ">f8", object]),
        np.asfortranarray(whole),
        np.repeat(whole[::-1], 2, axis=1)[::-1, ::2],
        whole.tolist(),
    ]:
        assert_array_equal(output(model.fit(same, y), same), expected)


@each_estimator
def test_nothing_to_learn_from(model):
    assert_array_equal(model.fit([[1.0]], [3]).predict([[0.0], [np.nan]]), [3, 3])
    predicted = output(model.fit(np.ones_like(X), y), X).reshape(len(X), -1)
    if not isinstance(model, AdaBoostClassifier):  # whose votes are not calibrated
        assert_allclose(predicted[:, -1], y.mean(), atol=0.02)
    assert_array_equal(model.feature_importances_, np.zeros(4))


@each_estimator
def test_a_refit_forgets_the_earlier_fit(model):
    frame, signal = mixed_table(600)
    model.fit(frame, np.digitize(signal, [0, 1]))
    assert model.feature_names_in_.tolist() == list(frame)
    assert model.is_categorical_.tolist() == [name == "shop" for name in frame]
    assert_array_equal(output(model.fit(X, y), X), output(clone(model).fit(X, y), X))
    assert not hasattr(model, "feature_names_in_")
    assert model.is_categorical_ is None


@each_estimator
def test_pipeline_and_grid_search(model):
    pipeline = make_pipeline(StandardScaler(), model)
    name = next(name for name in pipeline.get_params() if name.endswith("__min_samples_leaf"))
    search = GridSearchCV(pipeline, {name: [400, 20]}, cv=3).fit(X, y)
    assert search.best_params_ == {name: 20}
    scores = cross_val_score(variant(pipeline, **search.best_params_), X, y, cv=3)
    assert search.best_score_ == pytest.approx(scores.mean())


@each_estimator
def test_partial_dependence(model):
    model.fit(X, (X[:, 1] > 0).astype(int))
    curve = partial_dependence(model, X, [1], grid_resolution=4)["average"]
    assert_allclose(curve, [[0, 0, 1, 1]], atol=0.12 if type(model) is AdaBoostClassifier else 0.05)


@each_estimator
def test_use_before_fit(model):
    for use in [model.predict, model.apply, lambda _: model.feature_importances_]:
        with pytest.raises(NotFittedError):
            use(X)


@each_estimator
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": X[:, 0]}, "2D"),
        ({"X": X[:, :, None]}, "3D"),
        ({"X": X[:0], "y": y[:0]}, "0 sample"),
        ({"X": X[:, :0]}, "0 feature"),
        ({"X": X + 1j}, "Complex"),
        ({"y": None}, "y is None"),
        ({"y": y[1:]}, "y must have one value for each row"),
        ({"X": pd.DataFrame({"other": X[:, 0]}), "y": first_is(np.nan, y)}, "y contains NaN"),
        ({"y": first_is(np.inf, y)}, "y contains infinity"),
        ({"sample_weight": first_is(-1, y)}, "Negative .*sample_weight"),
        ({"sample_weight": first_is(np.nan, y)}, "sample_weight contains NaN"),
        ({"sample_weight": 0 * y}, "sample_weight is zero"),
        ({"sample_weight": y[1:]}, "sample_weight.shape"),
    ],
)
def test_bad_data_is_named_and_leaves_the_model_usable(model, arguments, cause):
    expected = output(model.fit(X, y), X)
    with pytest.raises(ValueError, match=cause):
        model.fit(**{"X": X, "y": y, **arguments})
    assert_array_equal(output(model, X), expected)


@each_estimator
def test_every_parameter_is_checked(model):
    expected = output(model.fit(X, y), X)
    for name, value in model.get_params(deep=False).items():
        for wrong in [object(), "nonsense", np.nan, -1.5]:
            with pytest.raises((ValueError, TypeError), match=name):
                model.set_params(**{name: wrong}).fit(X, y)
        assert_array_equal(output(model.set_params(**{name: value}), X), expected)


@each_estimator
def test_predicting_from_the_wrong_shape(model):
    model.fit(X, y)
    for wrong, cause in [(X[:1, :3], "3 features"), (X[0], "2D"), (X[:0], "0 sample")]:
        with pytest.raises(ValueError, match=cause):
            model.predict(wrong)
