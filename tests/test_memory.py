"""A failed allocation is a MemoryError, and fits leave nothing behind."""

import gc
import itertools
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import ensembles._kernels.arena
from estimators.catalog import each_estimator, mixed_table, output

pytestmark = pytest.mark.usefixtures("eight_cores", "no_thread_left")
X, signal = mixed_table(120)
y = np.digitize(signal, [0, 1])


class Scarce:
    """NumPy as the kernels' allocator sees it, where one allocation fails."""

    def __init__(self, n_granted):
        self.n_granted, self.asked = n_granted, itertools.count()

    def zeros(self, *arguments):
        if next(self.asked) == self.n_granted:
            raise MemoryError
        return np.zeros(*arguments)

    def __getattr__(self, name):
        return getattr(np, name)


def use(model):
    model.fit(X, y).apply(X)
    return output(model, X[:1]), output(model, X)


def small(model):
    sizes = {"n_estimators", "max_iter"} & set(model.get_params())
    return model.set_params(**dict.fromkeys(sizes, 2), n_jobs=2)


@each_estimator
def test_any_allocation_may_fail(model, monkeypatch):
    _, expected = use(small(model))
    monkeypatch.setattr(ensembles._kernels.arena, "np", counter := Scarce(-1))
    use(model.set_params(n_jobs=1))
    n_allocations = next(counter.asked)
    assert n_allocations > 10
    rng = np.random.default_rng(0)
    for number, n_granted in enumerate(rng.permutation(n_allocations)[:12]):
        monkeypatch.setattr(ensembles._kernels.arena, "np", Scarce(n_granted))
        with pytest.raises(MemoryError):
            use(model.set_params(n_jobs=1 + number % 2))
        assert_array_equal(output(model, X), expected)


@each_estimator
def test_a_result_that_cannot_fit_in_memory(model):
    model = small(model).fit(X[["smooth"]].to_numpy(), y)
    with pytest.raises(MemoryError):
        model.predict(np.broadcast_to(0.0, (2**55, 1)))


@each_estimator
def test_repeated_use_leaks_nothing(model):
    def held_after(n_uses):
        for _ in range(n_uses):
            use(clone(model))
        for thread in set(threading.enumerate()) - threads:
            thread.join(5)
        gc.collect(1)
        domain = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        return len(tracemalloc.take_snapshot().filter_traces([domain]).traces)

    threads = set(threading.enumerate())
    use(small(model))
    gc.disable()
    tracemalloc.start()
    try:
        assert held_after(1) == held_after(2)
    finally:
        tracemalloc.stop()
        gc.enable()


@each_estimator
def test_a_model_does_not_keep_the_table(model):
    table = X.drop(columns="shop").to_numpy(float).copy()
    output(small(model).set_params(n_jobs=1).fit(table, y), table)
    reference = weakref.ref(table)
    del table
    assert reference() is None
