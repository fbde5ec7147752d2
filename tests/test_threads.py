"""How many threads a call gets, and that they end with it: also on Ctrl-C and around a fork."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier

import ensembles.threads
from ensembles import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from ensembles.threads import resolve_n_jobs, thread_team
from estimators.catalog import (
    ESTIMATORS,
    TREES,
    booster,
    each,
    each_estimator,
    mixed_table,
    numbers,
    output,
)

pytestmark = pytest.mark.usefixtures("eight_cores", "no_thread_left")
X, y = numbers(6_000)


@contextmanager
def ctrl_c():
    """Expect the body, which would take minutes, to be interrupted."""
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()


@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(None, 8), (1, 1), (3, 3), (16, 8), (-1, 8), (-3, 6), (-99, 1)]
)
def test_n_jobs(n_jobs, expected):
    assert resolve_n_jobs(n_jobs) == expected


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"n_jobs": 3}, 3),
        ({"n_jobs": -2}, 7),
        ({"n_jobs": 3, "prefer": "threads"}, 3),
        ({"require": "sharedmem"}, 8),
        ({"backend": "threading"}, 8),
    ],
)
def test_none_follows_parallel_config(config, expected):
    with joblib.parallel_config(**config):
        assert resolve_n_jobs(None) == expected
        assert resolve_n_jobs(2) == 2


@pytest.mark.parametrize(("share", "expected"), [("3", 3), ("99", 8), ("0", 8), ("", 8)])
def test_none_is_a_worker_process_s_share(monkeypatch, share, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    assert resolve_n_jobs(None) == expected


def test_none_is_one_in_a_joblib_thread():
    calls = [joblib.delayed(resolve_n_jobs)(n_jobs) for n_jobs in (None, 3)]
    assert joblib.Parallel(2, backend="threading")(calls) == [1, 3]


def test_none_is_one_on_a_dask_worker(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", SimpleNamespace(get_worker=object))
    assert resolve_n_jobs(None) == 1


@pytest.mark.parametrize(("work", "size"), [(0, 1), (199, 1), (300, 3), (10**30, 8)])
def test_small_jobs_get_few_threads(monkeypatch, work, size):
    monkeypatch.setattr(ensembles.threads, "MIN_WORK_PER_THREAD", 100)
    with thread_team(None, work) as team:
        assert team.size == size


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize("backend", ["loky", "sequential"])
def test_every_thread_of_a_team_works_under_any_backend(size, backend):
    barrier = threading.Barrier(size, timeout=30)
    with joblib.parallel_config(backend), thread_team(size, 100) as team:
        assert sorted(team.map(lambda _: barrier.wait(), range(size))) == list(range(size))


@each_estimator
def test_one_model_serves_many_threads(model):
    frame, signal = mixed_table(600)
    expected = output(model.set_params(n_jobs=2).fit(frame, signal > 0), frame)
    leaves, unused = model.apply(frame), pickle.loads(pickle.dumps(model))
    together = threading.Barrier(8, timeout=30)

    def serve(size):
        rows = slice(size, 2 * size)
        together.wait()  # so that all find the predictors unbuilt
        assert_array_equal(output(unused, frame[rows]), expected[rows])
        assert_array_equal(output(unused, frame[rows].to_dict("records")), expected[rows])
        assert_array_equal(unused.apply(frame[rows]), leaves[rows])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(serve, [1, 2, 3, 20, 24, 25, 200, 300]))
    finally:
        sys.setswitchinterval(interval)


@each_estimator
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # Polars and Arrow keep threads
def test_fit_and_predict_after_a_fork(model):
    expected = output(model.set_params(n_jobs=2).fit(X, y), X)

    def child():
        assert_array_equal(output(model, X), expected)
        assert_array_equal(output(model.fit(X, y), X), expected)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


@each([model for model in ESTIMATORS if model not in TREES and is_classifier(model)])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_in_fit(model, n_jobs):
    expected = output(model.set_params(n_jobs=n_jobs).fit(X, y), X)
    settings = model.get_params()
    size = "max_iter" if "max_iter" in settings else "n_estimators"
    with ctrl_c():
        model.set_params(**{size: 30_000}).fit(X, 1 - y)
    assert_array_equal(output(model, X), expected)
    assert_array_equal(output(model.set_params(**settings).fit(X, y), X), expected)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_in_predict(n_jobs):
    model = booster("squared_error", max_iter=2_000, n_jobs=1).fit(X[:600], y[:600])
    expected = model.set_params(n_jobs=n_jobs).predict(X)
    with ctrl_c():
        model.predict(np.broadcast_to(X[0], (10**8, 4)))
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(random_state=0),
        DecisionTreeRegressor(criterion="absolute_error", max_depth=99, random_state=0),
        RandomForestClassifier(100, bootstrap=False, random_state=0, n_jobs=1),
        RandomForestClassifier(100, bootstrap=False, random_state=0, n_jobs=3),
    ],
    indirect=True,
)
def test_ctrl_c_within_one_deep_tree(model):
    expected = output(model.fit(X, y), X)
    rows = np.arange(400_000)
    with ctrl_c():
        model.fit(rows[:, None], rows % 2)  # each split peels off only a few rows
    assert_array_equal(output(model, X), expected)
    assert_array_equal(output(model.fit(X, y), X), expected)
