"""A table that is read a batch at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NoReturn

import numpy as np

from ensembles.data.parquet import ParquetSource
from ensembles.data.pieces import Piece, PieceReader, has_no_rows, naming
from ensembles.data.spool import Spool
from ensembles.data.survey import Joined, Outline, Survey, no_rows

Path = str | os.PathLike[str]


class Batches:
    """Data larger than memory, for the histogram boosters. Pass it as `X`, with no `y`.

    Parameters
    ----------
    source : callable
        Called with no arguments for each pass over the data. It yields `(X, y)` or
        `(X, y, sample_weight)`, the same batches every time. To predict, `X` alone will do.
    folder : path, default=None
        Where a fit keeps its scratch files; by default the system's temporary folder.
    """

    def __init__(self, source: Callable[[], Iterable[Any]], *, folder: Path | None = None) -> None:
        if not callable(source):
            raise TypeError(
                f"Batches takes a function that yields (X, y), but got a {type(source).__name__}. "
                "A fit reads the data twice, so pass the function itself and not its result; for "
                "a path, use Batches.from_parquet."
            )
        self.source, self.folder = source, folder

    @classmethod
    def from_parquet(
        cls,
        path: Path,
        target: str | Sequence[str] | None = None,
        *,
        sample_weight: str | None = None,
        columns: Sequence[str] | None = None,
        folder: Path | None = None,
    ) -> "Batches":
        """Read a Parquet file, or a folder's files in the order of their names. Needs PyArrow.

        Parameters
        ----------
        path : path
        target : str or list of str, default=None
            The column of `y`, or its columns. It is not needed to predict.
        sample_weight : str, default=None
            The column of weights.
        columns : list of str, default=None
            The features; by default all other columns but a stored pandas index.
        folder : path, default=None
            Where a fit keeps its scratch files.

        Returns
        -------
        Batches
        """
        os.stat(path)
        if isinstance(columns, str) or (columns is not None and len(columns) == 0):
            raise ValueError(f"columns must be a list of one name or more, got {columns!r}.")
        target = target if target is None or isinstance(target, str) else list(target)
        features = None if columns is None else list(columns)
        if leaked := {*(features or ())} & {*(target if isinstance(target, list) else [target])}:
            raise ValueError(f"columns includes the target {leaked.pop()!r}. Leave it out.")
        source = ParquetSource(os.path.abspath(path), target, sample_weight, features)
        return cls(source, folder=folder)

    def __iter__(self) -> Iterator[tuple[Any, Any, Any]]:
        """Yield `(X, y, sample_weight)` for each batch, with None for what it lacks."""
        for number, batch in enumerate(self.source()):
            parts = batch if isinstance(batch, tuple) else (batch,)
            if not 1 <= len(parts) <= 3:
                raise ValueError(
                    f"Batch {number} is a tuple of {len(parts)} items, but must be (X, y) or "
                    "(X, y, sample_weight)."
                )
            X, y, weights = (*parts, None, None)[:3]
            yield X, y, weights

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "Batches work only with the histogram boosters' fit, predict, predict_proba, "
            "decision_function, predict_raw and apply. For anything else, loop over them: "
            "`for X, y, sample_weight in batches`."
        )


def map_batches(batches: Batches, function: Callable[[Any], np.ndarray]) -> np.ndarray:
    """The joined results of `function` on each batch's `X`."""
    results = []
    for number, (X, _, _) in enumerate(batches):
        if not has_no_rows(X):
            with naming(f"batch {number}"):
                results.append(function(X))
    if not results:
        raise no_rows()
    return np.concatenate(results)


def join_batches(batches: Batches, reader: PieceReader, spool: Spool) -> Joined:
    """One pass learns the columns, levels and classes, and a second writes the rows to files."""
    survey, checksums = Survey(reader.schema), []
    for number, piece in _pieces(batches, reader):
        checksums.append(piece.checksum())
        with naming(f"batch {number}"):
            survey.add(Outline.of(piece))
    whole = survey.finish()
    with spool.mapping(everything=True):
        joined = Joined(whole, whole.n_rows, whole.n_entries)
    for checksum, numbered in zip_longest(checksums, _pieces(batches, reader)):
        if numbered is None:
            raise _changed("the second ended early")
        number, piece = numbered
        if piece.checksum() != checksum:
            raise _changed(f"batch {number} {'is new' if checksum is None else 'differs'}")
        joined.append(piece)
    return joined


def _pieces(batches: Batches, reader: PieceReader) -> Iterator[tuple[int, Piece]]:
    for number, (X, y, weights) in enumerate(batches):
        if y is None:
            raise ValueError(
                f"Batch {number} has no y. To fit, yield (X, y) tuples, or name the target in "
                "Batches.from_parquet."
            )
        with naming(f"batch {number}"):
            piece = reader.read(X, y, weights)
        if piece is not None:
            yield number, piece


def _changed(how: str) -> ValueError:
    return ValueError(
        f"The batches changed between two passes over them: {how}. Their function must yield the "
        "same rows in the same order on every call, and files must not change during a fit."
    )
