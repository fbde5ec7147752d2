"""Which columns are categorical, and what their levels are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ensembles.data import Schema

FRAME = pd.DataFrame({"x": [0.5, 1.5], "id": [7, 3], "grade": pd.Categorical([20, 10])})


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("from_dtype", [False, False, True]),
        (None, [False, False, False]),
        ([], [False, False, False]),
        (["id"], [False, True, False]),
        (FRAME.columns[1:], [False, True, True]),
        (np.uint8([1]), [False, True, False]),
        ([True, False, True], [True, False, True]),
    ],
)
def test_categorical_features(spec, expected):
    schema, table = Schema.fit(FRAME, spec)
    assert_array_equal(schema.is_categorical, expected)
    assert_array_equal(table.columns[2], [1, 0] if expected[2] else [20, 10])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("id", "must be 'from_dtype', None, or a list"),
        ([b"hello"], "bool, int or str, got: bytes40."),
        (np.array([b"id", 1.3], object), "bool, int or str, got: bytes, float."),
        (["id", 0], "bool, int or str, got: int, str."),
        ([0, -1], r"indices must be in \[0, n_features - 1\]"),
        ([3], r"indices must be in \[0, n_features - 1\]"),
        ([True], r"mask must have shape \(n_features,\)"),
        (["Id"], "item value 'Id' which is not a valid feature name of the training data."),
    ],
)
def test_bad_categorical_features(spec, message):
    with pytest.raises(ValueError, match=message):
        Schema.fit(FRAME, spec)


def test_names_need_a_frame():
    with pytest.raises(ValueError, match="fitted on data without feature names"):
        Schema.fit([[1]], ["a"])


@pytest.mark.parametrize("spec", [None, [0]])
def test_text_cannot_be_numeric(spec):
    with pytest.raises(ValueError, match=r"Column 1 of X holds text \('a'\)"):
        Schema.fit([[1, "a"]], spec)


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f8", "Int32", "category", object])
def test_equal_numbers_are_one_level(dtype):
    schema, _ = Schema.fit(pd.DataFrame({"x": pd.Categorical([10, 1, 2], [10, 5, 2, 1])}))
    assert schema.levels == ((1, 2, 10),)
    for repeats in 1, 20:
        X = pd.DataFrame({"x": [10, 5, 1] * repeats}).astype(dtype)
        assert_array_equal(schema.encode(X, "Model").columns[0], [2, -1, 0] * repeats)


@pytest.mark.parametrize(
    "pool",
    [
        np.int8([-128, 0, 127]),
        np.int64([-(2**63), 2**63 - 1]),
        np.uint64([2**64 - 1, 2**64 - 2]),
        np.float32([-np.inf, -0.0, 0.0, 0.25, np.inf]),
        np.float64([np.inf]),
        np.float64([-2, 0.5, 3]),
    ],
)
def test_numeric_levels_agree_with_numpy(pool):
    column = np.random.default_rng(0).choice(pool, 100)
    schema, table = Schema.fit(column[:, None], [0])
    levels, codes = np.unique(column, return_inverse=True)
    assert schema.levels[0] == tuple(levels.tolist())
    assert_array_equal(table.columns[0], codes)


@pytest.mark.parametrize(("n_levels", "dtype"), [(128, "i1"), (129, "i2"), (32_769, "i4")])
def test_codes_are_narrow(n_levels, dtype):
    _, table = Schema.fit(np.arange(n_levels)[:, None], [0])
    assert_array_equal(table.columns[0], np.arange(n_levels).astype(dtype), strict=True)


def test_numbers_among_words():
    schema, table = Schema.fit([["b"], [1], ["a"], [1.0]])
    assert schema.levels == ((1, "a", "b"),)
    assert_array_equal(table.columns[0], [2, 0, 1, 0])
    assert_array_equal(schema.encode(np.ones((1, 1)), "Model").columns, [[0]])


def test_an_empty_column_has_no_kind():
    text, empty = pd.DataFrame({"x": ["a", "b"]}), pd.DataFrame({"x": [np.nan, np.nan]})
    assert_array_equal(Schema.fit(text)[0].encode(empty, "Model").columns, [[-1, -1]])
    assert_array_equal(Schema.fit(empty)[0].encode(text, "Model").columns, [[np.nan, np.nan]])
