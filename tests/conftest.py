import signal
import threading

import joblib
import pytest
from sklearn.base import clone

import ensembles.threads


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_raises():
    """A shell starts its background jobs with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def eight_cores(monkeypatch):
    """Let any job, however small, have up to eight threads on any machine."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(ensembles.threads, "MIN_WORK_PER_THREAD", 1)


@pytest.fixture
def no_thread_left():
    before = set(threading.enumerate())
    yield
    # joblib tells its idle threads to end, but does not wait for them.
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
        assert not thread.is_alive()


@pytest.fixture
def model(request):
    """A fresh copy of the estimator that a test is indirectly parametrized with."""
    return clone(request.param)
