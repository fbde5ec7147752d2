"""Cases from a folder of real tables.

`tables.json` lists an object for each table, with its `name`, `task`, `rows` and `features`.
`NAME.parquet` holds the features, `target` and optionally `weight`.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.case import LOSS_NAMES, Case, Rows, Task

MIN_DEFAULT_ROWS = 100_000
MAX_DEFAULT_FEATURES = 50


def find(folder: Path, *, everything: bool) -> dict[str, Callable[[], Case]]:
    """List the tables whose task we can score: all of them, or only the long and narrow."""
    return {
        entry["name"]: partial(read, folder / f"{entry['name']}.parquet", entry["task"])
        for entry in json.loads((folder / "tables.json").read_text())
        if entry["task"] in LOSS_NAMES
        if everything
        or (entry["rows"] >= MIN_DEFAULT_ROWS and entry["features"] <= MAX_DEFAULT_FEATURES)
    }


def read(path: Path, task: Task) -> Case:
    """Encode a table as numbers and split it 75/25 at random, the same on every call."""
    import pandas as pd

    frame = pd.read_parquet(path)
    frame = frame.iloc[np.random.RandomState(0).permutation(len(frame))]
    target = frame.pop("target")
    is_number = task in ("regression", "count")
    y = target.to_numpy(np.float64) if is_number else pd.factorize(target, sort=True)[0]
    weight = frame.pop("weight").to_numpy(np.float64) if "weight" in frame else None

    X = np.empty(frame.shape, dtype=np.float32)
    levels = [0] * frame.shape[1]
    for feature, (_, column) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(column):
            X[:, feature] = column.to_numpy(np.float32, na_value=np.nan)
        else:
            codes, categories = pd.factorize(column, sort=True)
            X[:, feature] = np.where(codes < 0, np.nan, codes)
            levels[feature] = len(categories)

    rows, n_train = Rows(X, y, weight), len(frame) * 3 // 4
    return Case(task, rows[:n_train], rows[n_train:], levels)
