"""Time saving and loading a 100-tree forest against joblib and scikit-learn's forest."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import sklearn.ensemble

import ensembles

N_FEATURES = 12
REPEATS = 5


def table(n_rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_FEATURES)).astype(np.float32)
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=n_rows)
    deciles = np.digitize(signal, np.quantile(signal, np.arange(1, 10) / 10))
    return X, {"2 classes": signal > 0, "10 classes": deciles, "regression": signal}


def milliseconds(call: Callable[[], Any], prepare: Callable[[], Any] = lambda: None) -> float:
    times = []
    for _ in range(REPEATS):
        prepare()
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result  # which is not part of the time
    return 1000 * float(np.median(times))


def measure(save: Callable[[Path], Any], load: Callable[[Path], Any], path: Path, row: Any) -> Any:
    """Milliseconds to save, to load, and to load and predict a row; and the file's megabytes."""
    return (
        milliseconds(partial(save, path), partial(path.unlink, missing_ok=True)),
        milliseconds(partial(load, path)),
        milliseconds(lambda: load(path).predict(row)),
        path.stat().st_size / 1e6,
    )


def compare(n_rows: int, folder: Path) -> None:
    X, targets = table(n_rows)
    print("| Forest | Save, ms | Load, ms | Both | Load and predict a row, ms | File, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for task, y in targets.items():
        name = "RandomForestRegressor" if task == "regression" else "RandomForestClassifier"
        ours, theirs = (
            getattr(library, name)(max_features="sqrt", n_jobs=-1, random_state=0).fit(X, y)
            for library in (ensembles, sklearn.ensemble)
        )
        theirs.set_params(n_jobs=1)  # or one row waits for joblib's polling
        own = measure(ours.save, ensembles.load, folder / "model", X[:1])
        peer = measure(partial(joblib.dump, theirs), joblib.load, folder / "pickle", X[:1])
        cells = [f"{mine:.0f} / {other:.0f}" for mine, other in zip(own, peer, strict=True)]
        cells.insert(2, f"{sum(peer[:2]) / sum(own[:2]):.1f}x")
        print(f"| {task} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--folder", type=Path, help="where to write; default: a temporary one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as temporary:
        compare(arguments.rows, Path(temporary))
