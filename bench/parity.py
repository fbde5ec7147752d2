"""BoostedTrees' test metric beside LightGBM's, for each loss and sampler that both have."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from scipy.special import huber
from sklearn import metrics

import ensembles
from bench import tables
from bench.case import Case, Task

HUBER_DELTA = 2.0


@dataclass(frozen=True)
class Pair:
    """The same request in both libraries' words. The rest are LightGBM's defaults."""

    tables: tuple[str, ...]
    task: Task
    ours: dict[str, Any] = field(default_factory=dict)
    theirs: dict[str, Any] = field(default_factory=dict)
    metric: Callable[..., float] | None = None  # in place of the task's own
    n_splits: int = 1  # averaged, where one split's noise is about as large as a percent


def _huber_loss(y: np.ndarray, prediction: np.ndarray, sample_weight: Any) -> float:
    return float(np.average(huber(HUBER_DELTA, y - prediction), weights=sample_weight))


def _quantile(level: float) -> Pair:
    ours, theirs = (
        {"loss": "quantile", "quantile": level},
        {"objective": "quantile", "alpha": level},
    )
    return Pair(
        _NUMBERS, "regression", ours, theirs, partial(metrics.mean_pinball_loss, alpha=level), 3
    )


_NUMBERS = ("california_housing", "protein_structure")
_binary = partial(Pair, ("magic_telescope", "adult"), "binary")
_random = partial(_binary, n_splits=3)
PAIRS = {
    "log loss": _binary(),
    "multiclass": Pair(("covertype_20k", "letter", "fars"), "multiclass"),
    "squared": Pair(_NUMBERS, "regression"),
    "absolute": Pair(
        _NUMBERS,
        "regression",
        {"loss": "absolute_error"},
        {"objective": "l1"},
        metrics.mean_absolute_error,
    ),
    "huber": Pair(
        ("protein_structure",),
        "regression",
        {"loss": "huber", "huber_delta": HUBER_DELTA},
        {"objective": "huber", "alpha": HUBER_DELTA},
        _huber_loss,
    ),
    "quantile 0.1": _quantile(0.1),
    "quantile 0.9": _quantile(0.9),
    "poisson": Pair(
        ("bike_sharing", "fremtpl2_frequency"),
        "count",
        {"loss": "poisson"},
        {"objective": "poisson"},
    ),
    "gamma": Pair(
        ("california_housing", "bike_sharing"),
        "regression",
        {"loss": "gamma"},
        {"objective": "gamma"},
        metrics.mean_gamma_deviance,
    ),
    "tweedie": Pair(
        ("bemtpl97_premium", "bike_sharing"),
        "count",
        {"loss": "tweedie"},
        {"objective": "tweedie"},
        partial(metrics.mean_tweedie_deviance, power=1.5),
    ),
    "lambdarank": Pair(("lambdarank_example",), "ranking", n_splits=10),
    "uniform": _random({"subsample": 0.5}, {"subsample": 0.5, "subsample_freq": 1}),
    "goss": _random({"sampling": "goss", "subsample": 0.3}, {"data_sample_strategy": "goss"}),
    "features a tree": _random({"max_features_per_tree": 0.5}, {"colsample_bytree": 0.5}),
    "features a split": _random({"max_features": 0.5}, {"feature_fraction_bynode": 0.5}),
    "penalties": _binary(
        {"l1_regularization": 2, "l2_regularization": 20, "min_split_gain": 1},
        {"reg_alpha": 2, "reg_lambda": 20, "min_split_gain": 1},
    ),
}
_KINDS = {"binary": "Classifier", "multiclass": "Classifier", "ranking": "Ranker"}


def _metric(pair: Pair, case: Case, model: Any) -> float:
    prediction = (model.predict_proba if case.is_classification else model.predict)(case.test.X)
    if pair.metric is None:
        return case.loss(prediction)
    return pair.metric(case.test.y, prediction, sample_weight=case.test.weight)


def compare(pair: Pair, case: Case, seed: int) -> tuple[float, float]:
    kind, rows = _KINDS.get(pair.task, "Regressor"), case.train
    shared = {"n_estimators": 100, "learning_rate": 0.1, "random_state": seed, "n_jobs": 1}
    ours = getattr(ensembles, "BoostedTrees" + kind)(**shared, **pair.ours)
    ours.set_params(categorical_features=case.categorical or None)
    ours.fit(rows.X, rows.y, rows.weight, groups=rows.query)
    theirs = getattr(lightgbm, "LGBM" + kind)(verbose=-1, **shared, **pair.theirs)
    queries = {} if rows.query is None else {"group": rows.query_sizes}
    theirs.fit(rows.X, rows.y, rows.weight, categorical_feature=case.categorical, **queries)
    return _metric(pair, case, ours), _metric(pair, case, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.parity", description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder of Parquet tables")
    parser.add_argument("--only", nargs="+", choices=PAIRS, default=list(PAIRS))
    options, read = parser.parse_args(), cache(tables.read)
    print("| setting | table | ours | LightGBM | ours / LightGBM |\n|---|---|--:|--:|--:|")
    for name in options.only:
        pair = PAIRS[name]
        for table in pair.tables:
            path, seeds = options.tables / f"{table}.parquet", range(pair.n_splits)
            results = [compare(pair, read(path, pair.task, seed=seed), seed) for seed in seeds]
            ours, theirs = np.mean(results, axis=0)
            print(
                f"| {name} | {table} | {ours:.5g} | {theirs:.5g} | {ours / theirs:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
