"""Names, levels and thresholds as people read them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ensembles.data import Column
from ensembles.data.cells import DURATIONS, ZONED_DATES

MISSING = "missing"
_NEEDS_QUOTES = re.compile(r'[,{}"]|^\s|\s$|^$')


def printable(value: Any) -> str:
    """Text on one line: control characters are escaped, and nothing else is."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def shortened(text: str, length: int) -> str:
    """Names often differ at their ends, so the middle goes."""
    tail = (length - 1) // 3
    return text if len(text) <= length else f"{text[: length - 1 - tail]}…{text[-tail:]}"


def number(value: float, digits: int | None = None) -> str:
    """With no `digits`, the shortest text that reads back as the same number."""
    if digits is None:
        return repr(float(value)).removesuffix(".0")
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def value_of(column: Column, value: float, digits: int | None = None) -> str:
    """A threshold or a cell of a numeric column, whose times are in microseconds."""
    if column.holds_times and abs(value) < 2**62:
        return _time(column, int(np.floor(value)), "us")
    return number(value, digits)


def level_names(column: Column) -> list[str]:
    levels: Sequence[Any] = column.levels or ()
    if column.holds_times:
        return [_time(column, *((n, "ns") if n % 1000 else (n // 1000, "us"))) for n in levels]
    return [number(level) if isinstance(level, float) else str(level) for level in levels]


def level_set(names: Sequence[str], most: int | None = None, length: int | None = None) -> str:
    shown = [shortened(printable(name), length or 2**31) for name in names[:most]]
    shown = ['"{}"'.format(n.replace('"', '""')) if _NEEDS_QUOTES.search(n) else n for n in shown]
    rest = [f"and {len(names) - len(shown):,} more"] * (len(shown) < len(names))
    return "{" + ", ".join(shown + rest) + "}"


def _time(column: Column, count: int, unit: Any) -> str:
    if column.kind == DURATIONS:
        return f"{number(count / (1e6 if unit == 'us' else 1e9))} s"
    text = str(np.datetime_as_string(np.datetime64(count, unit), unit="auto"))
    return text + " UTC" * (column.kind == ZONED_DATES)
