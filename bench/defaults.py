"""Compare the libraries' default settings on raw data frames, on one thread.

    python -m bench.defaults --tables FOLDER
    python -m bench.defaults --rows 1000000

The first prints test losses and CPU times as ratios to CatBoost's; the second times default fits
on a long generated table. See `bench.tables` for the folder.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import ensembles

TABLES = """adult amazon_access bank_marketing bemtpl97_premium bike_sharing california_housing
concrete covertype_20k credit_default diabetes_readmission fremtpl2_frequency give_me_some_credit
letter magic_telescope protein_structure sms_spam"""
MAX_TRAINING_ROWS = 50_000
REFERENCE = "catboost"


@dataclass(frozen=True)
class Part:
    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray | None


@dataclass(frozen=True)
class Entry:
    """An unfitted model, and the least that it needs done to a frame. That is not timed."""

    model: Any
    prepare: Callable[[pd.DataFrame], Any] = lambda X: X


def _ensembles(X: pd.DataFrame, for_classes: bool) -> Entry:
    kind = ensembles.BoostedTreesClassifier if for_classes else ensembles.BoostedTreesRegressor
    return Entry(kind(n_jobs=1, random_state=0))


def _catboost(X: pd.DataFrame, for_classes: bool) -> Entry:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if for_classes else CatBoostRegressor
    model = kind(cat_features=_categorical(X), thread_count=1, verbose=0, allow_writing_files=False)
    return Entry(model, _as_text)


def _lightgbm(X: pd.DataFrame, for_classes: bool) -> Entry:
    from lightgbm import LGBMClassifier, LGBMRegressor

    def prepare(frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.astype(dict.fromkeys(_categorical(X), "category"))
        return frame.set_axis([f"x{place}" for place in range(frame.shape[1])], axis=1)

    return Entry((LGBMClassifier if for_classes else LGBMRegressor)(n_jobs=1, verbose=-1), prepare)


LIBRARIES = {
    "ensembles": _ensembles,
    "catboost": _catboost,
    "lightgbm": _lightgbm,
}


def _categorical(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in X.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]


def _as_text(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(**{name: X[name].astype(object).map(str) for name in _categorical(X)})


def _split(frame: pd.DataFrame, seed: int, max_rows: int) -> tuple[Part, Part]:
    def part(rows: pd.DataFrame) -> Part:
        weight = rows.pop("weight").to_numpy() if "weight" in rows else None
        return Part(rows.drop(columns="target"), rows["target"].to_numpy(), weight)

    frame = frame.iloc[np.random.RandomState(seed).permutation(len(frame))].reset_index(drop=True)
    n_train = len(frame) * 3 // 4
    return part(frame[:n_train][:max_rows].copy()), part(frame[n_train:].copy())


def measure(library: str, train: Part, test: Part, for_classes: bool) -> dict[str, float]:
    """The test loss, and CPU seconds to fit and, at the best of three calls, to predict."""
    entry = LIBRARIES[library](train.X, for_classes)
    model, X, X_test = entry.model, entry.prepare(train.X), entry.prepare(test.X)
    start = time.process_time()
    model.fit(X, train.y, sample_weight=train.weight)
    seconds = [time.process_time() - start]
    options = {"thread_count": 1} if library == "catboost" else {}
    for _ in range(3):
        start = time.process_time()
        predicted = (model.predict_proba if for_classes else model.predict)(X_test, **options)
        seconds.append(time.process_time() - start)
    if for_classes:
        loss = log_loss(test.y, predicted, labels=model.classes_)
    else:
        loss = root_mean_squared_error(test.y, predicted, sample_weight=test.weight)
    return {"loss": loss, "fit": seconds[0], "predict": min(seconds[1:])}


def report(results: list[dict[str, Any]]) -> str:
    """Each table's ratios to the reference, from the last result of each library."""
    figures = pd.DataFrame(results).groupby(["library", "table"]).last()
    if REFERENCE not in figures.index:
        return str(figures)
    others = [name for name in LIBRARIES if name != REFERENCE and name in figures.index]
    ratios = pd.DataFrame(
        {
            f"{figure}: {name}": figures.loc[name, figure] / figures.loc[REFERENCE, figure]
            for figure in ("loss", "fit", "predict")
            for name in others
        }
    ).dropna()
    ratios.loc["geometric mean"] = ratios.apply(geometric_mean)
    lines = [["table", *ratios.columns], ["---", *["--:"] * ratios.shape[1]]]
    lines += [[name, *(f"{value:.3f}" for value in row)] for name, row in ratios.iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _long_table(n_rows: int) -> tuple[Part, Part]:
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows * 4 // 3, 28), np.float32)
    score = np.sin(2 * X[:, :8]).sum(axis=1) + (X[:, 8:14] * X[:, 14:20]).sum(axis=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(target=score > random.logistic(size=len(X)))
    return _split(frame, 0, n_rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.defaults",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--tables", type=Path, metavar="FOLDER")
    data.add_argument("--rows", type=int, metavar="N")
    parser.add_argument("--cases", nargs="*", default=TABLES.split(), metavar="NAME")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--seed", type=int, default=0, help="of the split into training and test")
    parser.add_argument("--max-rows", type=int, default=MAX_TRAINING_ROWS, metavar="N")
    parser.add_argument("--results", type=Path, metavar="FILE", help="add to these, and report all")
    options = parser.parse_args()
    if options.rows:
        parts = _long_table(options.rows)
        for library in options.libraries:
            print(library, measure(library, *parts, for_classes=True), flush=True)
        return

    listed = json.loads((options.tables / "tables.json").read_text())
    for_classes = {entry["name"]: entry["task"] in ("binary", "multiclass") for entry in listed}
    results = []
    for name in options.cases:
        frame = pd.read_parquet(options.tables / f"{name}.parquet")
        parts = _split(frame, options.seed, options.max_rows)
        for library in options.libraries:
            figures = measure(library, *parts, for_classes[name])
            results.append({"table": name, "library": library, **figures})
            if options.results:
                with options.results.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    if options.results:
        results = [json.loads(line) for line in options.results.read_text().splitlines()]
    print(report(results))


if __name__ == "__main__":
    main()
