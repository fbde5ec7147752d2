"""One cluster of three worker processes serves all tests. The last one ends a worker."""

import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal
from scale.cases import CUTS, N_ROWS, assert_same_model, cut, table
from sklearn.base import clone

import ensembles.dask
from ensembles import (
    BoostedTreesClassifier,
    BoostedTreesRanker,
    BoostedTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from ensembles.dask.worker import RoundCounter

X, TARGETS, WEIGHTS = table()
y, MATRIX = TARGETS["number"], X[["x", "z", "count"]].to_numpy()
HOLDERS = [2, 0, 0, 1, 1, 2, 1, 2]  # of the pieces; worker 0 has only rows of no weight


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # With no dashboard the scheduler still serves HTTP, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),  # pieces stay as placed
        LocalCluster(n_workers=3, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame(client):
    return placed(client, cut(X), HOLDERS)


def placed(client, pieces, holders):
    workers = sorted(client.nthreads())
    futures = [
        client.submit(pickle.loads, pickle.dumps(piece), workers=[workers[holder]], pure=False)
        for piece, holder in zip(pieces, holders, strict=True)
    ]
    wait(futures)
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(futures, meta=pieces[0][:0], verify_meta=False)


def quick(**parameters):
    return HistGradientBoostingRegressor(**{"max_iter": 3, "random_state": 0} | parameters)


def count_fits(dask_worker):
    threads = [each for each in threading.enumerate() if each.name == "ensembles fit"]
    return len(threads), len(dask_worker.state.actors)


def wait_for_fits(client, n_fits):
    deadline = time.monotonic() + 30
    while set(client.run(count_fits).values()) != {(n_fits, n_fits)}:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (quick(), "number"),
        (quick(loss="absolute_error", max_leaf_nodes=5, n_jobs=2), "count"),
        (BoostedTreesClassifier(n_estimators=2, early_stopping=True, random_state=0), "class"),
    ],
    indirect=["model"],
)
def test_a_cluster_gives_the_model_of_the_whole_table(frame, model, target):
    fitted = ensembles.dask.fit(clone(model), frame, TARGETS[target], sample_weight=WEIGHTS)
    assert_same_model(fitted, model.fit(X, TARGETS[target], WEIGHTS), X)


def test_arrays_cut_up_in_different_ways(client):
    labels, model = TARGETS["class"], HistGradientBoostingClassifier(max_iter=2)
    arrays = da.from_array(MATRIX, (tuple(np.diff(CUTS)), 2)), da.from_array(labels, 2500)
    assert ensembles.dask.fit(model, *arrays, client) is model
    assert_same_model(pickle.loads(pickle.dumps(model)), clone(model).fit(MATRIX, labels), MATRIX)
    assert_array_equal(model.classes_, ["high", "low", "middle"], strict=True)


def test_a_filtered_frame_with_its_own_target_and_weights(client):
    whole = X.assign(y=TARGETS["class"], w=WEIGHTS)
    lazy, model = dd.from_pandas(whole, 4), HistGradientBoostingClassifier(max_iter=2)
    lazy, whole = lazy[lazy["x"] > -0.5], whole[whole["x"] > -0.5]
    fitted = ensembles.dask.fit(
        clone(model),
        lazy[list(X)],
        lazy["y"].repartition(npartitions=3),
        sample_weight=lazy["w"].to_dask_array(),
    )
    assert_same_model(fitted, model.fit(whole[list(X)], whole["y"], whole["w"]), X)


def test_validation_rows_on_a_worker_with_no_others(client):
    X_val, targets, weights = table(500, seed=1)
    held = {"y_val": targets["number"], "sample_weight_val": weights + 1}
    train, lazy = placed(client, cut(X, [0, 999, N_ROWS]), [0, 1]), placed(client, [X_val], [2])
    fitted, expected = (quick(warm_start=True, scoring="r2", max_leaf_nodes=4) for _ in range(2))
    for max_iter in (2, 4):
        ensembles.dask.fit(fitted.set_params(max_iter=max_iter), train, y, X_val=lazy, **held)
        expected.set_params(max_iter=max_iter).fit(X, y, X_val=X_val, **held)
        assert_same_model(fitted, expected, X)


