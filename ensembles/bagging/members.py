"""Grow the trees of an ensemble as joblib tasks over one ranked table."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from ensembles import threads
from ensembles.bagging.cart import CartGrower, CartSettings
from ensembles.data.ranks import RankedTable
from ensembles.model.trees import Trees

# joblib looks for finished tasks every 10 ms, so a worker costs as much as this many team helpers.
HELPERS_PER_WORKER = 5
MAX_TASK_WORK = 1_000_000_000  # CPU cycles; keeps a progress bar moving, and few trees uncompacted
MIN_ROWS_TO_COMPACT_EACH = 8192  # the next large tree then reuses the wide arrays' memory
CYCLES_PER_VISIT = 6  # of one row by one feature at one depth


@dataclass(frozen=True, eq=False)
class Members:
    """Everything that a task needs. It is pickled if the backend runs tasks in other processes."""

    table: RankedTable
    settings: CartSettings
    targets: np.ndarray  # as `CartGrower.grow` takes them
    weights_for: Callable[[int], np.ndarray | None]  # from a member's seed
    features_for: Callable[[int], np.ndarray] | None = None
    # Called with each new tree, its rows by leaf, their weights and its seed. See `notes`.
    observe: Callable[[Trees, memoryview, np.ndarray | None, int], Any] | None = None

    notes: list[Any] = field(default_factory=list)  # after `grow`, what `observe` returned
    _cancelled: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    _running: list[None] = field(default_factory=list)
    _idle: list[CartGrower] = field(default_factory=list)  # fresh memory costs page faults

    def grow(self, seeds: Sequence[int], n_jobs: int | None, bar: Any = None) -> Trees:
        """One tree for each seed, in compact types. The trees do not depend on `n_jobs`."""
        n_workers, has_generator = _workers(n_jobs, len(seeds) * self._work_per_tree)
        batches = _batches(seeds, n_workers, MAX_TASK_WORK // self._work_per_tree)
        if self.settings.is_random:
            _ = self.table.floats  # made once, before the tasks would each make it
        if n_workers == 1:
            grown = map(self._grow_batch, batches)
        else:
            return_as = "generator" if has_generator else "list"
            parallel = joblib.Parallel(
                n_workers, prefer="threads", return_as=return_as, batch_size=1, verbose=0
            )
        parts, all_notes = [], []
        try:
            if n_workers > 1:
                grown = parallel(map(joblib.delayed(self._grow_batch), batches))
            for part, notes in grown:
                parts.append(part)
                all_notes.extend(notes)
                if bar is not None:
                    bar.update(len(part))
        except BaseException:
            # joblib abandons its threads, which would otherwise finish their trees.
            self._cancelled[0] = True
            while n_workers > 1 and self._running:
                time.sleep(0.001)
            raise
        self._idle.clear()
        self.notes[:] = all_notes
        return Trees.join(parts, self.table.is_categorical)

    @property
    def _work_per_tree(self) -> int:
        n_rows, settings = self.table.n_rows, self.settings
        depth = min(settings.max_depth or n_rows, n_rows.bit_length())
        n_passes = min(settings.max_features, len(self.table.is_categorical)) + 3
        return CYCLES_PER_VISIT * n_rows * depth * n_passes

    def _grower(self) -> CartGrower:
        try:
            return self._idle.pop()
        except IndexError:
            return CartGrower(self.table, self.settings, self._cancelled)

    def _grow_batch(self, seeds: Sequence[int]) -> tuple[Trees, list[Any]]:
        self._running.append(None)
        try:
            grower = self._grower()
            is_large = self.table.n_rows >= MIN_ROWS_TO_COMPACT_EACH and not self.settings.max_depth
            trees, notes = [], []
            for seed in seeds:
                features = self.features_for(seed) if self.features_for else None
                weights = self.weights_for(seed)
                tree = grower.grow(self.targets, weights, seed=seed, features=features)
                if self.observe:
                    notes.append(self.observe(tree, grower.rows_by_leaf(), weights, seed))
                trees.append(tree.compact() if is_large else tree)
            self._idle.append(grower)
            joined = Trees.join(trees, self.table.is_categorical)
            return joined if is_large else joined.compact(), notes
        finally:
            self._running.pop()


def _workers(n_jobs: int | None, work: int) -> tuple[int, bool]:
    """How many workers to ask for, and whether their backend can yield results as they come."""
    backend, _ = get_active_backend(prefer="threads")
    if type(backend).__name__ in ("ThreadingBackend", "SequentialBackend"):
        worthwhile = work // (HELPERS_PER_WORKER * threads.MIN_WORK_PER_THREAD)
        return max(1, min(worthwhile, threads.resolve_n_jobs(n_jobs))), True
    # The user chose this backend, whose workers need not be this machine's cores.
    n_workers = backend.effective_n_jobs(n_jobs or get_active_backend()[1] or -1)
    return max(1, n_workers), backend.supports_return_generator


def _batches(seeds: Sequence[int], n_workers: int, most: int) -> Iterator[Sequence[int]]:
    """Ever smaller runs of seeds, so that the workers finish together."""
    done = 0
    while done < len(seeds):
        share = (len(seeds) - done) // (2 * n_workers - 1)
        size = max(1, min(share, most))
        yield seeds[done : done + size]
        done += size
