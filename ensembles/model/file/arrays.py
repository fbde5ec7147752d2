"""Arrays as descriptions in the document, and bytes beside it."""

import math
import re
from typing import Any

import numpy as np

from ensembles.model.file.errors import require

ALIGNMENT = 8
_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,7}|<[Mm]8\[\d{0,9}[a-zA-Z]{1,2}\]")


def is_storable(dtype: np.dtype) -> bool:
    return bool(_DTYPE.fullmatch(dtype.newbyteorder("<").str))


class ArrayWriter:
    """`parts` are views of the arrays, so nothing is copied before it is written."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self._size = 0

    def add(self, array: np.ndarray) -> dict[str, Any]:
        array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        offset, padding = self._size, -array.nbytes % ALIGNMENT
        self.parts += [array.reshape(-1).view(np.uint8), bytes(padding)]
        self._size += array.nbytes + padding
        return {"dtype": array.dtype.str, "shape": list(array.shape), "offset": offset}


class ArrayReader:
    """Each byte serves one array at most, so the arrays are no larger than the file."""

    def __init__(self, content: np.ndarray) -> None:
        self._content, self._place = content, 0

    def take(self, dtype: str, shape: list[int], offset: int) -> np.ndarray:
        require(_DTYPE.fullmatch(dtype), f"an array has the type {dtype!r}")
        require(offset == self._place, "an array does not follow the one before it")
        check_shape(shape, len(self._content))
        size = math.prod(shape) * np.dtype(dtype).itemsize
        require(offset + size <= len(self._content), "an array is larger than the file")
        self._place += size + -size % ALIGNMENT
        content = self._content[offset : offset + size]
        if dtype == "|b1":
            require(content.max(initial=0) <= 1, "a boolean is neither 0 nor 1")
        elif dtype.startswith("<U"):
            require(content.view("<u4").max(initial=0) <= 0x10FFFF, "a string is not Unicode")
        array = content.view(dtype).reshape(shape)
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def check_shape(shape: list[int], most: int) -> None:
    """Even an empty array may have no axis that is longer than what the file has to offer."""
    require(
        len(shape) <= 8 and all(type(n) is int and 0 <= n <= max(most, 8) for n in shape),
        "an array is larger than the file",
    )
