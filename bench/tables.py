"""Cases from a folder of real tables.

`tables.json` lists an object for each table, with its `name`, `task`, `rows` and `features`.
`NAME.parquet` holds the features, `target` and optionally `weight` or `group`. `NAME.frame`,
`NAME.sparse` and `NAME.quantile` are the table as a data frame, as a CSR matrix and with the
quantile loss.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from bench.case import LOSS_NAMES, Case, Rows, Task

MIN_DEFAULT_ROWS = 100_000
MAX_DEFAULT_FEATURES = 50


def find(folder: Path, *, everything: bool) -> dict[str, Callable[[], Case]]:
    """List the tables whose task we can score: all of them, or only the long and narrow."""
    return {
        entry["name"] + form: partial(
            read, folder / f"{entry['name']}.parquet", entry["task"], form
        )
        for entry in json.loads((folder / "tables.json").read_text())
        if entry["task"] in LOSS_NAMES
        if everything
        or (entry["rows"] >= MIN_DEFAULT_ROWS and entry["features"] <= MAX_DEFAULT_FEATURES)
        for form in (("", ".frame", ".sparse", ".quantile") if everything else ("",))
    }


def read(path: Path, task: Task, form: str = "", seed: int = 0) -> Case:
    """Encode a table as numbers and split it 75/25 at random, the same on every call."""
    import pandas as pd

    frame = pd.read_parquet(path)
    frame = frame.iloc[np.random.RandomState(seed).permutation(len(frame))]
    n_train, query = len(frame) * 3 // 4, None
    if "group" in frame:  # queries stay whole, in a random order
        query = pd.factorize(frame.pop("group"))[0]
        frame, query = frame.iloc[np.argsort(query, kind="stable")], np.sort(query)
        n_train = int(np.searchsorted(query, query[n_train]))
    target = frame.pop("target")
    is_number = task not in ("binary", "multiclass")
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

    rows = Rows(csr_matrix(X) if form == ".sparse" else X, y, weight, query)
    case = Case(task, rows[:n_train], rows[n_train:], levels, is_frame=form == ".frame")
    return replace(case, task="quantile") if form == ".quantile" else case
