"""What one Python value means: its kind, and a plain value that is equal across libraries."""

import datetime as dt
import enum
import math
import numbers
import sys
import uuid
from decimal import Decimal
from typing import Any, cast

import numpy as np

from ensembles.data.errors import ColumnError, complex_error, type_error

# Kinds of value. Each reads well in a message, and is what a schema stores.
NUMBERS = "numbers"
TEXT = "text"
DATES = "dates"
ZONED_DATES = "dates with a time zone"
DURATIONS = "durations"
TIME_KINDS = frozenset({DATES, ZONED_DATES, DURATIONS})

# A date or duration is a Python int of nanoseconds, which is exact and cannot overflow.
Level = str | int | float
Cell = tuple[str, Level] | tuple[None, None]

NANOSECONDS = {
    "W": 7 * 86_400 * 10**9,
    "D": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_ZONED_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_MISSING = (None, None)


def interpret(value: Any) -> Cell:
    """The kind and plain value of a cell; both are None if it is missing."""
    if value is None or value is np.ma.masked:
        return _MISSING
    if isinstance(value, enum.Enum):
        return interpret(value.value)
    if isinstance(value, str):
        return TEXT, str(value)
    if isinstance(value, float | np.floating):
        return _MISSING if math.isnan(value) else (NUMBERS, float(value))
    if isinstance(value, np.datetime64 | np.timedelta64):  # before int: timedelta64 is one
        if np.isnat(value):
            return _MISSING
        count, step = ticks(np.asarray(value))
        return time_kind(value.dtype), int(count) * step
    if isinstance(value, int):
        return NUMBERS, value
    if isinstance(value, np.integer | np.bool_):
        return NUMBERS, value.item()
    pandas = sys.modules.get("pandas")
    if pandas and (cell := _interpret_pandas(value, pandas)):
        return cell
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return _interpret_time(value)
    return _interpret_rare(value)


def _interpret_pandas(value: Any, pandas: Any) -> Cell | None:
    if value is pandas.NA or value is pandas.NaT:
        return _MISSING
    if isinstance(value, pandas.Timestamp | pandas.Timedelta):  # these carry nanoseconds
        count, step = ticks(np.asarray(value.asm8))
        is_zoned = getattr(value, "tzinfo", None) is not None
        return ZONED_DATES if is_zoned else time_kind(value.asm8.dtype), int(count) * step
    if isinstance(value, pandas.Period):
        return interpret(value.start_time)
    if isinstance(value, pandas.Interval):
        # The bins of `pandas.cut`, whose integer ends become floats beside a missing value.
        ends = (str(end).removesuffix(".0") for end in (value.left, value.right))
        return TEXT, "(["[value.closed_left] + ", ".join(ends) + ")]"[value.closed_right]
    return None


def _interpret_time(value: dt.date | dt.time | dt.timedelta) -> tuple[str, int]:
    if isinstance(value, dt.timedelta):
        kind, elapsed = DURATIONS, value
    elif isinstance(value, dt.time):
        kind, elapsed = DURATIONS, dt.datetime.combine(_EPOCH, value, tzinfo=None) - _EPOCH
    elif not isinstance(value, dt.datetime):
        kind, elapsed = DATES, value - _EPOCH.date()
    elif value.utcoffset() is None:
        kind, elapsed = DATES, value - _EPOCH
    else:
        kind, elapsed = ZONED_DATES, value - _ZONED_EPOCH
    return kind, elapsed // _MICROSECOND * 1000


def _interpret_rare(value: Any) -> Cell:
    if isinstance(value, Decimal | numbers.Real):
        number = float(value)
        whole = int(cast(Decimal, value)) if math.isfinite(number) else None  # exact at any size
        return interpret(whole if whole == value else number)
    if isinstance(value, bytes):
        return TEXT, value.decode(errors="backslashreplace")
    if isinstance(value, uuid.UUID):
        return TEXT, str(value)
    if isinstance(value, numbers.Complex):
        raise complex_error()
    raise type_error(type(value).__name__)


def time_kind(dtype: np.dtype) -> str:
    return DATES if dtype.kind == "M" else DURATIONS


def ticks(times: np.ndarray) -> tuple[np.ndarray, int]:
    """NumPy dates or durations as int64 counts, and the nanoseconds that one count stands for."""
    unit, multiple = np.datetime_data(times.dtype)
    if unit in NANOSECONDS:
        counts = times.view(np.dtype(np.int64).newbyteorder(times.dtype.byteorder))
        return counts, NANOSECONDS[unit] * multiple
    if unit in ("Y", "M") and times.dtype.kind == "M":
        return ticks(times.astype("M8[D]"))
    if np.isnat(times).all():
        return np.zeros(times.shape, np.int64), 1
    raise ColumnError(f"has dtype {times.dtype}. Convert it to a unit from weeks to nanoseconds.")


def microseconds(nanoseconds: Any) -> Any:
    """The number that stands for a time, from an int or an int64 array.

    Whole microseconds fit float64 exactly for 285 years on each side of 1970. Splitting off the
    fraction keeps them so, where dividing a rounded count of nanoseconds would not.
    """
    whole, fraction = divmod(nanoseconds, 1000)
    return whole + fraction / 1000