def test_workers_share_a_seed_and_a_time_limit(frame, capsys):
    model = BoostedTreesRegressor(n_estimators=10**6, subsample=0.5, time_limit=0.3, verbose=1)
    assert 1 <= ensembles.dask.fit(model, frame, y).n_iter_ < 10**6
    assert "BoostedTreesRegressor" in capsys.readouterr().err


def test_two_fits_at_once(frame):
    models = [quick(), quick(loss="absolute_error", max_leaf_nodes=9)]
    with ThreadPoolExecutor() as pool:
        fitted = list(pool.map(lambda model: ensembles.dask.fit(clone(model), frame, y), models))
    for each, model in zip(fitted, models, strict=True):
        assert_same_model(each, model.fit(X, y), X)


def test_prediction_is_lazy_and_keeps_the_index(client):
    indexed = X.set_axis(np.arange(N_ROWS) * 2)
    model = BoostedTreesClassifier(n_estimators=3).fit(indexed, TARGETS["class"])
    lazy = placed(client, cut(indexed), HOLDERS)
    labels = ensembles.dask.predict(model, lazy)
    shares = ensembles.dask.predict(model, lazy, "predict_proba")
    expected = pd.DataFrame(model.predict_proba(X), indexed.index, model.classes_)
    pd.testing.assert_frame_equal(shares.compute(), expected, check_exact=True)
    assert labels.compute().tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="feature names"):
        ensembles.dask.predict(model, lazy[["x"]])

    forest = RandomForestRegressor(3).fit(MATRIX, TARGETS["numbers"])
    result = ensembles.dask.predict(forest, da.from_array(MATRIX, (tuple(np.diff(CUTS)), 2)))
    assert result.shape == (N_ROWS, 2)
    assert_array_equal(result.compute(), forest.predict(MATRIX), strict=True)


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (RandomForestRegressor(), TypeError, "not RandomForestRegressor"),
        (BoostedTreesRanker(), TypeError, "not BoostedTreesRanker"),
        (BoostedTreesRegressor(cv=3), ValueError, "cv is not supported"),
        (quick().set_callbacks(RoundCounter()), ValueError, "Callbacks are not supported"),
        (quick(learning_rate=-1), ValueError, "learning_rate"),
        (quick(early_stopping=False), ValueError, "y_val was not provided"),
    ],
)
def test_refusals_come_before_any_work(client, estimator, error, message):
    broken = da.from_delayed(dask.delayed(divmod)(1, 0), (4, 2), float)
    with pytest.raises(error, match=message):
        ensembles.dask.fit(estimator, broken, np.arange(4), X_val=broken)


def test_bad_rows_on_one_worker_stop_all(client, frame):
    model = quick().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=r"partition 7.*y contains NaN"):
        ensembles.dask.fit(model, frame, np.append(y[1:], np.nan))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        ensembles.dask.fit(model, frame, y[1:])
    with pytest.raises(ValueError, match=r"partition 1.*'z' is missing"):
        ensembles.dask.fit(model, placed(client, [X, X.drop(columns="z")], [0, 1]), np.tile(y, 2))
    with pytest.raises(ValueError, match="another order"):
        ensembles.dask.fit(model, placed(client, [X], [0]), placed(client, [X["x"][::-1]], [0]))
    assert_array_equal(model.predict(X), before)
    wait_for_fits(client, 0)


def test_ctrl_c_stops_the_workers(client, frame):
    def interrupt():
        wait_for_fits(client, 1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor() as pool:
        pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            ensembles.dask.fit(quick(max_iter=10**6), frame, y)
    wait_for_fits(client, 0)


def test_a_dead_worker_fails_the_fit(client, frame):
    model, process = quick(max_iter=10**6), max(client.run(os.getpid).values())
    with ThreadPoolExecutor() as pool:
        fit = pool.submit(ensembles.dask.fit, model, frame, y, client)
        wait_for_fits(client, 1)
        os.kill(process, signal.SIGKILL)
        with pytest.raises(RuntimeError, match="was lost during the fit"):
            fit.result(timeout=30)
    assert not hasattr(model, "n_iter_")
    wait_for_fits(client, 0)
    with pytest.raises(RuntimeError, match="the only one that may compute some of the data"):
        ensembles.dask.fit(quick(), frame, y)
    fitted = ensembles.dask.fit(quick(), da.from_array(MATRIX, 1000), y)
    assert_same_model(fitted, quick().fit(MATRIX, y), MATRIX)
