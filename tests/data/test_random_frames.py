"""Seeded random tables mean the same in every library and dtype, whole or a few rows at a time."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from ensembles import HistGradientBoostingRegressor, RandomForestRegressor
from estimators.random_problems import pick

EPOCH = dt.datetime(1970, 1, 1)
WORDS = ["", " ", "a", "A", "a ", "nan", "None", "é", "e\u0301", "日本", "😀", "x" * 300, "a\0b"]
# By kind: Python values, and the types that hold them in pandas, Polars and Arrow.
KINDS = {
    "integers": (
        [0, 1, 2, 100, 127],
        ["Int8", "UInt64", "float32", "Float64", object, "int16[pyarrow]", "Sparse[float]"],
        [pl.Int8, pl.UInt64, pl.Int128, pl.Float32],
        ["int8", "uint32", "float64"],
    ),
    "large integers": (
        [-(2**53), 1_700_000_000, 1_700_000_001, 2**53 - 1],
        ["Int64", object, "int64[pyarrow]"],
        [pl.Int64],
        ["int64"],
    ),
    "floats": (
        [-np.inf, -0.0, 0.1, 5e-324, 1e300, np.inf],
        ["float64", "Float64", object, "double[pyarrow]"],
        [pl.Float64],
        ["float64"],
    ),
    "decimals": (
        [Decimal("0.10"), Decimal("-3.30"), Decimal("12345678.91")],
        [object, pd.ArrowDtype(pa.decimal128(12, 2))],
        [pl.Decimal(12, 2)],
        [pa.decimal128(12, 2), pa.decimal256(40, 3)],
    ),
    "booleans": ([False, True], ["boolean", object, "bool[pyarrow]"], [pl.Boolean], ["bool"]),
    "dates": (
        [dt.datetime(1903, 5, 1), EPOCH, dt.datetime(2024, 2, 29, 0, 0, 1)],
        ["M8[s]", "M8[ns]", object, "timestamp[ms][pyarrow]"],
        [pl.Datetime("ms"), pl.Datetime("ns")],
        ["timestamp[s]", "timestamp[ns]"],
    ),
    "durations": (
        [dt.timedelta(-3), dt.timedelta(0), dt.timedelta(seconds=1)],
        ["m8[s]", "m8[ns]", object],
        [pl.Duration("us")],
        ["duration[ms]"],
    ),
    "words": (
        WORDS,
        [object, "category", "string[python]", "string[pyarrow]", pd.CategoricalDtype(WORDS, True)],
        [pl.String, pl.Categorical, pl.Enum(WORDS[::-1])],
        ["string", "large_string", pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ),
}


def as_number(cell):
    if isinstance(cell, str):
        return sorted(WORDS).index(cell)
    cell = cell - EPOCH if isinstance(cell, dt.datetime) else cell
    if isinstance(cell, dt.timedelta):
        return cell / dt.timedelta(microseconds=1)
    return np.nan if cell is None else float(cell)


def frames(rng, columns):
    """Each has unused rows in front of it, and some lie in two chunks."""
    cut, for_pandas, for_polars, for_arrow = pick(rng, [0, 4, 11]), {}, {}, {}
    for name, (kind, cells) in columns.items():
        cells = [*KINDS[kind][0][:1] * 3, *cells]
        in_pandas, in_polars, in_arrow = (pick(rng, types) for types in KINDS[kind][1:])
        for_pandas[name] = pd.Series(cells, dtype=in_pandas)
        parts = [part for part in (cells[:cut], cells[cut:]) if part]
        for_polars[name] = pl.concat([pl.Series(part, dtype=in_polars) for part in parts])
        for_arrow[name] = pa.chunked_array([pa.array(part, in_arrow) for part in parts])
    return [pd.DataFrame(for_pandas)[3:], pl.DataFrame(for_polars)[3:], pa.table(for_arrow)[3:]]


@pytest.mark.parametrize("seed", range(30))
def test_a_frame_gives_the_model_of_its_clean_array(seed):
    rng = np.random.default_rng(seed)
    n_rows, columns = pick(rng, [1, 9, 24, 25, 120]), {}
    for number in range(pick(rng, [1, 3, 8])):
        kind, missing = pick(rng, list(KINDS)), pick(rng, [0, 0, 0.3, 1])
        cells = [
            None if rng.random() < missing else pick(rng, KINDS[kind][0]) for _ in range(n_rows)
        ]
        columns[f"{kind} {number}"] = kind, cells
    rows = list(zip(*(cells for _, cells in columns.values()), strict=True))
    clean, y = np.array([list(map(as_number, row)) for row in rows], float), rng.normal(size=n_rows)
    model = pick(
        rng,
        [
            RandomForestRegressor(3, random_state=0),
            HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=1),
        ],
    )
    has_words = [kind == "words" for kind, _ in columns.values()]
    expected = model.set_params(categorical_features=has_words).fit(clean, y).predict(clean)

    model.set_params(categorical_features="from_dtype")
    assert_array_equal(model.fit(rows, y).predict(rows), expected)
    forms = [*frames(rng, columns), [dict(zip(columns, row, strict=True)) for row in rows]]
    for fitted in frames(rng, columns):
        model.fit(fitted, y)
        for X in forms:
            for some in [slice(None), slice(1), slice(n_rows // 2, n_rows // 2 + 7)]:
                assert_array_equal(model.predict(X[some]), expected[some])
