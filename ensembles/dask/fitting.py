"""The client's side of a fit: start an actor beside each worker's rows, and watch over them."""

import time
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client, get_client
from sklearn.utils import check_random_state

from ensembles.dask.link import Peer
from ensembles.dask.partitions import Partition, by_rows, locate
from ensembles.dask.watch import LOOK_SECONDS, Watch
from ensembles.dask.worker import Fitter, Report
from ensembles.estimators.base import progress
from ensembles.estimators.boosted_ranker import BoostedTreesRanker
from ensembles.estimators.given import Given
from ensembles.estimators.histogram_fit import HistogramBooster
from ensembles.estimators.parameters import check_parameters

POLL_SECONDS = 0.01


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    client: Client | None = None,
    *,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
) -> Any:
    """Fit a histogram booster on a cluster, to the very model that it would have in memory.

    Parameters
    ----------
    estimator : HistGradientBoosting* or BoostedTrees classifier or regressor
        It is fitted in place. If this raises, it is unchanged.
    X : Dask array or data frame of shape (n_samples, n_features)
    y, sample_weight : Dask collection or array-like of shape (n_samples,)
        Matched to the rows of `X` by position, however they are partitioned.
    client : distributed.Client, default=None
        By default the current one.
    X_val, y_val, sample_weight_val : default=None
        Rows for early stopping, in place of a share of `X`.

    Returns
    -------
    estimator
    """
    _check_estimator(estimator)
    Given(X_val, y_val, sample_weight_val, suffix="_val").check_pairing()
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    arguments = [{"X": by_rows(X), "y": y, "sample_weight": sample_weight}]
    if X_val is not None:
        X_val = by_rows(X_val, "X_val")
        arguments.append({"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val})
    client = client or get_client()
    if client.asynchronous:
        raise ValueError("ensembles.dask.fit blocks, so it needs a client with asynchronous=False.")

    pickled = cloudpickle.dumps(_travelling(estimator))
    tables = [locate(client, some) for some in arguments]
    with progress(estimator.verbose, estimator, 0) as bar:
        reports = run_actors(client, pickled, tables, partial(_show, bar))
    estimator.__dict__.pop("feature_names_in_", None)
    estimator.__dict__.update(reports[0].fitted or {})
    return estimator


def _check_estimator(estimator: Any) -> None:
    if not isinstance(estimator, HistogramBooster) or isinstance(estimator, BoostedTreesRanker):
        raise TypeError(
            "Only the HistGradientBoosting and BoostedTrees classifiers and regressors can be "
            f"fitted on Dask, not {type(estimator).__name__}."
        )
    check_parameters(estimator, estimator._rules)
    if getattr(estimator, "cv", None) is not None:
        raise ValueError(
            "cv is not supported on Dask, since a splitter needs all rows in one place. Set "
            "cv=None, and pass X_val and y_val to choose the validation rows."
        )
    if hasattr(estimator, "_skl_callbacks"):
        raise ValueError(
            "Callbacks are not supported on Dask, where a copy would run on each worker. Remove "
            "them with set_callbacks(); verbose=1 draws a progress bar."
        )


def _travelling(estimator: Any) -> Any:
    """A copy with which each worker draws the seed that a fit in this process would draw."""
    random, travelling = check_random_state(estimator.random_state), copy(estimator)
    travelling.random_state = deepcopy(random)
    random.randint(2**32 - 1, dtype="u8")
    return travelling


def _show(bar: Any, report: Report) -> None:
    if bar is not None:
        bar.total = report.max_rounds
        bar.update(report.n_rounds - bar.n)


def run_actors(
    client: Client, pickled: bytes, tables: list[list[Partition]], show: Callable[[Report], None]
) -> list[Report]:
    """Each worker's last report. `tables` are the training rows, and any validation rows.

    It empties them.
    """
    workers = sorted({partition.worker for table in tables for partition in table})
    watch, futures = Watch(client, workers), []
    try:
        for worker in workers:
            shares = [{p.number: p.parts for p in table if p.worker == worker} for table in tables]
            futures.append(client.submit(Fitter, *shares, workers=[worker], actor=True, pure=False))
        actors = watch.gather(futures)
        for table in tables:
            table.clear()  # the actors copy the partitions, which the cluster may then drop
        peers = [Peer(worker, actor.key) for worker, actor in zip(workers, actors, strict=True)]
        _answers(watch, [actor.start(pickled, peers, rank) for rank, actor in enumerate(actors)])
        while True:
            reports = _answers(watch, [actor.report() for actor in actors])
            if failed := [report for report in reports if report.error is not None]:
                # A worker that fails hangs up on the others.
                first = min(failed, key=lambda report: isinstance(report.error, ConnectionError))
                raise first.error from first.origin
            show(reports[0])
            if all(report.is_done for report in reports):
                return reports
    except OSError as error:  # which may come before the scheduler knows that a worker is gone
        time.sleep(LOOK_SECONDS)
        watch.check()
        raise watch.lost("A connection to a worker") from error
    except Exception:
        watch.check()  # a lost worker is the cause of whatever the others ran into
        raise
    finally:
        if client.status == "running":
            client.cancel(futures, force=True)


def _answers(watch: Watch, calls: list[Any]) -> list[Any]:
    next_look = time.monotonic() + LOOK_SECONDS
    while not all(call.done() for call in calls):
        time.sleep(POLL_SECONDS)
        if time.monotonic() > next_look:
            watch.check()
            next_look = time.monotonic() + LOOK_SECONDS
    return [call.result() for call in calls]
