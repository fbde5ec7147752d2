"""The workers' side of a fit, with threads for workers: quick enough for many random problems."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest
from scale.cases import N_ROWS, assert_same_model, cut, each_case, sparse_table, table
from sklearn.base import clone

from ensembles import BoostedTreesClassifier, BoostedTreesRegressor
from ensembles.dask.worker import fit_share
from estimators.random_problems import NAMES, problem

X, TARGETS, WEIGHTS = table()
KINDS = [name for name in NAMES if name.startswith(("Hist", "Boosted")) and "Ranker" not in name]
SEEDS = [seed for seed in range(100) if NAMES[seed % len(NAMES)] in KINDS]


def fit_on_threads(model, arrays, cuts, holders):
    n_workers = max(holders) + 1
    barrier, messages = threading.Barrier(n_workers, timeout=60), [None] * n_workers
    pieces = list(zip(*(cut(array, cuts) for array in arrays if array is not None), strict=True))

    def work(rank):
        def combine(value, merge):
            messages[rank] = pickle.dumps(value)
            barrier.wait()
            values = list(map(pickle.loads, messages))
            barrier.wait()
            return reduce(merge, values)

        own = {number: piece for number, piece in enumerate(pieces) if holders[number] == rank}
        try:
            fit_share(fitted := clone(model), SimpleNamespace(combine=combine), own, None)
        except BaseException:
            barrier.abort()
            raise
        return fitted

    with ThreadPoolExecutor(n_workers) as pool:
        futures = [pool.submit(work, rank) for rank in range(n_workers)]
    futures.sort(key=lambda future: isinstance(future.exception(), threading.BrokenBarrierError))
    return [future.result() for future in futures]


@each_case
def test_every_worker_gets_the_model_of_the_whole_table(model, target, weighted):
    """The first worker has only rows of no weight, and the last has one row."""
    arrays = [X, TARGETS[target], WEIGHTS if weighted else None]
    cuts, holders = [0, 700, 2500, 2500, 2900, 2901, 5200, N_ROWS], [0, 1, 0, 2, 3, 1, 2]
    copies, expected = fit_on_threads(model, arrays, cuts, holders), model.fit(*arrays)
    for fitted in copies:
        assert_same_model(fitted, expected, X)


def test_default_settings():
    X, targets, _ = table(400)
    model, y = BoostedTreesClassifier(random_state=0), targets["binary"]
    fitted = fit_on_threads(model, [X, y], [0, 90, 300, 400], [0, 1, 0])[0]
    assert_same_model(fitted, model.fit(X, y), X)
    assert fitted.derived_columns_ == model.derived_columns_ != []


def test_sparse_partitions():
    (X, y), model = (
        sparse_table(),
        BoostedTreesRegressor(n_estimators=3, early_stopping=True, random_state=0),
    )
    for fitted in fit_on_threads(model, [X, y], [0, 0, 1, 4000, N_ROWS], [0, 1, 2, 1]):
        assert_same_model(fitted, clone(model).fit(X, y), X)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.filterwarnings("ignore:The fit .* diverged")
def test_random_problems_cut_at_random(seed):
    drawn, random = problem(seed), np.random.default_rng(seed)
    arrays, n_rows = [drawn.X, drawn.y, drawn.arguments["sample_weight"]], len(drawn.y)
    cuts = [0, *np.sort(random.integers(n_rows + 1, size=4)), n_rows]
    holders = random.integers(3, size=5).tolist()
    try:
        expected = clone(drawn.model).fit(*arrays)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            fit_on_threads(drawn.model, arrays, cuts, holders)
    else:
        assert_same_model(fit_on_threads(drawn.model, arrays, cuts, holders)[0], expected, drawn.X)
