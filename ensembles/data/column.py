"""What a model remembers of one column, and how it encodes that column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ensembles.data.cells import NUMBERS, TEXT, TIME_KINDS, Level
from ensembles.data.errors import ColumnError, listing
from ensembles.data.limits import MAX_LEVELS
from ensembles.data.misread import describe_text, refuse_misread_column
from ensembles.data.raw import NUMBER_TYPES, Coded, Raw, Values, typed

MIXED = "numbers and text"
EMPTY = "nothing"

_PLAIN_TYPES: dict[str, frozenset[type]] = {
    **dict.fromkeys(TIME_KINDS, frozenset()),
    NUMBERS: NUMBER_TYPES,
    EMPTY: NUMBER_TYPES,
    TEXT: frozenset([str]),
    MIXED: NUMBER_TYPES | {str},
}


@dataclass(frozen=True)
class Column:
    """One feature of a schema.

    Attributes
    ----------
    kind : str
        What the column held in fit: "numbers", "text", "numbers and text", "dates", "dates with
        a time zone", "durations", or "nothing" if every value was missing.
    levels : tuple of str, int or float, or None
        The sorted values that codes stand for, with times in nanoseconds; None if it is numeric.
    """

    kind: str = NUMBERS
    levels: tuple[Level, ...] | None = None

    @classmethod
    def fit(cls, raw: Raw, declared: bool | None) -> tuple["Column", np.ndarray]:
        """Learn a column and encode it. `declared` is whether it is categorical, if known."""
        data = typed(raw)
        kind = _kind(data.kinds)
        if declared is None and isinstance(data, Coded) and data.is_category:
            declared = True
        if not declared and TEXT not in data.kinds:
            return cls(kind), data.numbers()
        coded = data.coded()
        if len(coded.values) > MAX_LEVELS:
            raise ColumnError(
                f"has {len(coded.values):,} levels, but at most {MAX_LEVELS:,} are supported. "
                "Drop it if it is an identifier, or merge its rare levels."
            )
        levels = coded.levels()
        if declared is None:
            refuse_misread_column(levels, len(coded.codes))
        elif not declared:
            raise ColumnError(
                f"holds text ({listing(levels)}), but categorical_features makes it numeric. "
                "Convert it to numbers, list it there, or use categorical_features='from_dtype'."
            )
        column = cls(kind, tuple(levels))
        return column, column._codes(coded)

    def encode(self, raw: Raw) -> np.ndarray:
        if isinstance(raw, Values) and self.levels is None and raw.kind == self.kind:
            return raw.numbers()
        data = typed(raw)
        kinds = data.kinds
        if self.kind == EMPTY:
            # Nothing was learnt from this column, so nothing in it can be a mix-up.
            if self.levels is None and kinds != {NUMBERS}:
                return np.full(len(data.coded().codes), np.nan, np.float32)
        elif not kinds <= ({NUMBERS, TEXT} if self.kind == MIXED else {self.kind}):
            advice = "Check the order of the columns, and convert this one as it was for fit."
            if self.kind == NUMBERS and TEXT in kinds:
                advice = describe_text(data.coded().values)
            found = " and ".join(sorted(kinds))
            raise ColumnError(f"holds {found}, but held {self.kind} in fit. {advice}")
        return data.numbers() if self.levels is None else self._codes(data.coded())

    @property
    def holds_times(self) -> bool:
        return self.kind in TIME_KINDS

    @cached_property
    def cell_rule(self) -> tuple[dict[Level | None, int] | None, frozenset[type]]:
        """The levels' codes, and the types of Python object that need no interpreting."""
        return None if self.levels is None else self.code_of, _PLAIN_TYPES[self.kind]

    def _codes(self, coded: Coded) -> np.ndarray:
        code_of = self.code_of
        codes = [code_of.get(value, -1) for value in coded.values]
        return coded.spread(codes, -1, self.code_dtype)

    @cached_property
    def code_of(self) -> dict[Level | None, int]:
        return {level: code for code, level in enumerate((None, *(self.levels or ())), -1)}

    @cached_property
    def code_dtype(self) -> np.dtype:
        return np.min_scalar_type(-max(len(self.levels or ()), 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.levels)  # without the caches


def _kind(kinds: frozenset[str]) -> str:
    if len(kinds) > 1 and kinds != {NUMBERS, TEXT}:
        raise ColumnError(f"mixes {' and '.join(sorted(kinds))}. Convert it to one of them.")
    return MIXED if len(kinds) > 1 else next(iter(kinds), EMPTY)
