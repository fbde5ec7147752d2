"""Agree on one schema for many pieces, and join them into the table that they would be whole."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from ensembles.data.cells import NUMBERS, TEXT, Level
from ensembles.data.column import EMPTY, MIXED, Column
from ensembles.data.errors import ColumnError, listing
from ensembles.data.limits import MAX_CLASSES, MAX_LEVELS
from ensembles.data.misread import refuse_misread_column
from ensembles.data.pieces import Piece
from ensembles.data.schema import Schema
from ensembles.data.table import Table
from ensembles.data.targets import Target, join_classes

MAX_ROWS = 2**32 - 1  # the histogram kernels number rows in 32 bits
_TILE_ROWS = 4096  # of a matrix, which stay in the cache while they are copied column by column
_BLOCK_BYTES = 1 << 26  # short columns share an allocation, and so a file


@dataclass(frozen=True, eq=False)
class Outline:
    """All of a piece but its rows."""

    n_rows: int
    schema: Schema
    dtypes: tuple[np.dtype, ...]
    plain_text: frozenset[int]
    classes: np.ndarray | None
    target_shape: tuple[int, ...]  # of one row
    weight: bool | None  # whether any is positive; None if there are none
    n_entries: int | None  # if X is sparse

    @classmethod
    def of(cls, piece: Piece) -> "Outline":
        columns = piece.table.columns
        n_entries = columns.nnz if isinstance(columns, csr_array) else None
        return cls(
            piece.table.n_rows,
            piece.schema,
            tuple(column.dtype for column in columns) if n_entries is None else (),
            piece.plain_text,
            piece.target.classes,
            piece.target.values.shape[1:],
            None if piece.weights is None else bool(piece.weights.any()),
            n_entries,
        )


class Survey:
    """What the pieces so far have in common. A `known` schema is the one that encoded them."""

    def __init__(self, known: Schema | None) -> None:
        self._known = known
        self._whole: Outline | None = None
        self._kinds: list[str] = []
        self._levels: list[set[Level] | None] = []

    def add(self, outline: Outline) -> None:
        if self._whole is None:
            self._whole = replace(outline, n_rows=0, n_entries=outline.n_entries and 0)
            self._names = outline.schema.names
            self._kinds = [EMPTY] * outline.schema.n_features
            self._levels = [None if some is None else set() for some in outline.schema.levels]
        whole = self._whole
        _check_alike(whole, outline)
        n_entries = None if whole.n_entries is None else whole.n_entries + (outline.n_entries or 0)
        if n_entries is not None:
            self._known = outline.schema  # all numbers
        for feature, column in enumerate(() if self._known else outline.schema.columns):
            self._add_column(feature, column)
        self._whole = replace(
            whole,
            n_rows=whole.n_rows + outline.n_rows,
            dtypes=tuple(map(np.promote_types, whole.dtypes, outline.dtypes)),
            plain_text=whole.plain_text | outline.plain_text,
            classes=join_classes(whole.classes, outline.classes),
            weight=whole.weight or outline.weight,
            n_entries=n_entries,
        )
        _check_limit("X", self._whole.n_rows, MAX_ROWS, "rows")
        if self._whole.classes is not None:
            _check_limit("y", len(self._whole.classes), MAX_CLASSES, "classes")

    def _add_column(self, feature: int, column: Column) -> None:
        kind, levels = self._kinds[feature], self._levels[feature]
        if column.kind == EMPTY:
            return
        if kind == EMPTY:
            kind, levels = column.kind, None if column.levels is None else set()
        kinds = {kind, column.kind}
        is_same_kind = len(kinds) == 1 or (MIXED in kinds and kinds <= {MIXED, NUMBERS, TEXT})
        if not is_same_kind or (levels is None) != (column.levels is None):
            raise ValueError(
                f"{self._name(feature)} holds {_content(column.kind, column.levels)}, but held "
                f"{_content(kind, levels)} in the rows before. Give it one type throughout."
            )
        if levels is not None:
            levels.update(column.levels or ())
            _check_limit(self._name(feature), len(levels), MAX_LEVELS, "levels")
        self._kinds[feature] = MIXED if MIXED in kinds else kind
        self._levels[feature] = levels

    def finish(self) -> Outline:
        """The outline of the whole table."""
        whole = self._whole
        if whole is None:
            raise no_rows()
        if whole.weight is False:
            raise ValueError("sample_weight is zero for every row. Some must be positive.")
        if self._known:
            return replace(whole, schema=self._known)
        columns = [
            Column(kind, None if levels is None else tuple(sorted(levels, key=_numbers_first)))
            for kind, levels in zip(self._kinds, self._levels, strict=True)
        ]
        for feature in sorted(whole.plain_text):
            try:
                refuse_misread_column(columns[feature].levels or (), whole.n_rows)
            except ColumnError as error:
                raise error.about(self._name(feature)) from None
        dtypes = [
            dtype if column.levels is None else column.code_dtype
            for column, dtype in zip(columns, whole.dtypes, strict=True)
        ]
        schema = Schema(tuple(columns), whole.schema.names)
        return replace(whole, schema=schema, dtypes=tuple(dtypes))

    def _name(self, feature: int) -> str:
        return f"Column {self._names[feature] if self._names else feature!r} of X"


def no_rows() -> ValueError:
    return ValueError(
        "The batches hold no rows. Their function must start from the beginning on every call."
    )


def _check_limit(subject: str, count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ValueError(f"{subject} has over {limit:,} {things}, the most that are supported.")


def _numbers_first(level: Level) -> tuple[bool, Level]:
    return isinstance(level, str), level


def _content(kind: str, levels: object) -> str:
    return kind if levels is None or kind == TEXT else f"categories of {kind}"


def _check_alike(first: Outline, other: Outline) -> None:
    names, other_names = first.schema.names or (), other.schema.names or ()
    width, other_width = first.schema.n_features, other.schema.n_features
    if names != other_names or width != other_width:
        new, absent = sorted({*other_names} - {*names}), sorted({*names} - {*other_names})
        details = [f"{listing(new)} is new"] if new else []
        details += [f"{listing(absent)} is missing"] if absent else []
        if not details:
            count = f"there are {other_width} in place of {width}"
            details = ["their order differs" if names else count]
        raise ValueError(f"X has other columns than in the rows before: {'; '.join(details)}.")
    if (first.n_entries is None) != (other.n_entries is None):
        raise ValueError("X is sparse for only some of the rows. Make it so for all or none.")
    if first.target_shape != other.target_shape:
        raise ValueError("y has another number of columns than in the rows before.")
    if (first.weight is None) != (other.weight is None):
        raise ValueError(
            "Only some of the rows come with a sample_weight. Give it for all or none."
        )


class Joined:
    """Room for `n_rows` rows of the table that `whole` outlines, filled piece by piece."""

    def __init__(self, whole: Outline, n_rows: int, n_entries: int | None) -> None:
        self.schema, self._n_filled = whole.schema, 0
        self._columns = _empty_columns(whole.dtypes, n_rows)
        self._entries = None if n_entries is None else _Entries(n_rows, n_entries)
        dtype = float if whole.classes is None else np.min_scalar_type(len(whole.classes) - 1)
        self.target = Target(np.empty((n_rows, *whole.target_shape), dtype), whole.classes)
        self.weights = None if whole.weight is None else np.empty(n_rows)

    def append(self, piece: Piece) -> None:
        rows = slice(self._n_filled, self._n_filled + piece.table.n_rows)
        self._n_filled = rows.stop
        self.target.values[rows] = piece.target.coded_as(self.target.classes, "y")
        if self.weights is not None:
            self.weights[rows] = piece.weights
        if self._entries is not None:
            self._entries.put(rows, piece.table.columns)
            return
        columns, outs = piece.table.columns, [out[rows] for out in self._columns]
        if isinstance(columns, np.ndarray) and not self._has_levels:
            for start in range(0, piece.table.n_rows, _TILE_ROWS):
                for out, values in zip(outs, columns[:, start : start + _TILE_ROWS], strict=True):
                    out[start : start + _TILE_ROWS] = values
            return
        parts = zip(outs, columns, piece.schema.columns, self.schema.columns, strict=True)
        for out, values, own, column in parts:
            if own is column or (own.levels is None and column.levels is None):
                out[:] = values
            elif own.kind == EMPTY:
                out[:] = np.nan if column.levels is None else -1
            else:
                codes = [column.code_of[level] for level in (*(own.levels or ()), None)]
                out[:] = np.array(codes, out.dtype)[values]

    def table(self) -> Table:
        """Once it is full."""
        if self._entries is None:
            return Table(self._n_filled, self._columns)
        return Table(self._n_filled, self._entries.by_column(self.schema.n_features))

    @cached_property
    def _has_levels(self) -> bool:
        return bool(self.schema.is_categorical.any())


class _Entries:
    """A sparse table, row by row."""

    def __init__(self, n_rows: int, n_entries: int) -> None:
        self._starts, self._features = np.zeros(n_rows + 1, np.int64), np.empty(n_entries, np.int64)
        self._values = np.empty(n_entries)

    def put(self, rows: slice, columns: Any) -> None:
        by_row, first = columns.tocsc(), self._starts[rows.start]
        self._starts[rows.start : rows.stop + 1] = first + by_row.indptr
        self._features[first : first + by_row.nnz] = by_row.indices
        self._values[first : first + by_row.nnz] = by_row.data

    def by_column(self, n_features: int) -> csr_array:
        shape = n_features, len(self._starts) - 1
        return csc_array((self._values, self._features, self._starts), shape).tocsr()


def _empty_columns(dtypes: tuple[np.dtype, ...], n_rows: int) -> list[np.ndarray]:
    spare: dict[np.dtype, list[np.ndarray]] = {dtype: [] for dtype in dtypes}
    columns = []
    for feature, dtype in enumerate(dtypes):
        if not spare[dtype]:
            most = _BLOCK_BYTES // (dtype.itemsize * n_rows + 1) + 1
            spare[dtype] += list(
                np.empty((min(most, dtypes[feature:].count(dtype)), n_rows), dtype)
            )
        columns.append(spare[dtype].pop())
    return columns
