"""How some rows are spread over a cluster's workers, and the figures that involve all of them.

Every worker runs the same fit on its own rows. Whatever depends on the others' rows goes through
a `Spread`, so all of them take the same decisions, and must make the same calls in the same order.
In one process each method is the plain NumPy operation. A worker may have no rows at all.
"""

import math
import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from ensembles._kernels.exact_sum import exact_parts
from ensembles._kernels.team import Team

ITEMS_PER_MESSAGE = 16  # a summary may take megabytes
MAX_SCANNED_CLASSES = 32  # a sort takes memory for each row that is never mapped to a file

Summary = TypeVar("Summary")
Value = TypeVar("Value")


class Link(Protocol):
    def combine(self, value: Value, merge: Callable[[Value, Value], Value]) -> Value:
        """Merge all workers' values, in a fixed order, and give each worker the result."""


@dataclass(frozen=True, eq=False)
class Spread:
    """Rows in table order, cut into runs that each lie on one worker.

    A row's *place* counts the rows of this worker, and its *number* those of all workers.
    """

    lengths: np.ndarray  # of all runs
    is_here: np.ndarray  # for each run
    link: Link | None = None

    @classmethod
    def whole(cls, n_rows: int) -> "Spread":
        return cls(np.array([n_rows]), np.array([True]))

    @cached_property
    def n_rows(self) -> int:
        """On all workers."""
        return int(self.lengths.sum())

    @cached_property
    def n_here(self) -> int:
        return int(self._place_bounds[-1])

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The number at each place, as uint32; None in one process, where they are equal."""
        if self.link is None:
            return None
        skipped = np.repeat(self._skipped.astype(np.uint32), self.lengths * self.is_here)
        return np.arange(self.n_here, dtype=np.uint32) + skipped

    def numbers_at(self, places: np.ndarray) -> np.ndarray:
        if self.link is None:
            return places
        return places + self._skipped[np.searchsorted(self._place_bounds, places, "right") - 1]

    def places_of(self, numbers: np.ndarray) -> np.ndarray:
        """The places of those of the rows that are here."""
        if self.link is None:
            return numbers
        run = np.searchsorted(np.cumsum(self.lengths), numbers, "right")
        return (numbers - self._skipped[run])[self.is_here[run]]

    def combine(self, value: Value, merge: Callable[[Value, Value], Value]) -> Value:
        return value if self.link is None else self.link.combine(value, merge)

    def add(self, value: Value) -> Value:
        """Add up counts, or sums on a grid: other floats would depend on how rows are spread."""
        return self.combine(value, operator.add)

    def add_each(self, *values: np.ndarray) -> Sequence[np.ndarray]:
        """`add` for several values, in one message."""
        return self.combine(values, lambda some, others: tuple(map(operator.add, some, others)))

    def describe_each(
        self,
        team: Team,
        n_items: int,
        summarise: Callable[[int], Summary],
        describe: Callable[[int, Sequence[Summary]], Value],
    ) -> list[Value]:
        """For each item, such as a feature, what follows from all workers' summaries of it."""
        if self.link is None:
            return team.map(lambda item: describe(item, [summarise(item)]), range(n_items))
        results = []
        for start in range(0, n_items, ITEMS_PER_MESSAGE):
            items = range(start, min(start + ITEMS_PER_MESSAGE, n_items))
            by_item = zip(*self.add([team.map(summarise, items)]), strict=True)
            results += team.map(lambda pair: describe(*pair), zip(items, by_item, strict=True))
        return results

    def any(self, is_so: bool) -> bool:
        return self.combine(bool(is_so), operator.or_)

    def is_past(self, deadline: float) -> bool:
        """By any worker's `time.monotonic`."""
        return deadline < math.inf and self.any(time.monotonic() >= deadline)

    def exact_sum(self, values: np.ndarray, weights: np.ndarray | None = None) -> float:
        return math.fsum(self.add(exact_parts(values, weights)))

    def extremes(self, values: np.ndarray) -> tuple[Any, Any]:
        """The lowest and the highest value."""
        ends = self.add([values.min(), values.max()] if values.size else [])
        return min(ends), max(ends)

    def gather(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """All workers' `values`, in table order. Each has one for each of its ascending places."""
        if self.link is None:
            return values
        parts, numbers = zip(*self.add([(values, self.numbers_at(places))]), strict=True)
        return np.concatenate(parts)[np.argsort(np.concatenate(numbers), kind="stable")]

    def take(self, places: np.ndarray) -> "Spread":
        """The spread of the rows at some ascending places."""
        if self.link is None:
            return Spread.whole(len(places))
        return Spread(self.add(self._count(places)), self.is_here, self.link)

    def sample(self, size: int, seed: Any = 0) -> np.ndarray:
        """The places of one row from each of `size` even stretches: sorted rows are no trap."""
        if self.n_rows <= size:
            return np.arange(self.n_here)
        bounds = np.arange(size + 1, dtype=np.uint64) * np.uint64(self.n_rows) // np.uint64(size)
        offsets = (np.random.PCG64(seed).random_raw(size) >> 1) % np.diff(bounds)
        return self.places_of((bounds[:-1] + offsets).view(np.int64))

    def hold_out(self, n_held: int, seed: int, classes: np.ndarray | None = None) -> np.ndarray:
        """A mask of `n_held` random rows, shared fairly among `classes` (codes) if given.

        Each class keeps a row for training, if the other classes can make up the number.
        """
        strata = self._strata(classes)
        sizes = np.array([spread.n_rows for _, spread in strata], np.uint64)
        room = np.maximum(sizes, 1) - 1
        room = room if room.sum() >= n_held else sizes
        ends = np.cumsum(room) * np.uint64(n_held) // room.sum()
        quotas = np.diff(ends.astype(np.int64), prepend=0).tolist()
        is_held = np.zeros(self.n_here, bool)
        for code, ((places, spread), quota) in enumerate(zip(strata, quotas, strict=True)):
            if quota:
                is_held[places[spread.sample(quota, [seed, code])]] = True
        return is_held

    def folds(self, n_folds: int, seed: int, classes: np.ndarray | None = None) -> np.ndarray:
        """A random fold for each row. Folds share out the rows, and each class's, evenly."""
        folds = np.empty(self.n_here, np.min_scalar_type(n_folds))
        n_before = 0
        for code, (places, spread) in enumerate(self._strata(classes)):
            # Each `n_folds` consecutive rows are dealt to the folds in turn, from a random one.
            # The rest go on from where the last class's rest ended.
            deal, turn = np.divmod(spread.numbers_at(np.arange(len(places))), n_folds)
            draws = np.random.PCG64([seed, code]).random_raw(spread.n_rows // n_folds) >> 32
            folds[places] = (np.append(draws.view(np.int64), n_before)[deal] + turn) % n_folds
            n_before += spread.n_rows
        return folds

    def _strata(self, classes: np.ndarray | None) -> list[tuple[np.ndarray, "Spread"]]:
        """The places and the spread of each class's rows."""
        if classes is None:
            return [(np.arange(self.n_here), self)]
        n_classes = int(self.extremes(classes)[1]) + 1
        if n_classes <= MAX_SCANNED_CLASSES:
            strata = [np.flatnonzero(classes == code) for code in range(n_classes)]
        else:
            ends = np.cumsum(np.bincount(classes, minlength=n_classes))
            strata = np.split(np.argsort(classes, kind="stable"), ends[:-1])
        lengths = self.add(np.array([self._count(places) for places in strata]))
        return [
            (places, Spread(some, self.is_here, self.link))
            for places, some in zip(strata, lengths, strict=True)
        ]

    def _count(self, places: np.ndarray) -> np.ndarray:
        """How many of some ascending places each run has."""
        return np.diff(np.searchsorted(places, self._place_bounds))

    @cached_property
    def _place_bounds(self) -> np.ndarray:
        return np.cumsum([0, *(self.lengths * self.is_here)])

    @cached_property
    def _skipped(self) -> np.ndarray:
        """For a run that is here, the other workers' rows before it."""
        return np.cumsum(self.lengths * ~self.is_here)
