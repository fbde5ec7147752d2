"""Compute the collections of a fit, and find the worker that holds each run of rows."""

from collections import Counter
from operator import methodcaller
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, futures_of

from ensembles.dask.watch import Watch
from ensembles.data.frames import is_from


class Partition(NamedTuple):
    number: int
    worker: str  # where X is; its y and weights, which are small, go there too
    parts: list[Future | None]  # X, y and weights


def is_frame(X: Any) -> bool:
    return is_from("dask.dataframe", "DataFrame", X)


def by_rows(X: Any, name: str = "X") -> Any:
    """`X` with whole rows in each partition."""
    if is_frame(X):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"{name} must be a Dask array or data frame, but is a {type(X).__name__} in memory. "
            "Use the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array for {name}, got {X.ndim}D array instead.")
    return X.rechunk({1: -1})


def locate(client: Client, arguments: dict[str, Any]) -> list[Partition]:
    """The partitions that have rows. `arguments` are X, y and the weights or None, by name."""
    watch, name_of_X = Watch(client), next(iter(arguments))
    lazy = {
        name: value.rechunk({1: -1}) if isinstance(value, da.Array) and value.ndim == 2 else value
        for name, value in arguments.items()
        if dask.is_dask_collection(value)
    }
    computed: dict[str, Any] = {}
    for are_arrays in (False, True):  # Dask cannot plan arrays and frames together
        names = [name for name in lazy if isinstance(lazy[name], da.Array) == are_arrays]
        if names:
            computed |= zip(names, client.persist([lazy[name] for name in names]), strict=True)
    futures = {name: _in_order(value) for name, value in computed.items()}
    counting = {name: client.map(_count_rows, some, pure=False) for name, some in futures.items()}
    lengths = {name: tuple(watch.gather(some)) for name, some in counting.items()}
    wanted = lengths[name_of_X]
    for name, value in arguments.items():
        if value is not None and lengths.get(name) != wanted:
            array = _as_array(computed.get(name, value), lengths.get(name), sum(wanted), name)
            futures[name] = _in_order(client.persist(array.rechunk((wanted, *array.shape[1:]))))
    watch.wait([future for some in futures.values() for future in some])

    holders, load, partitions = client.who_has(futures[name_of_X]), Counter[str](), []
    for number in np.flatnonzero(wanted).tolist():
        candidates = holders.get(futures[name_of_X][number].key)
        if not candidates:
            raise watch.lost(f"The worker that held partition {number}")
        worker = min(sorted(candidates), key=load.__getitem__)
        load[worker] += wanted[number]
        parts = [futures[name][number] if name in futures else None for name in arguments]
        partitions.append(Partition(number, worker, parts))
    if not partitions:
        raise ValueError(f"{name_of_X} is empty: none of its partitions has a row.")
    return partitions


def _in_order(collection: Any) -> list[Future]:
    """Of a persisted collection, whose keys end in the partitions' numbers."""
    return sorted(futures_of(collection), key=lambda future: future.key)


def _count_rows(part: Any) -> int:
    return int(part.shape[0])


def _as_array(value: Any, lengths: tuple[int, ...] | None, n_rows: int, name: str) -> da.Array:
    """A Dask array of known chunks, from an argument that is not cut up as X is."""
    if lengths is None:
        value = np.asarray(value, object if isinstance(value, list | tuple) else None)
        array = da.from_array(value if value.ndim else np.full(n_rows, value), -1, name=False)
    else:
        if not isinstance(value, da.Array):
            value = value.map_partitions(methodcaller("to_numpy"))
        array = value.map_blocks(np.asanyarray, chunks=(lengths, *value.chunks[1:]), meta=value)
    if len(array) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {len(array)}]."
            f" {name} must have one value for each row."
        )
    return array
