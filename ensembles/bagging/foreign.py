"""Members that are any scikit-learn estimator: copying, feeding and running them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from ensembles.bagging.bootstrap import Sampling
from ensembles.data import Column, Schema, take_rows
from ensembles.data.names import record_columns

MAX_SEED = 2**31 - 1


def seeded_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which every ``random_state``, however nested, follows from `seed`."""
    copy, random = clone(estimator), np.random.RandomState(seed)
    names = [name for name in sorted(copy.get_params()) if name.split("__")[-1] == "random_state"]
    if names:
        copy.set_params(**{name: random.randint(MAX_SEED) for name in names})
    return copy


def as_frame(X: Any) -> Any:
    """A narwhals frame, or None for any other input."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def library_to_keep(frame: Any) -> str | None:
    """The name of a frame's library, unless an array can hold the frame."""
    is_numeric = all(dtype.is_numeric() or dtype == nw.Boolean for dtype in frame.schema.dtypes())
    return None if is_numeric else frame.implementation.value


def from_records(records: Any, names: tuple[str, ...], library: Any) -> Any:
    """A list of dicts as a frame of the named library or, without one, as an array of numbers."""
    if library is None:
        table = Schema((Column(),) * len(names), names).encode(records, "the ensemble")
        return np.column_stack(list(table.columns))
    values = dict(zip(names, map(list, record_columns(records, names)), strict=True))
    return nw.from_dict(values, backend=library).to_native()


def take_columns(X: Any, features: np.ndarray | None) -> Any:
    if features is None or np.array_equal(features, np.arange(X.shape[1])):
        return X
    frame = as_frame(X)
    return X[:, features] if frame is None else frame[:, features.tolist()].to_native()


def run_tasks(
    function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Any]:
    """The results in order. `n_jobs` has scikit-learn's meaning."""
    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    parallel = Parallel(n_jobs, return_as=return_as)
    return iter(parallel(delayed(function)(*arguments) for arguments in tasks))


def call_member(
    member: Any, method: str, X: Any, features: np.ndarray | None, keywords: dict[str, Any]
) -> np.ndarray:
    return np.asarray(getattr(member, method)(take_columns(X, features), **keywords))


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to fit one bagged member. It gets its sample as weights if it takes them."""

    estimator: Any
    sampling: Sampling
    takes_weights: bool
    needs_all_rows: bool  # as one does whose columns stand for the rows

    def fit(
        self, X: Any, y: np.ndarray, keywords: dict[str, Any], seed: int, features: np.ndarray
    ) -> Any:
        member, n_rows = seeded_copy(self.estimator, seed), len(y)
        drawn = self.sampling.rows(seed)
        rows: np.ndarray | None = drawn
        if self.takes_weights:
            keywords = {**keywords, "sample_weight": np.bincount(drawn, minlength=n_rows)}
            rows = None if self.needs_all_rows else self.sampling.kept
        if rows is not None:
            X, y = take_rows(X, rows), y[rows]
            keywords = {
                name: take_rows(value, rows) if _has_rows(value, n_rows) else value
                for name, value in keywords.items()
            }
        member.fit(take_columns(X, features), y, **keywords)
        return member


def _has_rows(value: Any, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (n_rows,)
