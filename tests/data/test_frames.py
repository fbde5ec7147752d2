"""pandas, Polars and PyArrow give the same table for the same values."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from ensembles.data import Schema, take_rows

NAN = np.nan
LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def in_every_library(array):
    """One Arrow array as the column "x" of many containers."""
    table = pa.table({"x": array})
    yield table
    yield pa.table({"x": pa.chunked_array([array[:1], array[:0], array[1:]])})
    yield pa.table({"x": pa.concat_arrays([array, array])[len(array) :]})
    yield pl.from_arrow(table)
    yield nw.from_native(table)
    yield table.to_pandas(types_mapper=pd.ArrowDtype)
    yield table.to_pandas(integer_object_nulls=True)


def assert_encodes(schema, X, expected):
    """Both ways of reading: that for a few rows, and that for many."""
    assert_array_equal(schema.encode(X, "Model").columns[0], expected)
    many = take_rows(X, np.tile(np.arange(len(expected)), 20))
    assert_array_equal(schema.encode(many, "Model").columns[0], np.tile(expected, 20))


@pytest.mark.parametrize("library", LIBRARIES)
def test_numeric_columns_are_viewed(library):
    X = library({dtype: np.arange(50).astype(dtype) for dtype in ("f4", "f8", "i1", "u8")})
    schema, table = Schema.fit(X)
    assert schema.names == ("f4", "f8", "i1", "u8")
    assert schema.plain_levels is None
    for columns in table.columns, schema.encode(X, "Model").columns:
        for name, column in zip(schema.names, columns, strict=True):
            assert column.dtype == name
            assert np.shares_memory(column, X[name].to_numpy())


DAY = 86_400e6
NUMERIC = [
    (pa.array([1, None, -3], pa.int8()), [1, NAN, -3]),
    (pa.array([2**53 - 1, None, 0]), [2**53 - 1, NAN, 0]),
    (pa.array([2**64 - 1, 0], pa.uint64()), [2**64 - 1, 0]),
    (pa.array([True, None, False]), [1, NAN, 0]),
    (pa.array([True, False]), [1, 0]),
    (pa.array([0.5, None, NAN, -np.inf], pa.float32()), [0.5, NAN, NAN, -np.inf]),
    (pa.array(np.float16([0.5, 2])), [0.5, 2]),
    (pa.array([Decimal("0.3"), None, Decimal("1234.57")]), [0.3, NAN, 1234.57]),
    (pa.array([None, None]), [NAN, NAN]),
    (pa.array([None, None], pa.string()), [NAN, NAN]),
    (pa.array([1, None, -1], pa.date32()), [DAY, NAN, -DAY]),
    (pa.array([86_400_000, None], pa.date64()), [DAY, NAN]),
    (pa.array([1_700_000_001, None], pa.timestamp("s")), [1_700_000_001e6, NAN]),
    (pa.array([1_700_000_000_000_001_000, None], pa.timestamp("ns")), [1.7e15 + 1, NAN]),
    (pa.array([5, None], pa.timestamp("ms", "Asia/Tokyo")), [5000, NAN]),
    (pa.array([1, None, 2500], pa.duration("ns")), [0.001, NAN, 2.5]),
    (pa.array([dt.time(0, 0, 2), None]), [2e6, NAN]),
]


@pytest.mark.parametrize(("array", "expected"), NUMERIC, ids=[str(a.type) for a, _ in NUMERIC])
def test_numbers_and_times(array, expected):
    for X in in_every_library(array):
        schema, table = Schema.fit(X)
        assert schema.levels == (None,)
        assert_array_equal(table.columns[0], expected)
        for other in in_every_library(array):
            assert_encodes(schema, other, expected)
        assert_encodes(schema, pa.table({"x": array}).to_pylist(), expected)


@pytest.mark.parametrize(
    "array", [a for a, _ in NUMERIC] + [pa.array(["b", None, ""])], ids=lambda a: str(a.type)
)
def test_any_column_can_be_categorical(array):
    schema, table = Schema.fit(pa.table({"x": array}), ["x"])
    assert table.columns[0].max() == schema.n_levels[0] - 1
    for X in in_every_library(array):
        assert Schema.fit(X, ["x"])[0] == schema
        assert_encodes(schema, X, table.columns[0])


@pytest.mark.parametrize(
    ("dtype", "expected"), [("Int8", "f4"), ("Int64", "f8"), ("boolean", "f4"), ("Float32", "f4")]
)
def test_pandas_nullable_types(dtype, expected):
    X = pd.DataFrame({"gap": [1, None], "full": [1, 0]}).astype(dtype)
    gap, full = Schema.fit(X)[1].columns
    assert_array_equal(gap, np.array([1, NAN], expected), strict=True)
    assert full.dtype == X["full"].dtype.numpy_dtype
    assert np.shares_memory(full, Schema.fit(X)[1].columns[1])


WORDS = ["c", None, "a", "c"]
TEXT_FRAMES = [
    *(
        pd.DataFrame({"x": pd.Series(WORDS, dtype=dtype)})
        for dtype in (object, "str", "string[python]", pd.CategoricalDtype(["z", "c", "a"]))
    ),
    *(
        pl.DataFrame({"x": pl.Series(WORDS, dtype=dtype)})
        for dtype in (pl.String, pl.Categorical, pl.Enum(["z", "c", "a"]), pl.Object)
    ),
    pa.table({"x": WORDS}),
    pa.table({"x": pa.array(WORDS, pa.large_string())}),
    pa.table({"x": pa.array(WORDS, pa.string_view())}),
    pa.table({"x": pa.array(WORDS).dictionary_encode(null_encoding="encode")}),
    pa.table({"x": pl.Series(WORDS, dtype=pl.Categorical).to_arrow()}),
    pa.table(
        {"x": pa.chunked_array([pa.array(w).dictionary_encode() for w in (WORDS[:2], WORDS[2:])])}
    ),
]


@pytest.mark.parametrize("X", TEXT_FRAMES)
def test_levels_are_matched_by_value(X):
    schema, table = Schema.fit(X)
    assert schema.levels == (("a", "c"),)
    assert_array_equal(table.columns[0], np.int8([1, -1, 0, 1]), strict=True)
    other, _ = Schema.fit(pd.DataFrame({"x": ["b", "c", "B"]}))
    assert_encodes(other, X, [2, -1, -1, 2])


def test_levels_beyond_float64_stay_apart():
    ids = [2**62 + 1, None, 2**62]
    frames = [pd.DataFrame({"x": pd.array(ids, "Int64")}), *in_every_library(pa.array(ids))]
    for X in [*frames, *in_every_library(pa.array(ids, pa.decimal128(30)))]:
        schema, _ = Schema.fit(X, ["x"])
        assert schema.levels == ((2**62, 2**62 + 1),)
        assert_encodes(schema, X, [1, -1, 0])
    assert Schema.fit([[2**62 + 1, 0.5], [2**62, 0.5]], [0])[0].levels[0] == (2**62, 2**62 + 1)


def test_dates_are_the_same_in_any_form():
    schema, _ = Schema.fit(np.array([["1970-02"]], "M8[M]"))
    for cell in [
        dt.date(1970, 2, 1),
        dt.datetime(1970, 2, 1),
        pd.Timestamp("1970-02-01"),
        pd.Period("1970-02"),
        np.datetime64("1970-02-01T00"),
    ]:
        assert_encodes(schema, [[cell], [None]], [31 * DAY, NAN])
        assert_encodes(schema, pd.DataFrame([[cell], [None]]), [31 * DAY, NAN])
    assert_encodes(schema, np.array([["1970-02-01"], ["NaT"]], ">M8[s]"), [31 * DAY, NAN])
    assert schema.plain_levels is None
    with pytest.raises(ValueError, match="holds dates with a time zone, but held dates in fit"):
        schema.encode([[dt.datetime(1970, 2, 1, tzinfo=dt.UTC)]], "Model")
    with pytest.raises(ValueError, match="holds numbers, but held dates in fit"):
        schema.encode(np.ones((1, 1)), "Model")
    with pytest.raises(ValueError, match="mixes dates and numbers"):
        Schema.fit([[dt.date(1970, 2, 1)], [1]])


def test_the_repeated_hour_is_two_instants():
    early = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))
    _, table = Schema.fit([[early], [early.replace(fold=1)]])
    assert_array_equal(table.columns[0], early.timestamp() * 1e6 + np.array([0, 3600e6]))


def test_bins_of_pandas_cut():
    schema, _ = Schema.fit(pd.DataFrame({"x": pd.cut([1, 3], [0, 2, 4])}))
    assert schema.levels == (("(0, 2]", "(2, 4]"),)
    assert_encodes(schema, pd.DataFrame({"x": pd.cut([3, 9], [0, 2, 4])}), [1, -1])


@pytest.mark.parametrize("library", LIBRARIES)
def test_column_mix_ups_are_named(library):
    schema, _ = Schema.fit(library({"a": [1.0], "b": ["u"]}))
    for columns, message in [
        ({"b": ["u"], "a": [1.0]}, "same order as they were in fit.\n- b is where a was"),
        ({"a": [1.0], "B": ["u"]}, "(?s)unseen at fit time:\n- B.*now missing:\n- b"),
        ({"a": [1.0]}, "now missing:\n- b"),
        ({"a": ["1"], "b": [2]}, "(?s)'a' of X holds text.*'b' of X holds numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            schema.encode(library(columns), "Model")
    with pytest.raises(TypeError, match="Column 'a' of X holds values of type"):
        Schema.fit(library({"a": [[1], [2]]}))


def test_names_follow_scikit_learn():
    named = pd.DataFrame({"a": [1.0]})
    with pytest.warns(UserWarning, match="X does not have valid feature names, but Model was"):
        Schema.fit(named)[0].encode([[1.0]], "Model")
    with pytest.warns(UserWarning, match="X has feature names, but Model was fitted without"):
        Schema.fit([[1.0]])[0].encode(named, "Model")
    assert Schema.fit(pd.DataFrame([[1.0]]))[0].plain_levels is not None
    with pytest.raises(TypeError, match="only supported if all input features have string names"):
        Schema.fit(pd.DataFrame({"a": [1], 0: [2]}))
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        Schema.fit(pd.concat([named, named], axis=1))


@pytest.mark.parametrize("rows", [[2, 0], [True, False, True]])
def test_take_rows_keeps_the_container(rows):
    data = {"x": [10, 11, 12]}
    lists = [[10], [11], [12]]
    others = [pd.DataFrame(data, index=[2, 1, 0]), lists, tuple(lists), np.ma.array(lists)]
    for X in [*(library(data) for library in LIBRARIES), *others]:
        taken = take_rows(X, rows)
        assert type(taken) is type(X)
        assert_array_equal(Schema.fit(taken)[1].columns[0], np.array(data["x"])[rows])


def test_frame_libraries_are_optional():
    program = """
import sys
sys.modules["pandas"] = sys.modules["pyarrow"] = None
from ensembles.data import Schema, encode_classes, take_rows
Schema.fit(take_rows([["a", 1], [None, 2]], [1, 0]))
assert "polars" not in sys.modules
import polars
X = polars.DataFrame({"a": ["u", None], "b": [1, None]})
Schema.fit(take_rows(X, [1, 0]))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
