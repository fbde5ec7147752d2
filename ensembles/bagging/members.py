"""Grow the trees of an ensemble over one ranked table, on joblib's threads or any other backend."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from ensembles.bagging.cart import CartGrower, CartSettings
from ensembles.bagging.stand import Stand
from ensembles.data.ranks import RankedTable
from ensembles.model.trees import Trees
from ensembles.threads import thread_team

MAX_TASK_WORK = 1_000_000_000  # CPU cycles; keeps a progress bar moving
MAX_BATCH_LEAVES = 65_536  # enough to hide NumPy's cost for each call, and still in the cache
CYCLES_PER_VISIT = 6  # of one row by one feature at one depth

Grown = tuple[Trees, list[Any]]
Seeds = Sequence[int]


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

    def grow(self, seeds: Seeds, n_jobs: int | None, bar: Any = None) -> Trees:
        """One tree for each seed, in compact types. The trees do not depend on `n_jobs`."""
        stand, notes = Stand(len(seeds), self.table.is_categorical), []

        def take(grown: Grown) -> None:
            stand.add(grown[0])
            notes.extend(grown[1])
            if bar is not None:
                bar.update(len(grown[0]))

        if self.settings.is_random:
            _ = self.table.floats  # made once, before the tasks would each make it
        backend, _ = get_active_backend(prefer="threads")
        if type(backend).__name__ in ("ThreadingBackend", "SequentialBackend"):
            self._on_threads(seeds, n_jobs, take)
        else:
            self._on_backend(backend, seeds, n_jobs, take)
        self.notes[:] = notes
        return stand.trees()

    def _on_threads(self, seeds: Seeds, n_jobs: int | None, take: Callable[[Grown], None]) -> None:
        """Each thread has one task, which grows batches until none is left.

        A task for each batch would end with joblib's poll of 10 ms, and leave the joining to one
        thread.
        """
        cancelled, is_over, lock = np.zeros(1, np.int64), threading.Event(), threading.Lock()
        finished: dict[int, Grown] = {}

        def work(_: int) -> None:
            try:
                grower = CartGrower(self.table, self.settings, cancelled)
                for number, batch in unclaimed:
                    if cancelled[0]:
                        return
                    finished[number] = self._grow_batch(batch, grower)
                    with lock:
                        while untaken and untaken[0] in finished:
                            take(finished.pop(untaken.popleft()))
                        if not untaken:
                            is_over.set()
                is_over.wait()  # here, unlike in the team, the caller sleeps and hears Ctrl-C
            except BaseException as error:
                if not (cancelled[0] and isinstance(error, InterruptedError)):
                    cancelled[0] = True
                    is_over.set()
                    raise

        with thread_team(n_jobs, len(seeds) * self._work_per_tree) as team:
            most = min(MAX_BATCH_LEAVES // self._most_leaves, MAX_TASK_WORK // self._work_per_tree)
            batches = _batches(seeds, team.size, most)
            unclaimed, untaken = iter(list(enumerate(batches))), deque(range(len(batches)))
            team.map(work, range(min(team.size, len(batches))))

    def _on_backend(
        self, backend: Any, seeds: Seeds, n_jobs: int | None, take: Callable[[Grown], None]
    ) -> None:
        """The user chose this backend, whose workers need not be this machine's cores."""
        n_workers = max(1, backend.effective_n_jobs(n_jobs or get_active_backend()[1] or -1))
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = joblib.Parallel(n_workers, return_as=return_as, batch_size=1, verbose=0)
        batches = _batches(seeds, n_workers, MAX_TASK_WORK // self._work_per_tree)
        for grown in parallel(map(joblib.delayed(self._grow_batch), batches)):
            take(grown)

    @property
    def _most_leaves(self) -> int:
        n_rows, settings = self.table.n_rows, self.settings
        by_depth = 1 << min(settings.max_depth or n_rows, n_rows.bit_length())
        return max(1, min(n_rows // settings.min_rows, settings.max_leaves or n_rows, by_depth))

    @property
    def _work_per_tree(self) -> int:
        n_passes = min(self.settings.max_features, len(self.table.is_categorical)) + 3
        return CYCLES_PER_VISIT * self.table.n_rows * self._most_leaves.bit_length() * n_passes

    def _grow_batch(self, seeds: Seeds, grower: CartGrower | None = None) -> Grown:
        grower = grower or CartGrower(self.table, self.settings)
        trees, notes = [], []
        for seed in seeds:
            features = self.features_for(seed) if self.features_for else None
            weights = self.weights_for(seed)
            trees.append(grower.grow(self.targets, weights, seed=seed, features=features))
            if self.observe:
                notes.append(self.observe(trees[-1], grower.rows_by_leaf(), weights, seed))
        joined = trees[0] if len(trees) == 1 else Trees.join(trees, self.table.is_categorical)
        return joined.compact(), notes


def _batches(seeds: Seeds, n_workers: int, most: int) -> list[Seeds]:
    """Ever smaller runs of seeds, so that the workers finish together."""
    batches, done = [], 0
    while done < len(seeds):
        size = max(1, min((len(seeds) - done) // (2 * n_workers - 1), most))
        batches.append(seeds[done : done + size])
        done += size
    return batches
