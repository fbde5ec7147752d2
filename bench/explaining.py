"""Time SHAP and quantile forests against their peers; measure intervals and distillation."""

import argparse
import cProfile
import json
import pickle
import pstats
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, mean_pinball_loss, root_mean_squared_error

import ensembles as e
from bench.generated import generate

QUANTILES = [0.05, 0.5, 0.95]
MIN_INTERVAL_ROWS = 10_000
ENTRY_POINTS = {"__call__", "join", "calibrate_out_of_bag", "calibrate_fit"}


def seconds(call: Callable[[], Any], repeats: int = 3) -> float:
    """The best of a few calls, or the first if that takes over a second."""
    timings: list[float] = []
    while len(timings) < repeats and sum(timings) < 1:
        start = time.perf_counter()
        call()
        timings.append(time.perf_counter() - start)
    return min(timings)


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def race(
    name: str, n_rows: int, ours: Callable[[], Any], peer: Callable[[], Any], *more: Any
) -> None:
    own, other = seconds(ours), seconds(peer)
    row(name, f"{n_rows:,}", f"{own * 1e3:.3g}", f"{other * 1e3:.4g}", f"{other / own:.1f}", *more)


def booster_shap(options: argparse.Namespace) -> None:
    import xgboost

    row("100 rounds", "rows", "ensembles, ms", "XGBoost, ms", "speed-up")
    for task, leaves in [("binary", 31), ("binary", 255), ("multiclass", 31)]:
        case, shared = generate(task, 30_000, 20), {"n_jobs": options.threads, "learning_rate": 0.1}
        ours = e.HistGradientBoostingClassifier(
            max_leaf_nodes=leaves, early_stopping=False, **shared
        )
        peer = xgboost.XGBClassifier(
            max_leaves=leaves, max_depth=0, grow_policy="lossguide", **shared
        )
        for model in (ours, peer):
            model.fit(case.train.X, case.train.y)
        for n_rows in (1, 2000):
            X = case.test.X[:n_rows]
            theirs = partial(peer.get_booster().predict, xgboost.DMatrix(X), pred_contribs=True)
            race(f"{task}, {leaves} leaves", n_rows, partial(ours.shap_values, X), theirs)


def forest_shap(options: argparse.Namespace) -> None:
    import shap
    from sklearn import ensemble

    row("30 trees on 5,000 x 20", "rows", "ensembles, ms", "shap, ms", "speed-up")
    for task, name in [
        ("binary", "RandomForestClassifier"),
        ("regression", "RandomForestRegressor"),
    ]:
        case = generate(task, 5000, 20)
        ours, peer = (
            getattr(library, name)(30, n_jobs=options.threads, random_state=0).fit(
                case.train.X, case.train.y
            )
            for library in (e, ensemble)
        )
        explain = partial(shap.TreeExplainer(peer).shap_values, check_additivity=False)
        for X in (case.test.X[:1], case.test.X[:100]):
            race(task, len(X), partial(ours.shap_values, X), partial(explain, X))


def quantiles(options: argparse.Namespace) -> None:
    from quantile_forest import RandomForestQuantileRegressor

    case = generate("regression", 10_000, 10)
    row("100 trees", "rows", "ensembles, ms", "quantile-forest, ms", "speed-up", "pinball losses")
    for leaf in (1, 5):
        shared = {"min_samples_leaf": leaf, "max_features": 3, "random_state": 0}
        ours, peer = (
            forest(n_jobs=options.threads, **shared).fit(case.train.X, case.train.y)
            for forest in (e.RandomForestRegressor, RandomForestQuantileRegressor)
        )
        for test in (case.test[:1], case.test[:20_000]):
            calls = (
                partial(ours.predict_quantiles, test.X, QUANTILES),
                partial(peer.predict, test.X, QUANTILES),
            )
            losses = ", ".join(f"{_pinball(test.y, call()):.4f}" for call in calls)
            race(f"min_samples_leaf={leaf}", len(test.y), *calls, losses if len(test.y) > 1 else "")


def _pinball(y: np.ndarray, found: np.ndarray) -> float:
    pairs = zip(found.T, QUANTILES, strict=True)
    return float(np.mean([mean_pinball_loss(y, column, alpha=q) for column, q in pairs]))


