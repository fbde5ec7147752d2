"""Decide which columns are categorical."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ensembles.data.cells import Level
from ensembles.data.errors import ColumnError, listing

# A number as spreadsheets write it: 1,5  -1.234,50  1 200  $3.20  12%  1e-5  .5
_NUMBER = re.compile(
    r"""\s* [-+\u2212]? [$€£¥]? \s? [-+]?
    ( (\d+ | \d{1,3} ([.,'\s]\d{2,3})+) ([.,]\d*)? | [.,]\d+ )
    ([eE][-+]?\d+)? \s? [%$€£¥]? \s*""",
    re.VERBOSE,
)
_MAX_CHECKED_LEVELS = 1000  # an even sample of this many settles a majority
_MAX_NUMBERED_LEVELS = 20  # "1", "2", "3+": so few whole numbers lose little as categories


def declared_mask(
    categorical_features: Any, n_features: int, names: tuple[str, ...] | None
) -> list[bool] | None:
    """Whether the user marked each column as categorical; None to go by its dtype."""
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return None
    given = np.asarray([] if categorical_features is None else categorical_features)
    if given.ndim != 1:
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or a list of names, positions or "
            f"booleans, got {categorical_features!r}."
        )
    mask = np.zeros(n_features, bool)
    kind = given.dtype.kind
    if given.size == 0:
        pass
    elif kind == "b":
        if len(given) != n_features:
            raise ValueError(
                "categorical_features set as a boolean mask must have shape (n_features,), which "
                f"is ({n_features},), got {given.shape}."
            )
        mask = given
    elif kind in "iu":
        if given.min() < 0 or given.max() >= n_features:
            raise ValueError(
                "categorical_features set as integer indices must be in [0, n_features - 1], "
                f"which is [0, {n_features - 1}], got {listing(given.tolist())}."
            )
        mask[given] = True
    elif all(isinstance(item, str) for item in categorical_features):
        mask[_positions(given.tolist(), names)] = True
    else:
        types = sorted({type(item).__name__ for item in categorical_features})
        found = ", ".join(types) if kind in "OU" else given.dtype.name
        raise ValueError(
            f"categorical_features must be an array-like of bool, int or str, got: {found}."
        )
    return mask.tolist()


def _positions(wanted: list[str], names: tuple[str, ...] | None) -> list[int]:
    if names is None:
        raise ValueError(
            "categorical_features should be passed as an array of integers or as a boolean mask "
            "when the model is fitted on data without feature names."
        )
    positions = {name: position for position, name in enumerate(names)}
    for name in wanted:
        if name not in positions:
            raise ValueError(
                f"categorical_features has an item value {name!r} which is not a valid feature "
                f"name of the training data. The names are {listing(names)}."
            )
    return [positions[name] for name in wanted]


def refuse_numbers_as_text(levels: Sequence[Level], n_rows: int) -> None:
    """Stop a numeric column that was read as text from becoming a category for each value.

    Distinct values are counted rather than rows, so a column that is mostly "n/a" is caught too.
    """
    sample = levels[:: len(levels) // _MAX_CHECKED_LEVELS + 1]
    numbers: list[Level] = []
    words: list[Level] = []
    for level in sample:
        is_word = isinstance(level, str) and not _NUMBER.fullmatch(level)
        (words if is_word else numbers).append(level)
    if len(numbers) <= len(words):
        return
    are_whole = all(str(number).strip().lstrip("+-").isdigit() for number in numbers)
    if are_whole and len(numbers) <= _MAX_NUMBERED_LEVELS and 2 * len(levels) <= n_rows:
        return
    others = f"; but also {listing(words)}" if words else ""
    raise ColumnError(
        f"holds text that is mostly numbers (such as {listing(numbers[:3])}{others}), and would "
        f"become {len(levels)} categories. Convert it to numbers: when reading a CSV file, state "
        "the decimal mark and the spellings of a missing value (pandas: decimal, thousands, "
        "na_values; Polars: decimal_comma, null_values). If they really are categories, give the "
        "column a category dtype or list it in categorical_features."
    )
