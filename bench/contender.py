"""What the harness needs from a library, whatever the kind of estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bench.case import Case, Rows

OURS = "ensembles"


def is_ours(library: str) -> bool:
    return library.startswith(OURS)


@dataclass(frozen=True)
class Call:
    """A public way to predict values or probabilities."""

    name: str
    function: Callable[[np.ndarray], np.ndarray]
    flat_row: bool = False  # it takes a single row of shape (n_features,), and no batch


class Contender(ABC):
    """A library set up for one case. Only `fit` and the `calls` are timed.

    Import the library inside the methods: a process must load no library but the one it measures.
    """

    distribution: ClassVar[str]  # the name to install, for its version
    model: Any

    def __init__(self, case: Case, threads: int) -> None:
        self.case = case
        self.threads = threads

    def takes_case(self) -> bool:
        """Say whether the library has the case's loss and accepts its input."""
        return True

    def convert(self, rows: Rows) -> Rows:
        """Put training rows in the form that the library fits fastest."""
        return rows

    def convert_test(self, X: np.ndarray) -> np.ndarray:
        """Put features in the form that the library predicts fastest."""
        return X

    @abstractmethod
    def fit(self, rows: Rows, size: int) -> None:
        """Train `self.model` with `size` rounds or members, from raw arrays."""

    @abstractmethod
    def calls(self) -> list[Call]:
        """List the ways to predict that may be fastest. The first takes a batch, and is scored."""

    @abstractmethod
    def leaves_per_tree(self) -> float | None:
        """Count the mean leaves of a tree, to show that the models are of one size."""

    def note(self) -> str:
        """Say how this case is treated differently from what the other libraries do."""
        return ""


@dataclass(frozen=True)
class Family:
    """Libraries that fit the same kind of model with the same settings."""

    settings: str
    size: int
    reference: str  # the contender that losses and memory are compared with
    contenders: Mapping[str, Callable[[Case, int], Contender]]
    # What runs by default, if not the large generated cases and the long, narrow tables.
    cases: Mapping[str, Callable[[], Case]] | None = None
    tables: tuple[str, ...] | None = None
