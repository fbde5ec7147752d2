"""Read `groups`, and turn `cv` into each member's training and validation rows."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from ensembles.boosting.rows import Rows
from ensembles.data import Schema

Split = tuple[np.ndarray, np.ndarray]  # places among some rows: to train on, and to validate on


def group_codes(groups: Any, n_rows: int, name: str) -> np.ndarray:
    """Ids of any type as codes."""

    ids = np.array(groups, object) if isinstance(groups, list | tuple) else np.asarray(groups)
    if ids.shape != (n_rows,):
        raise ValueError(
            f"{name} must hold one id for each of the {n_rows} rows, but has shape {ids.shape}. "
            "To go from group sizes to ids, use np.repeat(np.arange(len(sizes)), sizes)."
        )
    codes = np.asarray(Schema.fit(ids[:, None], [0])[1].columns[0])
    if codes.min() < 0:
        raise ValueError(f"{name} has a missing value, first in row {codes.argmin()}.")
    return codes


def read_splits(cv: Any, X: Any, y: Any, groups: Any, rows: Rows, for_classes: bool) -> list[Split]:
    """The splitter sees all rows as they were given; those of no weight are dropped after it."""
    if isinstance(cv, Integral) and groups is not None:
        cv = GroupKFold(cv)
    n_rows, place_of = rows.table.n_rows, np.full(rows.table.n_rows, -1)
    place_of[rows.numbers_at(np.arange(len(rows)))] = np.arange(len(rows))
    splits = []
    for split in check_cv(cv, y, classifier=for_classes).split(X, y, groups):
        try:
            train, held = (np.unique(place_of[np.asarray(side)]) for side in split)
        except IndexError as error:
            raise ValueError(
                f"cv must give pairs of positions among the {n_rows} rows of X: {error}"
            ) from None
        train, held = train[train >= 0], held[held >= 0]
        if not len(train) or not len(held):
            raise ValueError("cv has a split with no training or no validation rows of any weight.")
        if np.isin(held, train).any():
            raise ValueError("cv has a split that validates on some of its own training rows.")
        splits.append((train, held))
    if not splits:
        raise ValueError("cv gave no splits.")
    return splits


def warn_of_seen_rows(earlier: dict[str, Any], now: dict[str, Any]) -> None:
    """Given two fits' `settings_`: a warm start's folds are honest if they were held out before."""
    is_same = all(earlier[name] == now[name] for name in ("early_stopping", "validation_fraction"))
    if not is_same or earlier["n_refitted_members"]:
        warnings.warn(
            "This warm start stopped on rows of X that the earlier fit did not hold out. If that "
            "fit learnt from them, validation_score_ is too good and the stop is too early. Pass "
            "X_val, or set early_stopping=False.",
            UserWarning,
            stacklevel=2,
        )
