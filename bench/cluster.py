"""Time a fit on one-thread Dask workers against xgboost.dask and lightgbm.dask."""

import argparse
import pickle
import time
from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.metrics import log_loss

from bench.generated import binary_part
from bench.out_of_core import N_FEATURES, TEST_ROWS, XGBOOST, Predict

PARTITIONS_PER_WORKER = 2
WARM_UP_ROWS = 2_000


def with_ensembles(client: Client, X: Any, y: Any, rounds: int) -> Predict:
    import ensembles.dask

    model = ensembles.HistGradientBoostingClassifier(max_iter=rounds, early_stopping=False)
    ensembles.dask.fit(model, X, y, client)
    return lambda X: model.predict_proba(X)[:, 1]


def with_xgboost(client: Client, X: Any, y: Any, rounds: int) -> Predict:
    from xgboost import dask as xgboost

    matrix = xgboost.DaskQuantileDMatrix(client, X, y, max_bin=XGBOOST["max_bin"])
    return xgboost.train(client, XGBOOST, matrix, rounds)["booster"].inplace_predict


def with_lightgbm(client: Client, X: Any, y: Any, rounds: int) -> Predict:
    from lightgbm import DaskLGBMClassifier

    model = DaskLGBMClassifier(n_estimators=rounds, tree_learner="data", verbose=-1, client=client)
    return model.fit(X, y).booster_.predict


LIBRARIES: dict[str, Callable[[Client, Any, Any, int], Predict]] = {
    "ensembles": with_ensembles,
    "xgboost": with_xgboost,
    "lightgbm": with_lightgbm,
}


def table(client: Client, n_rows: int) -> tuple[da.Array, da.Array]:
    """Row-major, in memory, and shared evenly among the workers."""
    workers, Xs, ys = sorted(client.nthreads()) * PARTITIONS_PER_WORKER, [], []
    size = n_rows // len(workers)
    for number, worker in enumerate(workers):
        part = dask.delayed(binary_part)(1 + number, size, N_FEATURES)
        X, y = client.compute(
            [dask.delayed(np.ascontiguousarray)(part[0]), part[1]], workers=worker
        )
        wait([X, y])
        Xs.append(da.from_delayed(X, (size, N_FEATURES), np.float32))
        ys.append(da.from_delayed(y, (size,), np.int8))
    return da.concatenate(Xs), da.concatenate(ys)


def show_traffic(client: Client, X: Any, y: Any) -> None:
    """What the first worker sends, from the difference between a short and a longer fit."""
    from ensembles import HistGradientBoostingClassifier
    from ensembles.dask.fitting import run_actors
    from ensembles.dask.partitions import locate

    def sent(rounds: int) -> np.ndarray:
        model = HistGradientBoostingClassifier(max_iter=rounds, random_state=0)
        tables = [locate(client, {"X": X, "y": y, "sample_weight": None})]
        report = run_actors(client, pickle.dumps(model), tables, lambda _: None)[0]
        return np.array(astuple(report.traffic))

    first = sent(1)
    each = (sent(11) - first) / 10
    for name, (n_merges, n_bytes) in {"a tree": each, "once": first - each}.items():
        print(f"{name}: {n_merges:.1f} merges, {n_bytes / 1e6:.2f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", help=f"some of {', '.join(LIBRARIES)}")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--traffic", action="store_true", help="count the messages of a tree")
    arguments = parser.parse_args()
    cluster = LocalCluster(
        n_workers=arguments.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        X, y = table(client, arguments.rows)
        X_test, y_test = binary_part(0, TEST_ROWS, N_FEATURES)
        print("| library | seconds | test log loss |")
        for name in arguments.libraries:
            LIBRARIES[name](client, *table(client, WARM_UP_ROWS), 1)  # loads it on the workers
            start = time.perf_counter()
            predict = LIBRARIES[name](client, X, y, arguments.rounds)
            seconds = time.perf_counter() - start
            print(
                f"| {name} | {seconds:.1f} | {log_loss(y_test, predict(X_test)):.4f} |", flush=True
            )
        if arguments.traffic:
            show_traffic(client, X, y)
