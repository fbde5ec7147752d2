"""Decide which columns are categorical."""

from typing import Any

import numpy as np

from ensembles.data.errors import listing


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
