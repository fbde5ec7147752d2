"""Merge a value of every worker, by messages between their actors.

Workers swap with partners 1, 2, 4, ... places away, so W workers need log2(W) exchanges and none
of them is a hub. Those beyond the last power of two hand their value to a partner beforehand.

Messages go over connections of Dask's that stay open for the fit. A call of an actor's method
would take several times as long, for its dispatch and its reply.
"""

import asyncio
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from types import MethodType
from typing import Any, NamedTuple

from distributed import Worker
from distributed.comm import Comm, CommClosedError, connect
from distributed.protocol import to_serialize

from ensembles.boosting.spread import Value
from ensembles.dask.watch import LOOK_SECONDS

HANDLER = "ensembles-link"
MAX_COPIED_BYTES = 1 << 17  # up to here a copy costs less than a frame of its own


class Stopped(Exception):
    """The fit was called off."""


class Peer(NamedTuple):
    address: str
    key: str  # of its actor


@dataclass
class Traffic:
    """What one worker has sent."""

    n_merges: int = 0
    n_bytes: int = 0


class ActorLink:
    """One actor's end. The worker's event loop moves the messages, and one thread merges them."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self.traffic = worker, Traffic()
        self.inboxes: dict[int, SimpleQueue[Any]] = {}  # by sender
        self._outboxes: dict[int, asyncio.Queue[bytes | None]] = {}
        self._senders: list[asyncio.Task[None]] = []
        worker.handlers.setdefault(HANDLER, MethodType(_listen, worker))

    def open(self, peers: list[Peer], rank: int, thread: threading.Thread) -> None:
        """Call it from the event loop. This actor is number `rank`."""
        self._peers, self._rank, self._thread = peers, rank, thread
        self._loop = asyncio.get_running_loop()
        n_swapping = 1 << len(peers).bit_length() - 1
        levels = range(n_swapping.bit_length() - 1 if rank < n_swapping else 0)
        self._partners = [rank ^ 1 << level for level in levels]
        self._odd = [other for other in [rank ^ n_swapping] if other < len(peers)]
        for other in self._partners + self._odd:
            self._outboxes[other] = asyncio.Queue()
            self.inboxes.setdefault(other, SimpleQueue())  # unless it has connected already
            self._senders.append(asyncio.create_task(self._keep_sending(other)))

    def close(self) -> None:
        for outbox in self._outboxes.values():
            self._loop.call_soon_threadsafe(outbox.put_nowait, None)

    def combine(self, value: Value, merge: Callable[[Value, Value], Value]) -> Value:
        if threading.current_thread() is not self._thread:
            raise RuntimeError("Only one thread may use a link, or workers would mix up its steps.")
        self._check()
        self.traffic.n_merges += 1
        for other in self._odd:
            if other < self._rank:
                self._send(other, value)
                return self._receive(other)
            value = merge(value, self._receive(other))
        for other in self._partners:
            self._send(other, value)
            theirs = self._receive(other)
            value = merge(value, theirs) if self._rank < other else merge(theirs, value)
        for other in self._odd:
            self._send(other, value)
        return value

    def _send(self, receiver: int, value: object) -> None:
        # Pickled now, because the fit may overwrite its arrays before the event loop sends them.
        message = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self.traffic.n_bytes += len(message)
        self._loop.call_soon_threadsafe(self._outboxes[receiver].put_nowait, message)

    def _receive(self, sender: int) -> Any:
        while True:
            with suppress(Empty):
                message = self.inboxes[sender].get(timeout=LOOK_SECONDS)
                break
            self._check()
        if message is None:
            raise ConnectionError(f"The connection from {self._peers[sender].address} ended.")
        return pickle.loads(message)

    def _check(self) -> None:
        """The client lets go of its actors when the fit fails or is interrupted, or if it dies."""
        worker = self._worker
        if self._peers[self._rank].key not in worker.state.actors or worker.status.name == "closed":
            raise Stopped

    async def _keep_sending(self, receiver: int) -> None:
        address, key = self._peers[receiver]
        try:
            comm = await connect(address, **self._worker.connection_args)
            await comm.write({"op": HANDLER, "key": key, "sender": self._rank, "reply": False})
            while (message := await self._outboxes[receiver].get()) is not None:
                is_short = len(message) <= MAX_COPIED_BYTES
                await comm.write([message if is_short else to_serialize(memoryview(message))])
            await comm.close()
        except Exception:
            self.inboxes[receiver].put(None)  # its answer will never come


async def _listen(worker: Worker, comm: Comm, key: str, sender: int) -> None:
    if key not in worker.state.actors:
        return comm.abort()
    inboxes = worker.state.actors[key].link.inboxes
    inbox = inboxes.setdefault(sender, SimpleQueue())
    try:
        with suppress(CommClosedError):
            while True:
                inbox.put(*await comm.read())
    finally:
        inbox.put(None)
