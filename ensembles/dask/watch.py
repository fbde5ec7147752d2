"""Wait for a cluster's work without waiting for ever for a worker that is gone."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from distributed import Client, Future, wait

LOOK_SECONDS = 0.5


class Watch:
    """Fails when one of the `needed` workers leaves, or the last of all does."""

    def __init__(self, client: Client, needed: Iterable[str] = ()) -> None:
        self._client, self._needed = client, set(needed)
        self._had_workers = False  # an adaptive cluster may have none to begin with
        self.check()

    def check(self) -> None:
        if self._client.status != "running":
            raise self.lost("The connection to the scheduler")
        present = set(self._client.nthreads())
        if gone := self._needed - present:
            raise self.lost(f"Worker {min(gone)}")
        if self._had_workers and not present:
            raise self.lost("The last worker")
        self._had_workers = bool(present)

    def wait(self, futures: list[Future]) -> None:
        while not all(future.done() for future in futures):
            with suppress(TimeoutError):
                wait(futures, LOOK_SECONDS)
                break
            self.check()
            keys = [future.key for future in futures if not future.done()]
            if gone := self._client.run_on_scheduler(_find_absent_holder, keys):
                raise self.lost(f"Worker {gone}, the only one that may compute some of the data,")
        for future in futures:
            if future.status == "error":
                future.result()

    def gather(self, futures: list[Future]) -> list[Any]:
        self.wait(futures)
        return list(self._client.gather(futures))

    @staticmethod
    def lost(what: str) -> RuntimeError:
        return RuntimeError(
            f"{what} was lost during the fit, which cannot go on without its rows. The estimator "
            "is unchanged. Look for the cause in the cluster's logs (often a lack of memory), and "
            "fit again."
        )


def _find_absent_holder(keys: list[Any], dask_scheduler: Any) -> str | None:
    """A worker that is gone, but to which something that `keys` need is pinned."""
    seen, tasks = set(), [dask_scheduler.tasks.get(key) for key in keys]
    while tasks and dask_scheduler.unrunnable and dask_scheduler.workers:
        if (task := tasks.pop()) is None or task in seen:
            continue
        if task.state == "no-worker" and task.worker_restrictions and not task.loose_restrictions:
            return str(min(task.worker_restrictions, key=str))
        seen.add(task)
        tasks += task.waiting_on or ()
    return None
