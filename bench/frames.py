"""Time data frames: one row against LightGBM, and a large frame's encoding against its fit."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl

from ensembles import HistGradientBoostingClassifier
from ensembles.data import Schema

N_NUMBERS = 12
LEVEL_COUNTS = (2, 4, 7, 12, 20, 50, 200, 1000)


def table(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Floats with gaps, integers and categories, and a label that depends on all of them."""
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {}
    signal = rng.normal(size=n_rows)
    for number in range(N_NUMBERS):
        values = rng.normal(size=n_rows)
        signal += np.sin(values * (1 + number % 3)) / 2
        gappy = np.where(rng.random(n_rows) < 0.05, np.nan, values)
        columns[f"number {number}"] = gappy if number % 3 else (values * 20).astype(int)
    for n_levels in LEVEL_COUNTS:
        codes = rng.integers(n_levels, size=n_rows)
        signal += rng.normal(size=n_levels)[codes] / 2
        levels = [f"level {code}" for code in range(n_levels)]
        columns[f"one of {n_levels}"] = pd.Categorical.from_codes(codes, levels)
    return pd.DataFrame(columns), signal > np.median(signal)


def forms(frame: pd.DataFrame) -> dict[str, Any]:
    text = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    return {
        "pandas, category": frame,
        "pandas, str": text,
        "Polars, Categorical": pl.from_pandas(frame),
        "Polars, String": pl.from_pandas(text),
    }


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def one_row(predict: Callable[[Any], Any], frame: Any, n_calls: int = 300) -> float:
    """The median in microseconds. Each call gets a new frame, which has cached nothing yet."""
    rows = [frame[row : row + 1] for row in range(n_calls)]
    return 1e6 * float(np.median([seconds(partial(predict, row)) for row in rows]))


def compare_one_row() -> None:
    frame, y = table(20_000)
    ours = HistGradientBoostingClassifier(early_stopping=False).fit(frame, y)
    # LightGBM takes no text, and no Polars categories: there it gets their codes, ready made.
    categories = list(frame.select_dtypes("category"))
    codes = pl.from_pandas(frame).with_columns(pl.col(categories).to_physical())
    peers = {}
    for library, X in [("pandas", frame), ("Polars", codes)]:
        peer = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
        peer.fit(X, y, categorical_feature=[list(frame).index(name) for name in categories])
        booster = partial(peer.booster_.predict, num_threads=1)
        peers[library] = one_row(peer.predict_proba, X), one_row(booster, X)
    print("| one row | ensembles, us | LGBMClassifier, us | Booster, us | speed-ups |")
    for name, X in forms(frame).items():
        own, (wrapped, bare) = one_row(ours.predict_proba, X), peers[name.partition(",")[0]]
        ratios = f"{wrapped / own:.1f}, {bare / own:.1f}"
        print(f"| {name} | {own:.0f} | {wrapped:.0f} | {bare:.0f} | {ratios} |")


def compare_encoding(n_rows: int, n_jobs: int | None) -> None:
    frame, y = table(n_rows)
    model = HistGradientBoostingClassifier(early_stopping=False, n_jobs=n_jobs)
    print(f"| {n_rows:,} rows | encoding, s | whole fit, s | share |")
    for name, X in forms(frame).items():
        encoding = min(seconds(partial(Schema.fit, X)) for _ in range(3))
        fit = seconds(partial(model.fit, X, y))
        print(f"| {name} | {encoding:.3f} | {fit:.2f} | {encoding / fit:.0%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    compare_one_row()
    compare_encoding(arguments.rows, arguments.threads)
