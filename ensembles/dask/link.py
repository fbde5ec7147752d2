"""Merge a value of every worker, by messages between their actors.

Workers swap with partners 1, 2, 4, ... places away, so W workers need log2(W) exchanges and none
of them is a hub. Those beyond the last power of two hand their value to a partner beforehand.
"""

import asyncio
import pickle
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed import Worker
from distributed.comm import Comm, connect
from distributed.protocol import to_serialize

from ensembles.boosting.spread import Value
from ensembles.dask.watch import LOOK_SECONDS


class Stopped(Exception):
    """The fit was called off."""


class Mailbox:
    """Filled by the worker's event loop, and emptied by the thread of the fit."""

    def __init__(self) -> None:
        self._messages: dict[tuple[int, int], bytes] = {}
        self._news = threading.Condition()

    def put(self, sender: int, step: int, message: bytes) -> None:
        with self._news:
            self._messages[sender, step] = message
            self._news.notify()

    def take(self, sender: int, step: int, seconds: float) -> bytes | None:
        with self._news:
            self._news.wait_for(lambda: (sender, step) in self._messages, seconds)
            return self._messages.pop((sender, step), None)


@dataclass
class Traffic:
    """What one worker has sent."""

    n_merges: int = 0
    n_bytes: int = 0


class Peer(NamedTuple):
    address: str
    key: str  # of its actor


class ActorLink:
    """The link of `worker`, which is number `rank` among `peers`, for the thread that makes it.

    A message is a call of an actor's `deliver`. It goes over a connection of Dask's that stays open
    and asks for no reply, which takes half the work of a call through a `distributed.Actor`.
    """

    def __init__(self, worker: Worker, peers: list[Peer], rank: int, mailbox: Mailbox) -> None:
        self._worker, self._peers, self._rank, self._mailbox = worker, peers, rank, mailbox
        self._loop = worker.loop.asyncio_loop  # type: ignore[attr-defined]
        self._thread = threading.current_thread()
        self._comms: dict[int, Comm] = {}
        self.traffic = Traffic()

    def combine(self, value: Value, merge: Callable[[Value, Value], Value]) -> Value:
        if threading.current_thread() is not self._thread:
            raise RuntimeError("Only one thread may use a link, or workers would mix up its steps.")
        self._check()
        self.traffic.n_merges += 1
        rank, n_workers = self._rank, len(self._peers)
        n_swapping = 1 << n_workers.bit_length() - 1
        if rank >= n_swapping:
            self._send(rank - n_swapping, value)
            return self._receive(rank - n_swapping)
        if rank + n_swapping < n_workers:
            value = merge(value, self._receive(rank + n_swapping))
        for level in range(n_swapping.bit_length() - 1):
            partner = rank ^ 1 << level
            self._send(partner, value)
            theirs = self._receive(partner)
            value = merge(value, theirs) if rank < partner else merge(theirs, value)
        if rank + n_swapping < n_workers:
            self._send(rank + n_swapping, value)
        return value

    def close(self) -> None:
        async def close_all() -> None:
            for comm in self._comms.values():
                await comm.close()  # once all that was written has left

        self._schedule(close_all())

    def _send(self, receiver: int, value: object) -> None:
        address, key = self._peers[receiver]
        if receiver not in self._comms:
            self._comms[receiver] = self._finish(connect(address, **self._worker.connection_args))
        message = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self.traffic.n_bytes += len(message)
        arguments = [self._rank, self.traffic.n_merges, to_serialize(message)]
        call = {"op": "actor_execute", "actor": key, "function": "deliver", "args": arguments}
        self._finish(self._comms[receiver].write(call | {"reply": False}))

    def _receive(self, sender: int) -> Any:
        while (message := self._mailbox.take(sender, self.traffic.n_merges, LOOK_SECONDS)) is None:
            self._check()
        return pickle.loads(message)

    def _schedule(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _finish(self, work: Coroutine[Any, Any, Value]) -> Value:
        future = self._schedule(work)
        while not wait([future], LOOK_SECONDS).done:
            self._check()
        return future.result()

    def _check(self) -> None:
        """The client lets go of its actors when the fit fails or is interrupted, or if it dies."""
        worker = self._worker
        if self._peers[self._rank].key not in worker.state.actors or worker.status.name == "closed":
            raise Stopped
        for receiver, comm in self._comms.items():
            if comm.closed():
                raise ConnectionError(f"The connection to {self._peers[receiver].address} broke.")
