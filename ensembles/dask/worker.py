"""The actor that runs the ordinary fit on one worker's rows."""

import asyncio
import operator
import pickle
import threading
import zlib
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker
from sklearn.callback import FitCallback

from ensembles.boosting.spread import Link, Spread
from ensembles.dask.link import ActorLink, Peer, Traffic
from ensembles.dask.watch import LOOK_SECONDS
from ensembles.data.errors import Origin
from ensembles.data.frames import is_from
from ensembles.data.pieces import PieceReader, naming
from ensembles.data.survey import Joined, Outline, Survey
from ensembles.estimators.out_of_core import as_arguments, fitted_attributes, piece_reader

Partitions = dict[int, list[Any]]  # X, y and weights, by the partition's number


class Report(NamedTuple):
    n_rounds: int = 0
    max_rounds: int = 0  # both only if the estimator is verbose
    is_done: bool = False
    error: BaseException | None = None
    origin: Origin | None = None
    fitted: dict[str, Any] | None = None  # the estimator's new attributes, from the first worker
    traffic: Traffic | None = None


class RoundCounter(FitCallback):
    report = Report()

    def on_fit_task_end(self, estimator: Any, context: Any) -> None:
        if context.parent is not None:
            self.report = Report(self.report.n_rounds + 1, context.parent.max_subtasks)


class Fitter:
    """Its methods are coroutines and the fit has its own thread, so it holds none of Dask's.

    Two fits that each held one worker's only thread would otherwise wait for each other.
    """

    def __init__(self, train: Partitions, validation: Partitions | None = None) -> None:
        self._train, self._validation = train, validation
        self._worker = get_worker()
        self.link = ActorLink(self._worker)
        self._outcome: Future[Report] = Future()
        self._counter = RoundCounter()

    async def start(self, pickled: bytes, peers: list[Peer], rank: int) -> None:
        name = "ensembles fit"
        thread = threading.Thread(target=self._run, args=(pickled, rank), name=name, daemon=True)
        self.link.open(peers, rank, thread)
        thread.start()

    async def report(self) -> Report:
        """Answers when the fit ends, or after a moment."""
        await asyncio.wait([asyncio.wrap_future(self._outcome)], timeout=LOOK_SECONDS)
        return self._outcome.result() if self._outcome.done() else self._counter.report

    def _run(self, pickled: bytes, rank: int) -> None:
        link = self.link
        try:
            fitted = self._fit(pickle.loads(pickled), link)
            report = self._counter.report._replace(
                is_done=True, fitted=None if rank else fitted, traffic=link.traffic
            )
        except BaseException as error:
            origin = Origin.of(error, f"on worker {self._worker.address}")
            report = Report(error=error.with_traceback(None), origin=origin)
        self._outcome.set_result(report)
        link.close()

    def _fit(self, estimator: Any, link: ActorLink) -> dict[str, Any]:
        if estimator.n_jobs is None:
            estimator.n_jobs = self._worker.state.nthreads
        if estimator.verbose:
            estimator.set_params(verbose=0).set_callbacks(self._counter)
        fit_share(estimator, link, self._train, self._validation)
        return fitted_attributes(estimator)


def fit_share(estimator: Any, link: Link, train: Partitions, validation: Partitions | None) -> None:
    """Fit on this worker's partitions, in step with the others."""
    X, y, weights = _join(link, train, piece_reader(estimator), "partition")
    held: dict[str, Any] = {}
    if validation is not None:
        parts = _join(link, validation, piece_reader(estimator, X.schema), "validation partition")
        held = dict(zip(("X_val", "y_val", "sample_weight_val"), parts, strict=True))
    estimator.fit(X, y, weights, **held)
    checksum = zlib.crc32(np.ascontiguousarray(estimator._model.trees.value).data)
    if len(link.combine({checksum}, operator.or_)) > 1:
        raise RuntimeError(
            "The workers grew different models. Give them all the same platform and versions."
        )


def _join(link: Link, partitions: Partitions, reader: PieceReader, noun: str) -> tuple[Any, ...]:
    """This worker's rows, encoded by the schema of everyone's. It empties `partitions`."""
    pieces = {}
    for number in sorted(partitions):
        with naming(f"{noun} {number}"):
            _check_order(*partitions[number])
            if piece := reader.read(*partitions.pop(number)):
                pieces[number] = piece
    own = {number: Outline.of(piece) for number, piece in pieces.items()}
    outlines = dict(sorted(link.combine(own, operator.or_).items()))
    survey = Survey(reader.schema)
    for number, outline in outlines.items():
        with naming(f"{noun} {number}"):
            survey.add(outline)
    lengths = np.array([outline.n_rows for outline in outlines.values()])
    spread = Spread(lengths, np.array([number in own for number in outlines]), link)
    whole, n_entries = survey.finish(), sum(each.n_entries or 0 for each in own.values())
    joined = Joined(whole, spread.n_here, None if whole.n_entries is None else n_entries)
    for number in own:
        joined.append(pieces.pop(number))
    return as_arguments(joined, spread)


def _check_order(X: Any, *others: Any) -> None:
    """Dask may compute X and y apart, and a shuffle or join need not give one order twice."""
    for other in others:
        if (
            is_from("pandas", "DataFrame", X)
            and (is_from("pandas", "Series", other) or is_from("pandas", "DataFrame", other))
            and not X.index.equals(other.index)
            and X.index.isin(other.index).all()
        ):
            raise ValueError(
                "X has its rows in another order than y or the weights, going by their indexes. "
                "Persist the frame that they come from before selecting its columns."
            )