def real_tables(options: argparse.Namespace, tasks: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    """Each table's entry, then X and y for training and for testing: split 75/25 at random."""
    import pandas as pd

    for entry in json.loads((options.tables / "tables.json").read_text()):
        if entry["task"] in tasks and entry["name"] in (options.cases or [entry["name"]]):
            X = pd.read_parquet(options.tables / f"{entry['name']}.parquet")
            X = X.iloc[np.random.RandomState(0).permutation(len(X))]
            y, n_train = X.pop("target").to_numpy(), len(X) * 3 // 4
            X, train = X.drop(columns="weight", errors="ignore"), slice(min(n_train, options.rows))
            yield entry, X[train], y[train], X[n_train:][:50_000], y[n_train:][:50_000]


def intervals(options: argparse.Namespace) -> None:
    kinds = e.RandomForestRegressor, e.BaggingRegressor, e.BoostedTreesRegressor
    row("covered by 90% intervals", *(kind.__name__ for kind in kinds))
    for entry, X, y, X_test, y_test in real_tables(options, ("regression", "count")):
        if entry["rows"] >= MIN_INTERVAL_ROWS:
            models = (kind(n_jobs=options.threads, random_state=0).fit(X, y) for kind in kinds)
            ends = (model.predict_interval(X_test).T for model in models)
            row(
                entry["name"],
                *(f"{((low <= y_test) & (y_test <= up)).mean():.1%}" for low, up in ends),
            )


def distillation(options: argparse.Namespace) -> None:
    row("table", "500 trees", "student", "change", "fidelity", "speed-up", "times smaller")
    for entry, X, y, X_test, y_test in real_tables(
        options, ("binary", "multiclass", "regression", "count")
    ):
        has_classes = entry["task"] in ("binary", "multiclass")
        kind = e.RandomForestClassifier if has_classes else e.RandomForestRegressor
        teacher = kind(500, n_jobs=options.threads, random_state=0).fit(X, y)
        pair = teacher, e.distill(teacher, X, n_jobs=options.threads)
        score = accuracy_score if has_classes else root_mean_squared_error
        before, after = (score(y_test, model.predict(X_test)) for model in pair)
        change = (
            f"{100 * (after - before):+.1f} points" if has_classes else f"{after / before - 1:+.1%}"
        )
        slow, fast = (seconds(partial(model.predict, X_test[:10_000])) for model in pair)
        large, small = (len(pickle.dumps(model)) for model in pair)
        ratios = f"{pair[1].fidelity_:.3f}", f"{slow / fast:.0f}", f"{large / small:.0f}"
        row(entry["name"], f"{before:.4g}", f"{after:.4g}", change, *ratios)


def cost(options: argparse.Namespace) -> None:
    """What a fit spends on quantiles and intervals, by the profiler, and their share of bytes."""
    case = generate("regression", 20_000, 20, mixed=True)
    row("20,000 x 20, one thread", "share of the fit", "share of the size")
    for model in (
        e.RandomForestRegressor(),
        e.RandomForestRegressor(min_samples_leaf=5),
        e.RandomForestRegressor(max_depth=6),
        e.BoostedTreesRegressor(),
    ):
        name, profile = repr(model), cProfile.Profile()
        profile.runcall(model.set_params(n_jobs=1, random_state=0).fit, case.train.X, case.train.y)
        stats = pstats.Stats(profile)
        spent = sum(
            times[3]
            for (path, _, function), times in stats.stats.items()
            if Path(path).parent.name == "uncertainty" and function in ENTRY_POINTS
        )
        size = len(pickle.dumps((model._calibration, getattr(model, "_leaf_samples", None))))
        row(name, f"{spent / stats.total_tt:.1%}", f"{size / len(pickle.dumps(model)):.1%}")


PARTS = {
    "booster-shap": booster_shap,
    "forest-shap": forest_shap,
    "quantiles": quantiles,
    "intervals": intervals,
    "cost": cost,
    "distillation": distillation,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.explaining", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="as for python -m bench")
    parser.add_argument("--cases", nargs="+", metavar="NAME", help="default: all tables")
    parser.add_argument(
        "--rows", type=int, default=50_000, help="the most training rows of a table"
    )
    arguments = parser.parse_args()
    if {"intervals", "distillation"} & {*arguments.parts} and not arguments.tables:
        parser.error("intervals and distillation need --tables")
    for part in arguments.parts:
        PARTS[part](arguments)
        print()
