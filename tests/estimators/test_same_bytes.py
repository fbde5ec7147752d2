"""A model depends on neither the number of threads nor the build of the kernels."""

import hashlib
import json
from functools import cache

import numpy as np
import pytest

from ensembles._kernels import BUILD
from estimators.catalog import (
    TASKS,
    booster,
    mixed_table,
    output,
    printed_by_portable_build,
    target,
)

N_ROWS = 20_000  # several blocks of rows, with rounded gradients

# By name: the task, the estimator, and what is special about the data.
CASES = {
    **{task: (task, booster(task, early_stopping=False), {}) for task in TASKS},
    **{
        f"{task}, weighted and sampled": (task, booster(task, max_features=0.5), {"weighted"})
        for task in TASKS
    },
    "many levels": ("multiclass", booster("multiclass", class_weight="balanced"), {"many levels"}),
    "wild rows": ("squared_error", booster("squared_error"), {"wild", "weighted", "many levels"}),
    "deep": ("gamma", booster("gamma", max_iter=2, max_leaf_nodes=None), {}),
    "stopped": ("binary", booster("binary", max_iter=99, learning_rate=0.9, tol=0.01), {}),
    "constrained": (
        "poisson",
        booster("poisson", monotonic_cst={"gappy": 1}, interaction_cst="pairwise"),
        {},
    ),
}


@cache
def table(n_levels):
    X, signal = mixed_table(N_ROWS, n_levels)
    noise = np.random.default_rng(1).normal(size=(34, N_ROWS))  # for a second panel of features
    X = X.assign(**{f"noise {number}": column for number, column in enumerate(noise)})
    return X.astype({"shop": "category"}), signal


def fingerprint(name, n_jobs):
    task, model, traits = CASES[name]
    X, signal = table(700 if "many levels" in traits else 12)
    y = target(task, signal).copy()
    weights = np.random.default_rng(2).integers(100, size=N_ROWS) / 7
    if "wild" in traits:
        y[::5_000], weights[1::5_000] = 1e9, 1e6
    model.set_params(n_jobs=n_jobs).fit(X, y, weights if "weighted" in traits else None)
    results = [output(model, X), output(model, X[:3]), model.apply(X), model.feature_importances_]
    results += [getattr(model, name, []) for name in ("train_score_", "validation_score_")]
    return hashlib.sha256(np.concatenate(results, axis=None)).hexdigest()


reference = cache(lambda name: fingerprint(name, n_jobs=1))


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("n_jobs", [2, 3, 8])
@pytest.mark.parametrize("name", CASES)
def test_any_number_of_threads(name, n_jobs):
    assert fingerprint(name, n_jobs) == reference(name)


@pytest.mark.skipif(BUILD == "baseline", reason="only the portable build is in use")
def test_the_portable_build():
    assert printed_by_portable_build(__file__) == [
        "baseline",
        {name: reference(name) for name in CASES},
    ]


if __name__ == "__main__":
    print(json.dumps([BUILD, {name: reference(name) for name in CASES}]))
