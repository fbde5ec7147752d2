"""Join trees as they are grown, so that no fit ends with a copy of its whole forest."""

import math

import numpy as np

from ensembles.model.trees import Trees, starts

ROOM = 1.1  # for later trees that are larger; pages that are never touched cost nothing
_STARTS = ("split_start", "set_start")  # kept as lengths until the end


class Stand:
    """Gives what `Trees.join` would, for parts that have `n_trees` trees in all."""

    def __init__(self, n_trees: int, is_categorical: np.ndarray) -> None:
        self._n_trees, self._n_added = n_trees, 0
        self._is_categorical = is_categorical if is_categorical.any() else None
        self._arrays: dict[str, np.ndarray] = {}
        self._sizes: dict[str, int] = {}

    def add(self, part: Trees) -> None:
        self._n_added += len(part)
        fields = {name: array for name, array in vars(part).items() if array is not None}
        for name in _STARTS:
            fields[name] = np.diff(fields[name])
        if part.value_row is not None:
            first_row = self._sizes.get("value", 0)
            dtype = np.min_scalar_type(first_row + int(part.value_row.max()))
            fields["value_row"] = part.value_row.astype(dtype) + dtype.type(first_row)
        if self._is_categorical is not None:
            numbers = part.threshold + self._sizes.get("set_start", 0)
            has_set = self._is_categorical.take(part.feature)
            fields["threshold"] = np.where(has_set, numbers, part.threshold)
        for name, array in fields.items():
            self._append(name, array)

    def trees(self) -> Trees:
        """Call once, after the last part."""
        arrays = self._arrays
        for name, array in arrays.items():
            array.resize((self._sizes[name], *array.shape[1:]), refcheck=False)  # there is no view
        return Trees(
            **arrays | {name: starts(arrays[name]) for name in ("split_start", "set_start")}
        )

    def _append(self, name: str, items: np.ndarray) -> None:
        array, start = self._arrays.get(name, items[:0]), self._sizes.get(name, 0)
        stop, dtype = start + len(items), np.promote_types(array.dtype, items.dtype)
        if name not in self._arrays or stop > len(array) or dtype != array.dtype:
            capacity = math.ceil(stop * self._n_trees / self._n_added * ROOM)
            earlier, array = array[:start], np.empty((capacity, *items.shape[1:]), dtype)
            array[:start], self._arrays[name] = earlier, array
        array[start:stop], self._sizes[name] = items, stop
