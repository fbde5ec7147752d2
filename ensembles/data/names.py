"""Check the columns given to predict against those seen in fit, in scikit-learn's words."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ensembles.data.errors import MAX_LISTED

_CALLER_OF_PREDICT = 4  # frames up from here: this check, `encode`, the estimator, its caller


def check_names(fitted: tuple[str, ...] | None, given: tuple[str, ...] | None, owner: str) -> None:
    if fitted == given:
        return
    if fitted is None:
        message = f"X has feature names, but {owner} was fitted without feature names"
    elif given is None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
    else:
        raise ValueError(_describe_mismatch(fitted, given))
    warnings.warn(message, UserWarning, stacklevel=_CALLER_OF_PREDICT)


def record_columns(records: Sequence[Any], names: tuple[str, ...]) -> list[tuple[Any, ...]]:
    """The columns of a list of dicts. An absent key is refused: it is as likely a typo as a gap."""
    keys = set(names)
    for position, record in enumerate(records):
        if not isinstance(record, dict | Mapping):
            raise TypeError(f"Row {position} of X is a {type(record).__name__}, not a dict.")
        if record.keys() != keys:
            raise ValueError(
                f"{_describe_mismatch(names, list(record))}"
                f"This is in row {position} of X. Use None for a missing value."
            )
    return list(zip(*(map(record.__getitem__, names) for record in records), strict=True))


def _describe_mismatch(fitted: Sequence[str], given: Sequence[Any]) -> str:
    unseen = sorted(map(str, set(given) - set(fitted)))
    absent = sorted(set(fitted) - set(given))
    moved = []
    if not unseen and not absent:
        pairs = zip(given, fitted, strict=True)
        moved = [f"{found} is where {wanted} was" for found, wanted in pairs if found != wanted]
    lines = ["The feature names should match those that were passed during fit."]
    for heading, items in [
        ("Feature names unseen at fit time:", unseen),
        ("Feature names seen at fit time, yet now missing:", absent),
        ("Feature names must be in the same order as they were in fit.", moved),
    ]:
        if items:
            shown = items if len(items) <= MAX_LISTED else [*items[:MAX_LISTED], "..."]
            lines += [heading, *(f"- {item}" for item in shown)]
    return "\n".join(lines) + "\n"
