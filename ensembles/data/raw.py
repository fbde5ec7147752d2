"""One column, out of its library but not yet encoded.

It takes one of three forms, whichever its source gives most cheaply: `Values` for typed numbers
and times, `Coded` for a column that is already factorised, and a sequence of Python objects.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles.data.cells import (
    NUMBERS,
    TEXT,
    TIME_KINDS,
    ZONED_DATES,
    Level,
    interpret,
    microseconds,
    ticks,
    time_kind,
)
from ensembles.data.errors import complex_error, type_error
from ensembles.data.table import kernels_can_read

# Types that NumPy turns into float64 as `interpret` would (None becomes NaN).
NUMBER_TYPES: frozenset[type] = frozenset(
    {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_}
)
MAX_EXACT_INTEGER = 2.0**53
_MIN_DIRECT_RANGE = 1 << 12  # a table this long costs less than the calls that would avoid it
_SAMPLED_STRINGS = 1024  # nearly always sees every value that is in over 1% of the rows
_MAX_SEARCHED_STRINGS = 32  # beyond this, hashing beats a binary search


@dataclass(slots=True)
class Values:
    """Real numbers, or times counted in steps of `step` nanoseconds."""

    array: np.ndarray
    missing: np.ndarray | None = None  # a mask; NaN is missing too
    kind: str = NUMBERS
    step: int = 1

    def present(self) -> np.ndarray:
        """The mask of rows that have a value."""
        present = self.array == self.array
        return present if self.missing is None else present & ~self.missing

    @property
    def kinds(self) -> frozenset[str]:
        # The first row nearly always shows that the column is not empty, and saves a pass.
        starts_full = self.missing is None and not math.isnan(self.array[0])
        return frozenset([self.kind] if starts_full or self.present().any() else [])

    def numbers(self) -> np.ndarray:
        """The column as a kernel reads it; the very same array if it can."""
        array = self.array
        if self.kind != NUMBERS:
            array = microseconds(array) if self.step == 1 else array * (self.step / 1000)
        elif self.missing is None and kernels_can_read(array):
            return array
        else:
            dtype = array.dtype.newbyteorder("=")
            if self.missing is not None or dtype.kind == "f":
                dtype = np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)
            with np.errstate(over="ignore"):  # a huge long double is an ordinary extreme
                array = array.astype(dtype)
        if self.missing is not None:
            np.putmask(array, self.missing, np.nan)
        return array

    def coded(self) -> "Coded":
        array, missing = self.array, self.missing
        if array.dtype.kind == "f" and (missing is not None or np.isnan(array.min())):
            missing = ~self.present()
        codes, candidates = _factorize(array if missing is None else array[~missing])
        if missing is not None:
            present_codes, codes = codes, np.full(len(array), -1)
            codes[~missing] = present_codes
        coded = Coded.from_codes(codes, len(candidates), lambda used: candidates[used].tolist())
        if self.kind != NUMBERS and coded.values:
            coded.values = [count * self.step for count in coded.values]
            coded.kinds = frozenset([self.kind])
        return coded


@dataclass(slots=True)
class Coded:
    """A code for each row, -1 where missing, and the plain value of each code that occurs."""

    codes: np.ndarray
    used: np.ndarray  # the codes that occur and do not stand for a missing value
    values: list[Any]  # one for each of `used`, in no order; two may be equal
    kinds: frozenset[str]
    n_codes: int
    is_category: bool = False  # whether the user's dtype says so

    @classmethod
    def from_codes(
        cls,
        codes: np.ndarray,
        n_codes: int,
        look_up: Callable[[np.ndarray], list[Any]],
        is_category: bool = False,
    ) -> "Coded":
        """Ask `look_up` only for the codes that occur, as a dictionary may dwarf its column."""
        codes = codes.astype(np.intp, copy=False)
        occurs = np.zeros(n_codes + 1, bool)
        occurs[codes] = True
        used = np.flatnonzero(occurs[:-1])
        values = look_up(used)
        types = set(map(type, values))
        if types == {str} or types == {int}:
            kinds = frozenset([TEXT if str in types else NUMBERS])
        else:
            cells = [interpret(value) for value in values]
            used = used[[kind is not None for kind, _ in cells]]
            values = [value for kind, value in cells if kind is not None]
            kinds = frozenset(kind for kind, _ in cells if kind is not None)
        return cls(codes, used, values, kinds, n_codes, is_category)

    def coded(self) -> "Coded":
        return self

    def levels(self) -> list[Level]:
        """The distinct values, sorted, with numbers before text."""
        distinct = set(self.values)
        if len(self.kinds) > 1:
            return sorted(distinct, key=lambda value: (isinstance(value, str), value))
        return sorted(distinct)

    def spread(self, per_value: Sequence[Any], missing: float, dtype: Any) -> np.ndarray:
        """Give each row the entry of `per_value` that goes with its value."""
        table = np.full(self.n_codes + 1, missing, dtype)
        table[self.used] = per_value
        return table.take(self.codes)

    def numbers(self) -> np.ndarray:
        convert = microseconds if self.kinds & TIME_KINDS else _to_float
        return self.spread([convert(value) for value in self.values], np.nan, np.float64)


Raw = Values | Coded | Sequence[Any]


def from_array(array: np.ndarray) -> Raw:
    """A 1-D NumPy array, masked or not."""
    missing = None
    if isinstance(array, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
        if array.dtype.kind in "OUST":
            return array.tolist()  # None where masked
        array = np.asarray(array)
    kind = array.dtype.kind
    if kind in "biuf":
        return Values(array, missing)
    if kind in "Mm":
        missing = np.isnat(array) if missing is None else missing | np.isnat(array)
        counts, step = ticks(array)
        return Values(counts, missing if missing.any() else None, time_kind(array.dtype), step)
    if kind == "U" and len(array) > _SAMPLED_STRINGS and (coded := _search_strings(array)):
        return coded
    if kind in "OUST":
        return array.tolist()
    raise complex_error() if kind == "c" else type_error(array.dtype)


def typed(raw: Raw) -> Values | Coded:
    """Find out what a sequence of Python objects holds."""
    if isinstance(raw, Values | Coded):
        return raw
    if NUMBER_TYPES.issuperset(map(type, raw)) and (array := exact_array(raw)) is not None:
        return Values(array)
    code_of: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, raw), np.intp, len(raw))
    except TypeError:  # a value that cannot be hashed, which `interpret` will read or name
        return _code_each_row(raw)
    coded = Coded.from_codes(codes, len(code_of), lambda _: list(code_of))
    # Python calls two instants equal if they share the hour that repeats when clocks go back.
    return _code_each_row(raw) if ZONED_DATES in coded.kinds else coded


def _code_each_row(cells: Sequence[Any]) -> Coded:
    return Coded.from_codes(np.arange(len(cells)), len(cells), lambda _: list(cells))


def exact_array(numbers: Sequence[Any]) -> np.ndarray | None:
    """Python numbers (or rows of them) as an array, unless that might round an integer."""
    array = np.array(numbers)
    if array.dtype.kind == "O" and array.ndim == 1:
        try:
            array = array.astype(np.float64)
        except OverflowError:
            return None
    if array.dtype.kind == "f":
        magnitudes = np.abs(array[np.isfinite(array)], dtype=np.float64)
        return None if np.count_nonzero(magnitudes >= MAX_EXACT_INTEGER) else array
    return array if array.dtype.kind in "biu" else None


def _to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _factorize(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes into sorted candidate values, some of which may not occur. There is no NaN."""
    if len(array):
        low, high = array.min().item(), array.max().item()
        is_narrow = high - low < max(len(array), _MIN_DIRECT_RANGE)
        if is_narrow and max(-low, high) < MAX_EXACT_INTEGER:
            whole = array.astype(np.intp, copy=False)
            if array.dtype.kind != "f" or np.array_equal(whole, array):
                candidates = np.arange(int(low), int(high) + 1).astype(array.dtype)
                return whole - int(low) if low else whole, candidates
    distinct = np.unique(array)
    return np.searchsorted(distinct, array), distinct


def _search_strings(array: np.ndarray) -> Coded | None:
    """Factorise fixed-width strings without a Python object a row, if they take few values."""
    distinct = np.unique(array[:: len(array) // _SAMPLED_STRINGS])
    if len(distinct) > _MAX_SEARCHED_STRINGS:
        return None
    codes = np.searchsorted(distinct[:-1], array)
    unsampled = np.flatnonzero(distinct.take(codes) != array)
    if len(unsampled) > len(array) // _MAX_SEARCHED_STRINGS:  # too many to sort
        return None
    rare, rare_codes = np.unique(array[unsampled], return_inverse=True)
    codes[unsampled] = len(distinct) + rare_codes
    values = distinct.tolist() + rare.tolist()
    return Coded.from_codes(codes, len(values), lambda _: values)
