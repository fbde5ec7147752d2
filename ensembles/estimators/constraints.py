"""Check `monotonic_cst` and `interaction_cst` against the columns."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ensembles.boosting.settings import Interactions
from ensembles.data import Schema
from ensembles.data.derived import Derived

Constraints = tuple[np.ndarray, Interactions]  # the first is each feature's monotone sign


def monotone_signs(monotonic_cst: Any, schema: Schema, owner: str) -> np.ndarray:
    """-1, 0 or 1 for each feature."""
    if monotonic_cst is None:
        return np.zeros(schema.n_features, np.int8)
    if isinstance(monotonic_cst, Mapping):
        monotonic_cst = _signs_by_name(monotonic_cst, schema.names, owner)
    signs = np.asarray(monotonic_cst)
    if signs.dtype.kind not in "biuf" or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must be an array-like of -1, 0 or 1. Observed values: {signs.tolist()}."
        )
    if signs.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst has shape {signs.shape} but the input data X has "
            f"{schema.n_features} features."
        )
    if constrained := np.flatnonzero(signs * schema.is_categorical).tolist():
        columns = [schema.names[i] for i in constrained] if schema.names else constrained
        raise ValueError(
            f"Categorical features cannot have monotonic constraints, but {columns} do. "
            "Encode ordered levels as numbers."
        )
    return signs.astype(np.int8)


def _signs_by_name(
    signs: Mapping[str, Any], names: tuple[str, ...] | None, owner: str
) -> list[int]:
    if names is None:
        raise ValueError(
            f"{owner} was not fitted on data with feature names. Pass monotonic_cst as an integer "
            "array instead."
        )
    if unknown := sorted(set(signs) - set(names), key=str):
        shown = unknown if len(unknown) <= 5 else [*unknown[:5], "..."]
        raise ValueError(
            f"monotonic_cst contains {len(unknown)} unexpected feature names: {shown}."
        )
    for name, sign in signs.items():
        if sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst[{name!r}] must be either -1, 0 or 1. Got {sign!r}.")
    return [signs.get(name, 0) for name in names]


def interactions(interaction_cst: Any, n_features: int) -> Interactions:
    """Features that no group lists form one more group."""
    if interaction_cst is None:
        return Interactions()
    if isinstance(interaction_cst, str):
        return Interactions(max_features=2 if interaction_cst == "pairwise" else 1)
    mask = np.zeros((len(interaction_cst) + 1, n_features), bool)
    for row, group in zip(mask, interaction_cst, strict=False):
        if not np.iterable(group):
            raise ValueError(
                "Interaction constraints must be a sequence of tuples or lists, got: "
                f"{interaction_cst!r}."
            )
        features: list[Any] = list(group)
        if not all(isinstance(i, Integral) and 0 <= int(i) < n_features for i in features):
            raise ValueError(
                "Interaction constraints must consist of integer indices in [0, n_features - 1] = "
                f"[0, {n_features - 1}], specifying the position of features, got {group!r}."
            )
        row[np.array(features, np.intp)] = True
    mask[-1] = ~mask.any(axis=0)
    return Interactions(groups=mask)


def free_columns(constraints: Constraints) -> np.ndarray:
    """A mask of the columns that a derived column may combine without breaking a constraint."""
    signs, allowed = constraints
    return np.asarray((signs == 0) & (allowed.groups is None and not allowed.max_features))


def extended(constraints: Constraints, derived: Sequence[Derived]) -> Constraints:
    """The same for a table with derived columns. Each is in the groups that have its sources."""
    signs, allowed = constraints
    if any(signs[list(each.sources)].any() for each in derived) or (
        allowed.max_features and any(len(each.sources) > 1 for each in derived)
    ):
        raise ValueError(
            "The earlier fit's derived columns break these constraints. Set warm_start=False."
        )
    if allowed.groups is not None:
        added = [allowed.groups[:, each.sources].all(axis=1) for each in derived]
        allowed = Interactions(np.column_stack([allowed.groups, *added]))
    return np.pad(signs, (0, len(derived))), allowed
