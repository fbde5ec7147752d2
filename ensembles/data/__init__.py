"""The input layer: any table becomes encoded columns, and any target a checked array."""

from ensembles.data.column import Column
from ensembles.data.rows import take_rows
from ensembles.data.schema import Schema
from ensembles.data.table import Table
from ensembles.data.targets import (
    apply_class_weight,
    encode_classes,
    encode_outputs,
    match_classes,
    numeric_target,
    row_weights,
)

__all__ = [
    "Column",
    "Schema",
    "Table",
    "apply_class_weight",
    "encode_classes",
    "encode_outputs",
    "match_classes",
    "numeric_target",
    "row_weights",
    "take_rows",
]
