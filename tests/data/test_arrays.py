"""NumPy arrays, lists of rows and lists of dicts."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ensembles.data import Schema

NAN = np.nan
LAYOUTS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-2],
    "broadcast": lambda X: np.broadcast_to(X[:1], X.shape),
    "unmasked": np.ma.array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", "?bhilqBHILQfd")
def test_readable_matrix_is_viewed(dtype, layout):
    X = LAYOUTS[layout](np.arange(12).reshape(4, 3).astype(dtype))
    X.flags.writeable = False
    schema, table = Schema.fit(X)
    assert schema.plain_levels is not None
    assert schema.names is None
    for columns in table.columns, schema.encode(X, "Model").columns:
        assert type(columns) is np.ndarray
        assert np.shares_memory(columns, X)
        assert_array_equal(columns, X.T)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("f2", "f4"), ("g", "f8"), (">f4", "f4"), (">f8", "f8"), (">i2", "i2"), ("O", "i8")],
)
def test_other_matrices_take_the_narrowest_type(dtype, expected):
    _, table = Schema.fit(np.array([[1, 2], [3, 4]], dtype))
    assert [column.dtype for column in table.columns] == [expected] * 2
    assert_array_equal(table.columns, [[1, 3], [2, 4]])


def test_unaligned_matrix_is_copied():
    X = np.zeros(33, np.uint8)[1:].view(np.float64).reshape(2, 2)
    X[:] = [[1, 2], [3, 4]]
    columns = Schema.fit(X)[1].columns
    assert all(column.flags.aligned for column in columns)
    assert_array_equal(columns, X.T)


@pytest.mark.parametrize("dtype", ["i1", "f8", "O"])
def test_masked_is_missing(dtype):
    X = np.ma.array([[1, 7], [2, 8], [3, 9]], dtype, mask=[[0, 1], [1, 0], [0, 0]])
    schema, table = Schema.fit(X, [1])
    assert schema.levels == (None, (8, 9))
    assert_array_equal(table.columns, [[1, NAN, 3], [-1, 0, 1]])
    assert_array_equal(schema.encode(list(X), "Model").columns, table.columns)
    assert_array_equal(X.data, [[1, 7], [2, 8], [3, 9]])


def test_numeric_columns_beside_a_categorical_one_are_viewed():
    X = np.array([[0.5, 7], [1.5, NAN], [2.5, -3]], np.float32)
    schema, table = Schema.fit(X, [1])
    assert np.shares_memory(table.columns[0], X)
    assert_array_equal(table.columns[1], np.int8([1, -1, 0]), strict=True)
    assert_array_equal(schema.is_categorical, [False, True], strict=True)
    assert_array_equal(schema.n_levels, np.int32([0, 2]), strict=True)
    assert schema.plain_levels == (None, (-3.0, 7.0))


def test_python_numbers_of_every_type():
    cells = [Decimal("0.1"), Fraction(1, 4), True, np.uint8(3), -(10**400), np.inf]
    gaps = [None, NAN, pd.NA, pd.NaT, Decimal("NaN"), np.ma.masked]
    rows = [[cell] for cell in cells + gaps]
    expected = [[0.1, 0.25, 1, 3, -np.inf, np.inf] + [NAN] * len(gaps)]
    schema, table = Schema.fit(rows)
    assert_array_equal(table.columns, expected)
    assert_array_equal(schema.encode(rows, "Model").columns, expected)


@pytest.mark.parametrize("container", [list, lambda rows: np.array(rows, object)])
def test_rows_with_text(container):
    schema, table = Schema.fit(container([[1, "b"], [2.5, None], [None, "a"]]))
    assert schema.levels == (None, ("a", "b"))
    assert_array_equal(table.columns, [[1, 2.5, NAN], [1, -1, 0]])
    encoded = schema.encode(container([[3, "new"], [NAN, "b"]]), "Model")
    assert_array_equal(encoded.columns, [[3, NAN], [-1, 1]])


@pytest.mark.parametrize("n_levels", [2, 200])
@pytest.mark.parametrize("dtype", ["U", "S", "T", "O"])
def test_string_arrays_agree_with_numpy(dtype, n_levels):
    words = [f"w{i}" for i in np.random.default_rng(0).integers(n_levels, size=3000)]
    words[1], words[3] = "a rare one", "z, rare too"
    schema, table = Schema.fit(np.array(words, dtype)[:, None])
    levels, codes = np.unique(words, return_inverse=True)
    assert schema.levels[0] == tuple(levels)
    assert_array_equal(table.columns[0], codes)


def test_records_match_by_key():
    schema, _ = Schema.fit(pd.DataFrame({"x": [1.0, 2.0], "c": ["a", "b"]}))
    table = schema.encode([{"c": "b", "x": 3}, {"x": None, "c": "new"}], "Model")
    assert_array_equal(table.columns, [[3, NAN], [1, -1]])
    with pytest.raises(ValueError, match=r"(?s)unseen.*- X\n.*missing:\n- x\n.*row 1"):
        schema.encode([{"c": "b", "x": 3}, {"c": "b", "X": 3}], "Model")
    with pytest.raises(ValueError, match="Column 'x' of X holds text, but held numbers"):
        schema.encode([{"c": "b", "x": "3"}], "Model")
    with pytest.raises(TypeError, match="Row 1 of X is a list"):
        schema.encode([{"c": "b", "x": 3}, [3, "b"]], "Model")


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(3), ValueError, "Reshape your data"),
        ([1, 2], ValueError, "Reshape your data"),
        (["ab", "cd"], ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "got 3D array"),
        ([[[1, 2]], [[3, 4]]], TypeError, "Column 0 of X holds values of type list"),
        ([[1], [[3, 4]]], TypeError, "Column 0 of X holds values of type list"),
        ([], ValueError, r"0 sample\(s\)"),
        ([[]], ValueError, r"0 feature\(s\)"),
        (pl.DataFrame({"a": []}), ValueError, r"0 sample\(s\)"),
        ([[1, 2], [3]], ValueError, "row 0 has 2 values and row 1 has 1"),
        ([[1], [1j]], ValueError, "Complex data not supported"),
        (np.ones((1, 1), complex), ValueError, "Complex data not supported"),
        (None, TypeError, "is a NoneType"),
        ({"a": 1}, TypeError, "is a dict"),
        ([{"a": 1}], TypeError, "list of dicts"),
        (pl.LazyFrame({"a": [1]}), TypeError, "lazy frame"),
    ],
)
def test_bad_tables(X, error, message):
    with pytest.raises(error, match=message):
        Schema.fit(X)
    with pytest.raises(error, match=message):
        Schema.fit([[0.0]])[0].encode(X, "Model")


def test_pickle_holds_no_cache():
    X = [["a", 1.0], ["b", 2.0]]
    schema, table = Schema.fit(X)
    copy = pickle.loads(pickle.dumps(schema))
    assert copy == schema
    assert vars(copy.columns[0]) == {"kind": "text", "levels": ("a", "b")}
    assert_array_equal(copy.encode(X, "Model").columns, table.columns)
