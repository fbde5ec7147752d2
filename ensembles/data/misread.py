"""Stop text that a CSV reader failed to parse from becoming a category for each value.

Distinct values are counted rather than rows, so a column that is mostly "n/a" is caught too.
"""

import re
from collections import Counter
from collections.abc import Sequence

from ensembles.data.cells import TEXT, Level
from ensembles.data.errors import ColumnError, listing
from ensembles.data.raw import Coded, typed
from ensembles.data.source import Source

_GROUPED = r"\d{1,3} (?:,\d\d)* (?:[.,'\u2019\s]\d{3})+"  # India also groups by twos
_DIGITS = rf"(?: (?:\d+ | {_GROUPED}) (?:[.,]\d*)? | [.,]\d+ )"
# As spreadsheets write them: 1,5  -1.234,50  1 200  $3.20  12%  1e-5  .5  (3.20)  7-  <0.5
_NUMBER = re.compile(
    rf"""\s* [(<>]? \s? [-+\u2212]? [$€£¥₹]? \s? [-+]? {_DIGITS}
    ([eE][-+]?\d+)? \s? [%$€£¥₹]? [-)]? \s*""",
    re.VERBOSE,
)
# 12 kg  3,5km/h  21°C  USD 3.20
_QUANTITY = re.compile(
    rf"""\s* (?: [-+\u2212]? {_DIGITS} \s? ([^\d\s.,:/-] [^\d\s]{{0,7}})
    | ([A-Z]{{3}}) \s -? {_DIGITS} [.,]\d\d ) \s*""",
    re.VERBOSE,
)
# 2024-01-31  31/01/24  31 Jan 2024  Jan 31, 2024, each with or without a time; or 12:30:05
_DATE = re.compile(
    r"""\s* ( ( \d{4} ([-/.]) [01]?\d \3 [0-3]?\d
    | [0-3]?\d ([-/]) [0-3]?\d \4 (\d\d){1,2} | [0-3]?\d \. [0-3]?\d \. \d{4}
    | [0-3]?\d \.? [- ] [^\W\d]{3,9} \.? [- ] (\d\d){1,2} | [^\W\d]{3,9} \.? \s [0-3]?\d ,? \s \d{4}
    ) ([T\s,]+ \d\d?:\d\d .*)? | \d\d?:\d\d:\d\d (\.\d+)? ) \s*""",
    re.VERBOSE,
)
_SEPARATORS = ";\t,|"
_MAX_CHECKED_LEVELS = 1000  # an even sample of this many settles a majority
_MAX_CHECKED_LENGTH = 64  # no number or date is longer
_FEW_LEVELS = 20  # "1", "2", "3+" or "36 months": so few lose little as categories
_OR_DECLARE = (
    "If they really are categories, give the column a category dtype or list it in "
    "categorical_features."
)
_CONVERT = (
    "Convert it to numbers: when reading a CSV file, state the decimal mark and the spellings of "
    "a missing value (pandas: decimal, thousands, na_values; Polars: decimal_comma, null_values)."
)


def refuse_misread_column(levels: Sequence[Level], n_rows: int) -> None:
    """For a column that would be categorical only because it holds text."""
    numbers, words = _numbers_and_words(levels)
    are_few = len(numbers) <= _FEW_LEVELS and 2 * len(levels) <= n_rows
    are_whole = all(str(number).strip().lstrip("+-").isdigit() for number in numbers)
    outcome = f"and would become {len(levels)} categories"
    if len(numbers) > len(words) and not (are_few and are_whole):
        raise ColumnError(f"{_mostly_numbers(numbers, words)}, {outcome}. {_CONVERT} {_OR_DECLARE}")

    most = max(_FEW_LEVELS, (len(numbers) + len(words)) // 2)
    short = [word for word in words if len(word) <= _MAX_CHECKED_LENGTH]
    dates = list(filter(_DATE.fullmatch, short))
    if len(dates) > most:
        raise ColumnError(
            f"holds dates or times as text (such as {listing(dates[:3])}), {outcome}, in which no "
            "later date has a place. Parse them (pandas: parse_dates or to_datetime; Polars: "
            f"try_parse_dates or str.to_datetime), or drop the column. {_OR_DECLARE}"
        )
    matches = filter(None, map(_QUANTITY.fullmatch, short))
    unit_of = {match[0]: match[1] or match[2] for match in matches}
    for unit, count in Counter(unit_of.values()).most_common(1):
        if count + len(numbers) > most and count > len(words) // 2:
            examples = [word for word in unit_of if unit_of[word] == unit]
            raise ColumnError(
                f"holds numbers with the unit {unit!r} (such as {listing(examples[:3])}), "
                f"{outcome}. Strip the unit and convert it to numbers. {_OR_DECLARE}"
            )


def refuse_misread_labels(levels: Sequence[Level], n_rows: int) -> None:
    """For labels that are text: a quantity would become a class for nearly each row."""
    if len(levels) > max(_FEW_LEVELS, n_rows // 2):
        numbers, words = _numbers_and_words(levels)
        if sum(not str(number).isdigit() for number in numbers) > (len(numbers) + len(words)) // 2:
            raise ValueError(
                f"y {_mostly_numbers(numbers, words)}, and would become {len(levels)} classes. "
                f"{_CONVERT} Then use a regressor."
            )


def refuse_unsplit_lines(source: Source) -> None:
    """A frame's only column holds whole lines if its file has another separator."""
    (name,) = source.names or ("",)
    for separator in filter(name.__contains__, _SEPARATORS):
        try:
            column = typed(source.read(source.columns[0]))
        except ColumnError:
            return  # whoever encodes it will say so
        if not isinstance(column, Coded) or column.is_category or column.kinds != {TEXT}:
            return
        if all(str(line).count(separator) >= name.count(separator) for line in column.values):
            raise ValueError(
                f"X has one column, {name!r}, which seems to hold whole lines of a file. Read it "
                f"with {separator!r} as the separator (pandas: sep; Polars: separator). "
                f"{_OR_DECLARE}"
            )


def describe_text(values: Sequence[Level]) -> str:
    """For text where numbers belong: the values that are most likely to blame."""
    texts = [value for value in values if isinstance(value, str)]
    words = [text for text in texts if not _is_number(text)]
    return f"It has {listing(words or texts[:3])}. {_CONVERT}"


def _is_number(text: str) -> bool:
    return len(text) <= _MAX_CHECKED_LENGTH and _NUMBER.fullmatch(text) is not None


def _numbers_and_words(levels: Sequence[Level]) -> tuple[list[Level], list[str]]:
    numbers: list[Level] = []
    words: list[str] = []
    for level in levels[:: len(levels) // _MAX_CHECKED_LEVELS + 1]:
        if isinstance(level, str) and not _is_number(level):
            words.append(level)
        else:
            numbers.append(level)
    return numbers, words


def _mostly_numbers(numbers: Sequence[Level], words: Sequence[str]) -> str:
    others = f"; but also {listing(words)}" if words else ""
    return f"holds text that is mostly numbers (such as {listing(numbers[:3])}{others})"
