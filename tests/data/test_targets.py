"""Labels, numeric targets and weights."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import DataConversionWarning
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.class_weight import compute_sample_weight

from ensembles.data import (
    apply_class_weight,
    encode_classes,
    match_classes,
    numeric_target,
    row_weights,
)

CONTAINERS = [
    list,
    np.array,
    pd.Series,
    pd.Categorical,
    lambda values: pd.Series(values, dtype="category"),
    pl.Series,
    pa.array,
    lambda values: pa.chunked_array([values[:1], values[1:]]),
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "labels",
    [
        [2, 0, 2],
        [True, False, True],
        [3.0, -1.0, 3.0],
        ["dog", "mouse", "cat"],
        [5, 5, 5],
        [2**62 + 1, 2**62, 0],
        np.int32([127, -128, 0]),
        np.float32([1, 0, 1]),
    ],
    ids=str,
)
def test_classes_are_those_of_scikit_learn(labels, container):
    y = container(labels)
    classes, codes = encode_classes(y, 3)
    encoder = LabelEncoder().fit(np.asarray(y))
    assert_array_equal(classes, encoder.classes_, strict=True)
    assert_array_equal(codes, encoder.transform(labels).astype(np.uint8), strict=True)
    assert_array_equal(match_classes(container(labels[1:]), classes, 2), codes[1:], strict=True)


@pytest.mark.parametrize(("n_classes", "dtype"), [(256, "u1"), (257, "u2")])
def test_class_codes_are_narrow(n_classes, dtype):
    y = np.arange(n_classes)
    assert_array_equal(encode_classes(y, n_classes)[1], y.astype(dtype), strict=True)


def test_labels_are_matched_by_value():
    assert_array_equal(match_classes([2.0, 0.0], np.array([0, 2]), 2), [1, 0])
    with pytest.raises(ValueError, match="y_val contains previously unseen labels: '2'"):
        match_classes(["2"], np.array([0, 2]), 1)


@pytest.mark.parametrize("y", [[0.5, 1], pd.Categorical([0.5, 1]), ["a", 1], [dt.date.min] * 2])
def test_unknown_label_types(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        encode_classes(y, 2)


@pytest.mark.parametrize("read", [encode_classes, numeric_target])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None"),
        ([1, np.nan], "y contains NaN.*row 1"),
        ([1, None], "y contains NaN.*row 1"),
        (pd.array([1, None]), "y contains NaN.*row 1"),
        (pl.Series([True, None]), "y contains NaN.*row 1"),
        (pa.array([None, None], pa.int8()), "y contains NaN.*row 0"),
        (np.ma.array([1, 2], mask=[0, 1]), "y contains NaN.*row 1"),
        (["a", np.nan], "y contains NaN.*row 1|y must hold numbers"),
        ([1, np.inf], "y contains infinity"),
        ([1j, 2], "Complex data not supported"),
        ([1], r"inconsistent numbers of samples: \[2, 1\]"),
        (np.ones((2, 2)), "y should be a 1d array"),
        (1, "y should be a 1d array"),
    ],
)
def test_bad_targets(read, y, message):
    with pytest.raises(ValueError, match=message):
        read(y, 2)


@pytest.mark.parametrize(
    "y", [[[1], [0]], np.array([[1], [0]]), pd.DataFrame([1, 0]), pl.DataFrame({"y": [1, 0]})]
)
def test_column_vector_warns(y):
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert_array_equal(encode_classes(y, 2)[1], [1, 0])
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert_array_equal(numeric_target(y, 2), [1.0, 0.0], strict=True)


@pytest.mark.parametrize("container", CONTAINERS)
def test_numeric_targets_and_weights(container):
    for read in numeric_target, row_weights:
        assert_array_equal(read(container([3, 0]), 2), [3.0, 0.0], strict=True)


def test_targets_are_copied_only_if_they_must_be():
    y = np.arange(6.0)
    assert numeric_target(y, 6) is y
    assert row_weights(y, 6) is y
    assert np.shares_memory(numeric_target(y.reshape(3, 2), 3, multi_output=True), y)
    assert numeric_target(y[::2], 3).flags.c_contiguous


@pytest.mark.parametrize("container", [list, np.asfortranarray, pd.DataFrame])
def test_several_outputs(container):
    y = numeric_target(container([[1, 2], [3, 4]]), 2, multi_output=True)
    assert_array_equal(y, [[1.0, 2.0], [3.0, 4.0]], strict=True)
    assert y.flags.c_contiguous
    with pytest.raises(ValueError, match=r"y contains NaN.*row 1"):
        numeric_target(container([[1, 2], [3, np.nan]]), 2, multi_output=True)


def test_scalar_and_absent_weights():
    assert row_weights(None, 2) is None
    assert_array_equal(row_weights(3, 2), [3.0, 3.0], strict=True)


@pytest.mark.parametrize(
    "weights", [[1, -1], [1, np.nan], [1, np.inf], [0, 0], [1], [[1], [1]], ["a", "b"], 0, -1, "a"]
)
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight_val"):
        row_weights(weights, 2, "sample_weight_val")


@pytest.mark.parametrize("class_weight", ["balanced", {"b": 3}, {"a": 1, "b": 0, "absent": 2}])
def test_class_weights_are_those_of_scikit_learn(class_weight):
    y, weights = ["a", "b", "a", "a"], np.array([1.0, 2, 3, 4])
    classes, codes = encode_classes(y, 4)
    expected = compute_sample_weight(class_weight, y)
    assert_allclose(apply_class_weight(class_weight, classes, codes, None), expected)
    assert_allclose(apply_class_weight(class_weight, classes, codes, weights), expected * weights)
    assert apply_class_weight(None, classes, codes, weights) is weights


def test_balance_ignores_rows_of_zero_weight():
    classes, codes = encode_classes([0, 0, 1, 1, 2], 5)
    weights = apply_class_weight("balanced", classes, codes, np.array([1.0, 1, 1, 0, 0]))
    assert_array_equal(weights, [0.75, 0.75, 1.5, 0, 0])


@pytest.mark.parametrize(
    "class_weight", ["even", {0: 1, 1: 2}, {"a": -1}, {"a": np.nan}, {"a": "1"}, {"a": 0, "b": 0}]
)
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        apply_class_weight(class_weight, *encode_classes(["a", "b"], 2), None)
