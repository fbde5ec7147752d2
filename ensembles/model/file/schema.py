"""A schema in a file. A plain numeric column takes one byte, since there may be millions."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ensembles.data import Column, Schema
from ensembles.data.cells import NUMBERS, TEXT, TIME_KINDS
from ensembles.data.column import EMPTY, MIXED
from ensembles.data.derived import MAX_KEY, DerivedSchema, Formula, Lookup
from ensembles.model.file.checks import check_array
from ensembles.model.file.errors import require
from ensembles.model.file.values import StoredType, conforms, record

_PLAIN = Column()
_LEVEL_TYPES: dict[str, set[type]] = {
    NUMBERS: {bool, int, float},
    TEXT: {str},
    MIXED: {bool, int, float, str},
    EMPTY: set(),
    **{kind: {int} for kind in TIME_KINDS},
}
_MAX_LABEL_CHARACTERS = 1 << 24  # in all; labels repeat their sources' names, which may be long


def _check_column(column: Column) -> None:
    require(column.kind in _LEVEL_TYPES, f"a column holds {column.kind!r}")
    levels: Any = column.levels
    if levels is None:
        require(column.kind not in (TEXT, MIXED), "a column of text has no levels")
        return
    require(_LEVEL_TYPES[column.kind].issuperset(map(type, levels)), "a level has the wrong type")
    numbers = [level for level in levels if type(level) is not str]
    require(len(set(levels)) == len(levels), "a level is repeated")
    require(all(a < b for a, b in pairwise(numbers)), "a column's levels are not sorted")
    require(all(number == number for number in numbers[:1]), "a level is NaN")


def _check_schema(schema: Schema) -> None:
    require(schema.columns, "there are no columns")
    require(
        schema.names is None or len(schema.names) == len(schema.columns),
        "the names do not match the columns",
    )


_SCHEMA = record("Schema", Schema, _check_schema)


def _schema_fields(schema: Schema) -> dict[str, Any]:
    is_plain = np.array([column is _PLAIN or column == _PLAIN for column in schema.columns])
    others = [schema.columns[place] for place in np.flatnonzero(~is_plain)]
    return {**_SCHEMA.to_fields(schema), "columns": others, "is_plain": is_plain}


def _schema(fields: dict[str, Any]) -> Schema:
    is_plain, others = fields.pop("is_plain"), fields["columns"]
    check_array(is_plain, "is_plain", bool, [None])
    require(np.count_nonzero(~is_plain) == len(others), "is_plain does not match the columns")
    require(conforms(others, list[Column]), "a column is of the wrong type")
    columns = [_PLAIN] * len(is_plain)
    for place, column in zip(np.flatnonzero(~is_plain), others, strict=True):
        columns[place] = column
    return _SCHEMA.from_fields({**fields, "columns": tuple(columns)})


def _check_formula(formula: Formula) -> None:
    n_sources, n_weights = len(formula.sources), len(formula.weights)
    if formula.operation == "sum":
        require(n_weights == n_sources > 0, "a sum's weights do not match its sources")
        require(all(map(math.isfinite, formula.weights)), "a sum's weight is not finite")
    else:
        require(formula.operation in ("product", "ratio"), "a formula's operation is unknown")
        require((n_sources, n_weights) == (2, 0), "a product or ratio lacks two plain sources")


def _check_lookup(lookup: Lookup) -> None:
    keys = lookup.keys
    check_array(keys, "keys", np.int64, [None])
    check_array(lookup.values, "a lookup's values", np.float64, [len(keys)])
    require((keys[1:] > keys[:-1]).all() and keys.min(initial=0) >= 0, "keys do not rise")
    require(0 < len(lookup.sources) <= MAX_KEY.bit_length(), "a lookup's sources are wrong")
    float(lookup.default)  # which a huge integer is not


def _derived_schema(fields: dict[str, Any]) -> DerivedSchema:
    source, derived = fields["source"], fields["derived"]
    require(type(source) is Schema, "the source is not a plain schema")
    require(conforms(derived, tuple[Formula | Lookup, ...]), "derived has the wrong type")
    n_characters, n_levels = 0, source.n_levels
    for column in derived:
        for place in column.sources:
            require(0 <= place < source.n_features, "a derived column's source is out of range")
            has_levels = source.levels[place] is not None
            require(has_levels == isinstance(column, Lookup), "a source is of the wrong kind")
            n_characters += len(source.names[place]) if source.names else 0
        if isinstance(column, Lookup):
            n_keys = math.prod(int(n_levels[place]) + 1 for place in column.sources)
            require(column.keys.max(initial=0) < n_keys <= MAX_KEY, "a key is out of range")
    require(n_characters <= _MAX_LABEL_CHARACTERS, "the derived columns' labels are too long")
    return DerivedSchema.of(source, derived)


TYPES = [
    record("Column", Column, _check_column),
    replace(_SCHEMA, to_fields=_schema_fields, from_fields=_schema),
    record("Formula", Formula, _check_formula),
    record("Lookup", Lookup, _check_lookup),
    StoredType(
        "DerivedSchema",
        DerivedSchema,
        lambda schema: {"source": schema.source, "derived": schema.derived},
        _derived_schema,
    ),
]
