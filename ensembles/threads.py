"""How many threads a call may use, and the team of joblib threads that it gets."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
from joblib.parallel import get_active_backend

from ensembles._kernels.team import Team

# In CPU cycles. Starting and stopping a helper takes about a millisecond.
MIN_WORK_PER_THREAD = 6_000_000


def resolve_n_jobs(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` stands for, never more than the usable cores."""
    cores: int = joblib.cpu_count()
    if n_jobs is None:
        # Given a preference for threads, joblib would answer 1 in place of the configured value.
        backend, n_jobs = get_active_backend(prefer=None, require=None)
        if n_jobs is None:
            n_jobs = _share_of(cores, nested=bool(backend.nesting_level))
    return min(cores, n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs))


def _share_of(cores: int, nested: bool) -> int:
    # joblib tells a worker process its share only through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        return int(share)
    return 1 if nested or _on_dask_worker() else cores


def _on_dask_worker() -> bool:
    if "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    return True


@contextmanager
def thread_team(n_jobs: int | None, work: int) -> Iterator[Team]:
    """A team for a job of about `work` CPU cycles; a small job gets no helpers."""
    size = work // MIN_WORK_PER_THREAD
    team = Team(min(size, resolve_n_jobs(n_jobs)) if size > 1 else 1)
    if team.size == 1:
        yield team
        return

    # With as many jobs as helpers, joblib would run a lone helper in this thread.
    parallel = joblib.Parallel(
        team.size, backend="threading", return_as="generator", batch_size=1, verbose=0
    )
    helpers = ()
    try:
        helpers = parallel(joblib.delayed(team.serve)(worker) for worker in range(1, team.size))
        yield team
    finally:
        team.close()
        # joblib sleeps for 10 ms if it finds a helper still running, so let them return first.
        for _ in range(100):
            if not helpers or parallel.n_completed_tasks == team.size - 1:
                break
            time.sleep(0.00005)
        list(helpers)
