"""Columns of pandas, Polars and PyArrow, read through each library's own buffers and codes.

Narwhals is not used for these three: it costs tens of microseconds a column, rounds nullable
integers and turns integer levels into strings. No library is imported before its object is seen.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ensembles.data.cells import DATES, DURATIONS, NANOSECONDS, ZONED_DATES
from ensembles.data.errors import type_error
from ensembles.data.raw import MAX_EXACT_INTEGER, Coded, Raw, Values, from_array

Reader = Callable[[Any], Raw]


def read_cells(cells: Sequence[Any]) -> Raw:
    """The reader of a column that is already a sequence of Python objects."""
    return cells


def is_from(library: str, type_name: str, value: object) -> bool:
    """`isinstance` for a type of a library that may not be imported, or even installed."""
    return isinstance(value, getattr(sys.modules.get(library), type_name, ()))


def is_arrow_table(X: object) -> bool:
    return is_from("pyarrow", "Table", X) or is_from("pyarrow", "RecordBatch", X)


def without_string_views(array: Any) -> Any:
    """Arrow cannot take rows from string views, which Polars hands it."""
    return array.cast("large_string") if array.type == "string_view" else array


def pandas_arrays(X: Any) -> Iterable[Any]:
    # The public way builds a Series a column, which takes 20 times as long.
    return getattr(X, "_iter_column_arrays", lambda: (c.array for _, c in X.items()))()


def read_frame(X: Any) -> tuple[Sequence[Any], Sequence[Any], Reader] | None:
    """A frame's labels, its columns and the function that reads one; None if it is no frame."""
    if is_from("pandas", "DataFrame", X):
        return X.columns.tolist(), list(pandas_arrays(X)), _from_pandas
    if is_from("polars", "DataFrame", X):
        return X.columns, X.get_columns(), _from_polars
    if is_arrow_table(X):
        return X.schema.names, X.columns, _from_arrow
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"Got a lazy frame ({type(X).__name__}). Collect or compute it first.")
    if isinstance(frame, nw.DataFrame):
        native = frame.to_native()
        return read_frame(frame.to_arrow() if native is X else native)
    return None


def find_series_reader(y: Any) -> Reader | None:
    """The function that reads a lone column of a frame library; None if `y` is not one."""
    if is_from("pandas", "Series", y) or is_from("pandas", "Index", y):
        return lambda series: _from_pandas(series.array)
    if is_from("pandas.api.extensions", "ExtensionArray", y):
        return _from_pandas
    if is_from("polars", "Series", y):
        return _from_polars
    if is_from("pyarrow", "Array", y) or is_from("pyarrow", "ChunkedArray", y):
        return _from_arrow
    return None


def _from_pandas(array: Any) -> Raw:
    if isinstance(array, np.ndarray):
        return from_array(array)
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = dtype.categories
        return Coded.from_codes(array.codes, len(levels), lambda used: levels[used].tolist(), True)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _zoned(np.asarray(array.tz_convert(None)))
    if isinstance(dtype, pandas.PeriodDtype):
        return from_array(np.asarray(array.to_timestamp()))
    if dtype.kind in "biuf" and dtype.na_value is pandas.NA:
        missing = array.isna()
        if missing.any():
            return Values(array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)), missing)
        return Values(array.to_numpy(dtype.numpy_dtype))
    return from_array(np.asarray(array))


