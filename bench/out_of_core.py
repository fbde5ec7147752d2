"""Time a fit from Parquet against XGBoost's external memory mode, and against a fit in memory.

Each fit has its own process, whose anonymous memory this one watches. Linux only.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import log_loss

from bench.generated import binary_part

N_FEATURES = 30
FILE_ROWS = 1_000_000
TEST_ROWS = 100_000
NAMES = [f"x{number}" for number in range(N_FEATURES)]
XGBOOST = {
    "objective": "binary:logistic",
    "grow_policy": "lossguide",
    "max_leaves": 31,
    "max_depth": 0,
    "max_bin": 255,
    "eta": 0.1,
    "lambda": 0,
}

Predict = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[], Predict]  # what is timed


def write(folder: Path, n_rows: int) -> None:
    for number, start in enumerate(range(0, n_rows, FILE_ROWS)):
        X, y = binary_part(1 + number, min(FILE_ROWS, n_rows - start), N_FEATURES)
        table = pa.table([*X.T, y], [*NAMES, "y"])
        pq.write_table(table, folder / f"{number:04}.parquet", use_dictionary=False)


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pq.read_table(path)
    return np.array([table[name].to_numpy() for name in NAMES]).T, table["y"].to_numpy()


def our_fit(rounds: int, *arguments: Any) -> Fit:
    from ensembles import HistGradientBoostingClassifier

    def fit() -> Predict:
        model = HistGradientBoostingClassifier(max_iter=rounds, early_stopping=False)
        is_named = hasattr(model.fit(*arguments), "feature_names_in_")
        return lambda X: model.predict_proba(pa.table([*X.T], NAMES) if is_named else X)[:, 1]

    return fit


def from_parquet(folder: Path, rounds: int) -> Fit:
    from ensembles import Batches

    return our_fit(rounds, Batches.from_parquet(folder, target="y"))


def from_batches(folder: Path, rounds: int) -> Fit:
    """The batches are read beforehand."""
    from ensembles import Batches

    return our_fit(rounds, Batches(list(map(read, sorted(folder.iterdir()))).copy))


def from_map(folder: Path, rounds: int) -> Fit:
    X, y = read(folder)
    with TemporaryDirectory() as scratch:
        np.save(Path(scratch) / "X.npy", X)
        return our_fit(rounds, np.load(Path(scratch) / "X.npy", mmap_mode="r"), y)


def in_memory(folder: Path, rounds: int) -> Fit:
    return our_fit(rounds, *read(folder))


def with_xgboost(folder: Path, rounds: int) -> Fit:
    import xgboost

    class Files(xgboost.DataIter):
        def reset(self) -> None:
            self.paths = sorted(folder.iterdir(), reverse=True)

        def next(self, input_data: Callable[..., None]) -> bool:
            if not self.paths:
                return False
            table = pq.read_table(self.paths.pop())  # which it takes faster than an array
            input_data(data=table.select(NAMES), label=table["y"].to_numpy())
            return True

    def fit() -> Predict:
        with TemporaryDirectory() as scratch:
            files = Files(cache_prefix=f"{scratch}/cache")
            files.reset()
            matrix = xgboost.ExtMemQuantileDMatrix(files, max_bin=XGBOOST["max_bin"])
            booster = xgboost.train(XGBOOST, matrix, rounds).copy()
            del matrix
        return lambda X: booster.inplace_predict(X, validate_features=False)

    return fit


WAYS = {
    "parquet": from_parquet,
    "xgboost": with_xgboost,
    "memory": in_memory,
    "batches": from_batches,
    "memmap": from_map,
}


def measure_here(way: str, folder: Path, rounds: int) -> None:
    fit = WAYS[way](folder, rounds)
    start = time.perf_counter()
    predict = fit()
    seconds = time.perf_counter() - start
    X, y = binary_part(0, TEST_ROWS, N_FEATURES)
    print(json.dumps([seconds, log_loss(y, predict(X))]))


def measure(way: str, folder: Path, rounds: int) -> None:
    command = ["-m", "bench.out_of_core", way, "--here", f"--folder={folder}", f"--rounds={rounds}"]
    peak = 0
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, status.partition("RssAnon:")[2].split()[:1])])
            time.sleep(0.02)
        seconds, loss = json.loads(process.communicate()[0].splitlines()[-1])
    print(f"| {way} | {seconds:.1f} | {peak * 1024 / 1e6:,.0f} | {loss:.4f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", help=f"some of {', '.join(WAYS)}")
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--folder", type=Path, help="keeps the data; filled if it is new")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        measure_here(*arguments.ways, arguments.folder, arguments.rounds)
        sys.exit()
    with TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary) / "data"
        if not folder.exists():
            folder.mkdir()
            write(folder, arguments.rows)
        print("| fit | seconds | peak anonymous MB | test log loss |")
        for way in arguments.ways:
            measure(way, folder, arguments.rounds)
