"""What a model remembers of its input, and the encoding of any table to match."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

from ensembles._kernels.derive import Deriver
from ensembles._kernels.plain import PlainMatrix
from ensembles.data.categorical import declared_mask
from ensembles.data.cells import NUMBERS, Level
from ensembles.data.column import EMPTY, Column
from ensembles.data.errors import MAX_LISTED, ColumnError
from ensembles.data.few import FewRows
from ensembles.data.frames import read_cells
from ensembles.data.limits import check_table
from ensembles.data.misread import refuse_unsplit_lines
from ensembles.data.names import check_names, record_columns
from ensembles.data.raw import MAX_EXACT_INTEGER, Raw
from ensembles.data.source import Source, check_shape, is_records, open_source
from ensembles.data.sparse import not_for_sparse, sparse_table
from ensembles.data.table import Table, kernels_can_read

Result = TypeVar("Result")


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on.

    Attributes
    ----------
    columns : tuple of Column
    names : tuple of str, or None
        The labels of a frame, if all of them were strings.
    """

    columns: tuple[Column, ...]
    names: tuple[str, ...] | None = None

    @classmethod
    def fit(
        cls,
        X: Any,
        categorical_features: Any = "from_dtype",
        fit_column: Callable[[Raw, bool | None], tuple[Column, np.ndarray]] = Column.fit,
    ) -> tuple["Schema", Table]:
        """Learn the columns of `X`, and encode it."""
        if issparse(X):
            check_shape(X.shape)
            check_table(*X.shape)
            if any(declared_mask(categorical_features, X.shape[1], None) or ()):
                raise not_for_sparse()
            return cls((Column(),) * X.shape[1]), sparse_table(X)
        source = open_source(X)
        n_features = len(source.columns)
        check_table(source.n_rows, n_features)
        declared = declared_mask(categorical_features, n_features, source.names)
        if not any(declared or ()) and (table := _as_matrix(source)):
            return cls((Column(),) * n_features), table
        if declared is None and source.names and n_features == 1:
            refuse_unsplit_lines(source)
        fitted = _each_column(
            source, source.names, declared or repeat(None), lambda mark, raw: fit_column(raw, mark)
        )
        columns, arrays = zip(*fitted, strict=True)
        return cls(columns, source.names), Table(source.n_rows, list(arrays))

    def encode(self, X: Any, owner: str) -> Table:
        """Encode `X` as in fit. `owner` is the estimator's class name, for messages."""
        if issparse(X):
            check_shape(X.shape)
            check_names(self.names, None, owner)
            self._check_width(X.shape[1], owner)
            if not self._is_all_numbers:
                raise not_for_sparse()
            return sparse_table(X)
        if not isinstance(X, np.ndarray) and (few := self._few_rows.matrix(X)) is not None:
            columns = list(few.T)
            for place in self._categorical:
                columns[place] = columns[place].astype(np.int32)
            return Table(len(few), columns)
        if self.names is not None and is_records(X):
            source = Source(len(X), record_columns(X, self.names), read_cells)
        else:
            source = open_source(X)
            check_names(self.names, source.names, owner)
        self._check_width(len(source.columns), owner)
        if self._is_all_numbers and (table := _as_matrix(source)):
            return table
        if self.plain_levels is not None and (table := _as_matrix(source)):
            return Table(table.n_rows, self.plain.encode(table.columns))
        names = self.names or source.names
        return Table(source.n_rows, _each_column(source, names, self.columns, Column.encode))

    def check_categorical_features(self, categorical_features: Any) -> None:
        """A warm start keeps its columns, so it cannot honour another choice of them."""
        declared = declared_mask(categorical_features, self.n_features, self.names)
        if declared is not None and list(declared) != self.is_categorical.tolist():
            raise ValueError(
                "categorical_features differs from the earlier fit's. Set warm_start=False."
            )

    def _check_width(self, n_features: int, owner: str) -> None:
        if n_features != len(self.columns):
            raise ValueError(
                f"X has {n_features} features, but {owner} is expecting {len(self.columns)} "
                "features as input."
            )

    @property
    def n_features(self) -> int:
        return len(self.columns)

    @cached_property
    def levels(self) -> tuple[tuple[Level, ...] | None, ...]:
        """Each column's sorted levels; None for a numeric column."""
        return tuple(map(attrgetter("levels"), self.columns))

    @property
    def is_categorical(self) -> np.ndarray:
        mask = np.zeros(self.n_features, bool)
        mask[self._categorical] = True
        return mask

    @property
    def n_levels(self) -> np.ndarray:
        """0 for a numeric column, and for a categorical one that had only missing values."""
        counts = np.zeros(self.n_features, np.int32)
        counts[self._categorical] = [len(self.levels[place] or ()) for place in self._categorical]
        return counts

    @cached_property
    def plain_levels(self) -> tuple[Any, ...] | None:
        """`levels`, if a kernel may match a float matrix's values against them itself."""
        if self.names is not None or not self._holds_numbers:
            return None
        levels: Any = chain.from_iterable(filter(None, self.levels))
        return self.levels if max(map(abs, levels), default=0) < MAX_EXACT_INTEGER else None

    @cached_property
    def plain(self) -> PlainMatrix:
        """What a predictor reads a few rows with."""
        return self.make_plain(None)

    def make_plain(self, deriver: Deriver | None) -> PlainMatrix:
        # It matches a plain matrix's levels itself, and so cannot also be handed codes.
        if self.plain_levels is not None and self._categorical:
            return PlainMatrix(self.plain_levels, deriver=deriver)
        return PlainMatrix(self.plain_levels, self.n_features, self._few_rows.matrix, deriver)

    @cached_property
    def _few_rows(self) -> FewRows:
        return FewRows(self.columns, self.names, self._is_all_numbers)

    @cached_property
    def _categorical(self) -> list[int]:
        return [place for place, levels in enumerate(self.levels) if levels is not None]

    @cached_property
    def _is_all_numbers(self) -> bool:
        return self._holds_numbers and not self._categorical

    @cached_property
    def _holds_numbers(self) -> bool:
        return {NUMBERS, EMPTY}.issuperset(map(attrgetter("kind"), self.columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.columns, self.names)  # without the caches


def _as_matrix(source: Source) -> Table | None:
    columns = source.columns
    if type(columns) is np.ndarray and kernels_can_read(columns):
        return Table(source.n_rows, columns)
    return None


def _each_column(
    source: Source,
    names: tuple[str, ...] | None,
    settings: Iterable[Any],
    convert: Callable[[Any, Any], Result],
) -> list[Result]:
    """Convert every column with its own setting, and name all those that fail in one error."""
    results, errors = [], []
    for position, (setting, column) in enumerate(zip(settings, source.columns, strict=False)):
        try:
            results.append(convert(setting, source.read(column)))
        except ColumnError as error:
            errors.append(error.about(f"Column {names[position] if names else position!r} of X"))
            if len(errors) == MAX_LISTED:
                break
    if errors:
        raise type(errors[0])("\n".join(map(str, errors)))
    return results
