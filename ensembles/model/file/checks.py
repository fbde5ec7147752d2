"""Everything that kernels assume of a model. They check no index themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ensembles._kernels.verify import are_trees
from ensembles.data import Schema
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.model.file.errors import require
from ensembles.model.trees import Trees


def check_array(array: Any, name: str, dtype: Any, shape: Sequence[int | None]) -> None:
    """`dtype` is a type or a string of NumPy's kinds. None in `shape` is any length."""
    require(isinstance(array, np.ndarray), f"{name} is not an array")
    is_kinds = isinstance(dtype, str)
    require(
        array.dtype.kind in dtype if is_kinds else array.dtype == dtype,
        f"{name} has the type {array.dtype}",
    )
    require(
        array.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)),
        f"{name} has the shape {array.shape}",
    )


def check_indices(array: np.ndarray, name: str, count: int) -> None:
    is_signed = array.dtype.kind != "u"
    is_within = not array.size or (int(array.max()) < count and not (is_signed and array.min() < 0))
    require(is_within, f"{name} is out of range")


def check_finite(array: np.ndarray, name: str) -> None:
    require(np.isfinite(array).all(), f"{name} is not finite")


def check_trees(trees: Trees) -> None:
    """All that does not depend on the schema."""
    _check_starts(trees.split_start, "split_start", len(trees.feature))
    require(len(trees) > 0, "there are no trees")
    n_splits = len(trees.feature)
    n_leaves = n_splits + len(trees)
    for name, dtype, length in [
        ("feature", "iu", n_splits),
        ("threshold", np.float64, n_splits),
        ("missing_left", bool, n_splits),
        ("left", "i", n_splits),
        ("right", trees.left.dtype, n_splits),
        ("gain", "iuf", n_splits),
        ("count", "iu", n_leaves),
        ("weight", "iuf", n_leaves),
    ]:
        check_array(getattr(trees, name), name, dtype, [length])
    require(are_trees(trees.split_start, trees.left, trees.right), "the children form no trees")
    require(not np.isnan(trees.threshold.min(initial=0)), "a threshold is NaN")

    rows = trees.value_row
    check_array(trees.value, "value", np.float64, [n_leaves if rows is None else None, None])
    require(trees.value.size, "the leaves have no values")
    if rows is not None:
        check_array(rows, "value_row", "iu", [n_leaves])
        check_indices(rows, "value_row", len(trees.value))
    if trees.impurity is not None:
        check_array(trees.impurity, "impurity", "iuf", [n_leaves])
    if trees.split_value is not None:
        check_array(trees.split_value, "split_value", np.float64, [n_splits, trees.value.shape[1]])
    check_array(trees.set_levels, "set_levels", np.int32, [None])
    _check_starts(trees.set_start, "set_start", len(trees.set_levels))


def check_averaged(model: AveragedModel) -> None:
    _check_splits(model.trees, model.schema)
    require(not np.isnan(model.trees.value.min()), "a leaf's value is NaN")  # medians sort them
    require(
        min(model.widths) > 0 and sum(model.widths) == model.trees.value.shape[1],
        "widths does not match the leaves' values",
    )


def check_additive(model: AdditiveModel) -> None:
    trees, n_scores = model.trees, len(model.baseline)
    _check_splits(trees, model.schema)
    check_array(model.baseline, "baseline", np.float64, [None])
    require(trees.value_row is None, "a booster's leaves share values")
    check_array(trees.left, "left", np.int32, [None])
    width = trees.value.shape[1]
    require(
        n_scores and (width == n_scores or (width == 1 and len(trees) % n_scores == 0)),
        "the trees do not match the number of scores",
    )


def _check_starts(starts: np.ndarray, name: str, end: int) -> None:
    check_array(starts, name, np.int64, [None])
    require(
        len(starts) and starts[0] == 0 and starts[-1] == end and (starts[1:] >= starts[:-1]).all(),
        f"{name} does not rise from 0 to {end}",
    )


def _check_splits(trees: Trees, schema: Schema) -> None:
    check_indices(trees.feature, "a split's feature", schema.n_features)
    is_categorical = schema.is_categorical
    splits = np.flatnonzero(is_categorical.take(trees.feature) if is_categorical.any() else [])
    require(
        np.array_equal(trees.threshold[splits], np.arange(len(trees.set_start) - 1)),
        "the sets of levels do not match the categorical splits",
    )
    levels, is_filled = trees.set_levels, np.diff(trees.set_start) > 0
    firsts, lasts = trees.set_start[:-1][is_filled], trees.set_start[1:][is_filled] - 1
    rises = levels[1:] > levels[:-1]
    rises[lasts[:-1]] = True
    require(rises.all(), "a set's levels are not sorted")
    n_levels = schema.n_levels[trees.feature[splits[is_filled]]]
    require(
        (levels[firsts] >= 0).all() and (levels[lasts] < n_levels).all(),
        "a set's level is out of range",
    )