def _from_polars(series: Any) -> Raw:
    polars, dtype = sys.modules["polars"], series.dtype
    name = type(dtype).__name__
    if name in ("String", "Categorical", "Enum"):
        return _polars_codes(series, is_category=name != "String")
    if name in ("Date", "Datetime", "Duration"):
        return (_zoned if getattr(dtype, "time_zone", None) else from_array)(series.to_numpy())
    if name == "Decimal":
        return _decimals(_from_polars(series.cast(str).cast(float)), series.to_list)
    if name == "Time":
        return _from_polars(series.to_physical().cast(polars.Duration("ns")))
    if name == "Boolean" or (name.startswith(("Float", "Int", "UInt")) and "128" not in name):
        if series.null_count() and not name.startswith("Float"):
            return Values(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
        return Values(series.to_numpy())
    if dtype.is_nested():
        raise type_error(dtype)
    return series.to_list()


def _polars_codes(series: Any, is_category: bool) -> Coded:
    # Polars may share one dictionary among all columns, so only the column can say what occurs.
    distinct = series.unique().drop_nulls()
    if not is_category:
        levels = sys.modules["polars"].Enum(distinct)
        series, distinct = series.cast(levels), distinct.cast(levels)
    used = distinct.to_physical().to_numpy()
    codes = series.to_physical().cast(int).fill_null(-1).to_numpy()
    values = distinct.gather(np.argsort(used)).to_list()
    return Coded.from_codes(codes, int(used.max(initial=0)) + 1, lambda _: values, is_category)


def _from_arrow(array: Any) -> Raw:
    arrow = sys.modules["pyarrow"]
    types, dtype = arrow.types, array.type
    if types.is_floating(dtype):
        return _arrow_values(array, f"f{dtype.byte_width}")
    if types.is_integer(dtype):
        sign = "i" if types.is_signed_integer(dtype) else "u"
        return _arrow_values(array, f"{sign}{dtype.byte_width}")
    if types.is_boolean(dtype):
        return _arrow_values(array.cast(arrow.uint8()), "?")
    if types.is_dictionary(dtype):
        return _arrow_codes(array, is_category=True)
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        return _arrow_codes(array.dictionary_encode(), is_category=False)
    if types.is_decimal(dtype):
        return _decimals(_from_arrow(array.cast("string").cast("double")), array.to_pylist)
    if types.is_timestamp(dtype):
        kind, unit = ZONED_DATES if dtype.tz else DATES, dtype.unit
    elif types.is_date(dtype):
        kind, unit = DATES, "D" if types.is_date32(dtype) else "ms"
    elif types.is_duration(dtype) or types.is_time(dtype):
        kind, unit = DURATIONS, dtype.unit
    elif types.is_nested(dtype) and not types.is_run_end_encoded(dtype):
        raise type_error(dtype)
    else:
        return array.to_pylist()
    counts = _arrow_values(array, f"i{dtype.byte_width}")
    return Values(counts.array, counts.missing, kind, NANOSECONDS[unit])


def _one_chunk(array: Any) -> Any:
    if not hasattr(array, "num_chunks"):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _arrow_values(array: Any, dtype: str) -> Values:
    """View Arrow's buffer, since `to_numpy` rounds integers that have nulls."""
    array = _one_chunk(array)
    validity, data = array.buffers()
    start, stop = array.offset, array.offset + len(array)
    values = np.frombuffer(data, dtype, stop)[start:]
    if not array.null_count:
        return Values(values)
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=stop, bitorder="little")
    return Values(values, is_valid[start:] == 0)


def _arrow_codes(array: Any, is_category: bool) -> Coded:
    """Chunks may each have their own dictionary; these are laid end to end."""
    arrow = sys.modules["pyarrow"]
    codes = np.empty(len(array), np.intp)
    dictionaries: list[Any] = []
    row = n_codes = 0
    for chunk in filter(len, getattr(array, "chunks", [array])):
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            dictionaries.append(chunk.dictionary)
            n_codes += len(chunk.dictionary)
        indices = _from_arrow(chunk.indices)
        assert isinstance(indices, Values)
        part = codes[row : row + len(chunk)]
        part[:] = indices.array
        part += n_codes - len(chunk.dictionary)
        if indices.missing is not None:
            part[indices.missing] = -1
        row += len(chunk)
    values = without_string_views(arrow.chunked_array(dictionaries))

    def look_up(used: np.ndarray) -> list[Any]:
        # `pyarrow.array` would import pandas.
        buffers = [None, arrow.py_buffer(used.astype(np.int64))]
        return values.take(arrow.Array.from_buffers(arrow.int64(), len(used), buffers)).to_pylist()

    return Coded.from_codes(codes, n_codes, look_up, is_category)


def _zoned(utc: np.ndarray) -> Raw:
    values = from_array(utc)
    assert isinstance(values, Values)
    values.kind = ZONED_DATES
    return values


def _decimals(parsed: Raw, to_objects: Callable[[], list[Any]]) -> Raw:
    """Decimals are parsed from their text, which rounds as Python does; a direct cast does not."""
    assert isinstance(parsed, Values)
    return to_objects() if (np.abs(parsed.numbers()) >= MAX_EXACT_INTEGER).any() else parsed
