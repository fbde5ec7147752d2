"""A graph's inputs, and the nodes that turn them into the features that trees split on."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NoReturn

import numpy as np

from ensembles.data import Column, Schema
from ensembles.data.cells import NUMBERS, TEXT, microseconds
from ensembles.data.column import EMPTY, MIXED
from ensembles.data.derived import DerivedSchema, Formula, Lookup, source_of
from ensembles.data.raw import MAX_EXACT_INTEGER
from ensembles.export.graph import Graph
from ensembles.model.file.errors import UnsupportedModelError

MATRIX = "X"
# Trees see a level as its code plus this. ONNX Runtime turns a set of numbers below 32 into a chain
# of tests, and then merges branches that differ only in their targets or their missing values.
FIRST_CODE = 100.0
_OPERATORS = {"sum": "Add", "product": "Mul", "ratio": "Div"}
_IS_MIXED = "mixes numbers and text. Convert it to strings, and fit again"
_NOTES: dict[type, str] = {
    np.float64: "NaN is missing; a date or duration is in microseconds",
    np.int64: "any integer that is not a level is missing",
    object: "any string that is not a level is missing",
}


class Inputs:
    """One float64 matrix, unless some column has levels that it cannot hold.

    `columns` are what the model, or any of its members, knows of each place in the user's table.
    """

    def __init__(
        self, title: str, names: Sequence[str], columns: Iterable[tuple[int, Column]]
    ) -> None:
        self._labels, self._dtypes = names, dict[int, type]()
        for place, column in columns:
            if self._dtypes.get(place, np.float64) is np.float64:
                self._dtypes[place] = _input_type(column)
        self._is_matrix = set(self._dtypes.values()) == {np.float64}
        self._digits: dict[tuple[int, Column], str] = {}
        self.graph = Graph(title, [MATRIX] if self._is_matrix else names)
        if self._is_matrix:
            self.graph.add_input(MATRIX, np.float64, len(names), _NOTES[np.float64])
            return
        self._names = [name or self.graph.new_name(f"x{at}") for at, name in enumerate(names)]
        for place, dtype in sorted(self._dtypes.items()):
            self.graph.add_input(self._names[place], dtype, 1, _NOTES[dtype])

    def features(
        self, schema: Schema, places: np.ndarray, wanted: np.ndarray
    ) -> tuple[str, np.ndarray]:
        """A matrix with the `wanted` features, and the position in it of each of the schema's.

        `places` says where each of the schema's own columns is in the user's table.
        """
        n_sources = source_of(schema).n_features
        is_plain = (wanted < n_sources) & ~schema.is_categorical[wanted]
        if self._is_matrix and is_plain.all():
            return MATRIX, places
        if not len(wanted):  # trees that are only leaves still need the number of rows
            return self._digit(min(self._dtypes), Column(EMPTY, ())), places
        plain, others = wanted[is_plain], wanted[~is_plain]
        blocks = [self.numbers(places[plain].tolist())] if len(plain) else []
        blocks += [self._feature(schema, places.tolist(), each) for each in others.tolist()]
        positions = np.zeros(schema.n_features, np.int64)
        positions[np.concatenate([plain, others])] = np.arange(len(wanted))
        return self.graph.join(blocks), positions

    def numbers(self, places: list[int]) -> str:
        if self._is_matrix:
            return self.graph("Gather", MATRIX, places, axis=1)
        return self.graph.join([self._number(place) for place in places])

    def _number(self, place: int) -> str:
        name = self._names[place]
        if self._dtypes[place] is object:
            self._refuse(place, _IS_MIXED)
        return name if self._dtypes[place] is np.float64 else self.graph.as_double(name)

    def _feature(self, schema: Schema, places: list[int], feature: int) -> str:
        if not isinstance(schema, DerivedSchema) or feature < len(places):
            digit = self._digit(places[feature], schema.columns[feature])
            return self.graph("Add", digit, FIRST_CODE - 1)
        derived = schema.derived[feature - len(places)]
        if isinstance(derived, Formula):
            return self._formula(derived, places)
        return self._lookup(derived, schema.source, places)

    def _formula(self, formula: Formula, places: list[int]) -> str:
        terms = [self.numbers([places[source]]) for source in formula.sources]
        for turn, weight in enumerate(formula.weights):
            terms[turn] = self.graph("Mul", terms[turn], float(weight))
        return reduce(lambda a, b: self.graph(_OPERATORS[formula.operation], a, b), terms)

    def _lookup(self, lookup: Lookup, schema: Schema, places: list[int]) -> str:
        graph, key = self.graph, ""
        for source in lookup.sources:
            column = schema.columns[source]
            digit, base = self._digit(places[source], column), len(column.levels or ()) + 1.0
            key = graph("Add", graph("Mul", key, base), digit) if key else digit
        default = float(lookup.default)  # listed too, since a table may not be empty
        return graph.look_up(key, np.r_[-1.0, lookup.keys], np.r_[default, lookup.values], default)

    def _digit(self, place: int, column: Column) -> str:
        """A level's code plus one; 0 for missing."""
        if (place, column) not in self._digits:
            value = self.numbers([place]) if self._is_matrix else self._names[place]
            keys = self._keys(place, column)
            digits = np.arange(1.0, len(keys) + 1) if column.levels else np.zeros(1)
            self._digits[place, column] = self.graph.look_up(value, keys, digits, 0.0)
        return self._digits[place, column]

    def _keys(self, place: int, column: Column) -> np.ndarray:
        dtype, levels = self._dtypes[place], list(column.levels or ())
        if not levels:
            return np.array(["" if dtype is object else 0], dtype)
        if column.kind == MIXED or (dtype is object) != (column.kind == TEXT):
            self._refuse(place, _IS_MIXED)
        if column.holds_times:
            levels = list(map(microseconds, levels))
            if len(set(levels)) < len(levels):
                self._refuse(place, "has levels that are too close to tell apart in microseconds")
        if dtype is np.int64 and not all(map(_fits_int64, levels)):
            self._refuse(place, "has levels that fit neither int64 nor float64. Make them strings")
        return np.array(levels, dtype)

    def _refuse(self, place: int, reason: str) -> NoReturn:
        raise UnsupportedModelError(f"its column {self._labels[place]!r} {reason}")


def _input_type(column: Column) -> type:
    if column.kind in (TEXT, MIXED):
        return object
    if column.kind == NUMBERS and column.levels:
        is_huge = (type(each) is int and abs(each) >= MAX_EXACT_INTEGER for each in column.levels)
        return np.int64 if any(is_huge) else np.float64
    return np.float64


def _fits_int64(level: object) -> bool:
    return isinstance(level, int) and -(2**63) <= level < 2**63
