"""What an estimator computes in a graph, and the graph's outputs that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles.export.graph import Graph
from ensembles.model.file.errors import UnsupportedModelError

_LABEL_TYPES = {bool: np.bool_, int: np.int64, float: np.float64, str: object}


@dataclass(frozen=True, eq=False)
class Choice:
    """One output of a classifier."""

    probabilities: str
    n_probabilities: int
    codes: str  # positions in `labels`, shaped (n_rows, n_codes)
    labels: np.ndarray
    n_codes: int = 1

    @classmethod
    def of(cls, graph: Graph, probabilities: str, labels: np.ndarray) -> "Choice":
        return cls(probabilities, len(labels), graph("ArgMax", probabilities, axis=1), labels)


@dataclass(frozen=True, eq=False)
class Answer:
    values: str  # predictions or probabilities, shaped (n_rows, width)
    width: int
    choices: Sequence[Choice] = ()
    is_matrix: bool = False  # even if it has one column


def add_outputs(graph: Graph, answer: Answer) -> None:
    """In the shapes that the estimator's own methods return."""
    choices = answer.choices
    if not choices:
        _add(graph, "prediction", answer.values, np.float64, answer.width, answer.is_matrix)
        return
    labels = [choice.labels.tolist() for choice in choices]
    dtype = _label_type([label for output in labels for label in output], choices)
    columns = [
        graph("Gather", np.array(output, dtype), choice.codes)
        for output, choice in zip(labels, choices, strict=True)
    ]
    _add(graph, "label", graph.join(columns), dtype, sum(choice.n_codes for choice in choices))
    for number, choice in enumerate(choices):
        name = "probabilities" if len(choices) == 1 else f"probabilities_{number}"
        graph.add_output(name, choice.probabilities, np.float64, [choice.n_probabilities])


def _add(
    graph: Graph, name: str, value: str, dtype: Any, width: int, is_matrix: bool = False
) -> None:
    if width > 1 or is_matrix:
        graph.add_output(name, value, dtype, [width])
    else:
        graph.add_output(name, graph("Squeeze", value, [1]), dtype, [])


def _label_type(labels: list[Any], choices: Sequence[Choice]) -> Any:
    types = {type(np.asarray(label).item()) for label in labels}
    if any(choice.labels.dtype.kind in "Mm" for choice in choices) or types - set(_LABEL_TYPES):
        raise UnsupportedModelError("its labels are neither numbers nor strings")
    if str in types and len(types) > 1:
        raise UnsupportedModelError("some of its outputs have strings as labels, and some numbers")
    kind = next(kind for kind in reversed(_LABEL_TYPES) if kind in types)
    if kind is int and not -(2**63) <= min(labels) <= max(labels) < 2**63:
        raise UnsupportedModelError("its labels do not fit int64")
    return _LABEL_TYPES[kind]
