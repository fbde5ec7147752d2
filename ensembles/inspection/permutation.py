"""Breiman's permutation importance, on the rows that each member left out of its bag."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import Bunch, check_random_state

from ensembles._kernels.columns import Columns
from ensembles._kernels.routes import Routes
from ensembles.bagging.foreign import MAX_SEED, call_member, run_tasks
from ensembles.bagging.left_out import Bag, is_drawn, was_grown_on
from ensembles.data import Table, encode_outputs, numeric_target, take_rows
from ensembles.data.rows import shuffle_column
from ensembles.estimators.bagging_fit import Bagging
from ensembles.estimators.explained import UnsupportedError
from ensembles.estimators.forest import Forest
from ensembles.inspection.readable import check_own
from ensembles.threads import thread_team

N_GROUPS = 64  # of rows: the spread among them stands for that among data sets
_ROW_WORK = 1000  # rough CPU cycles for one row and one tree
_CELLS_AT_ONCE = 1 << 23


@dataclass(frozen=True, eq=False)
class Rises:
    """How much one member's loss rises, on average over its rows, by feature and group of rows."""

    features: np.ndarray
    shares: np.ndarray  # (features, N_GROUPS): each row adds up to the feature's rise


def oob_permutation_importance(model: Any, X: Any, y: Any, *, random_state: Any = 0) -> Bunch:
    """Measure how much the members' errors rise on rows they did not see, if a column is shuffled.

    Unlike `feature_importances_`, this does not favour columns with many values. The error is the
    squared error or, for classes, half the Brier score: the error rate, where leaves are pure.

    Parameters
    ----------
    model : fitted forest or bagging estimator
    X, y
        Those of `fit`, in the same order. Rows that had no weight are left out.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Bunch
        importances_mean, standard_error : ndarray of shape (n_features,)
            The standard error covers both the draw of the members and that of the rows.
        importances : ndarray of shape (n_features, n_members)
            For each member that left a row out. `importances_std` is their standard deviation.
        feature_names : ndarray of str
    """
    bags = _bags(model)
    is_foreign = model._model is None
    X = model._foreign_input(X) if is_foreign else model._encode(X)
    n_rows = X.shape[0] if is_foreign else X.n_rows
    if any(sampling.n_rows != n_rows for sampling, _ in bags):
        raise ValueError(
            f"X has {n_rows} rows, but the members drew from {bags[0][0].n_rows}. Out-of-bag "
            "importance needs the rows of fit."
        )
    seeds = check_random_state(random_state).randint(MAX_SEED, size=len(bags)).tolist()
    shuffles = Shuffles(bags, seeds, _truth(model, y, n_rows), is_classifier(model))
    rises = shuffles.of_members(model, X) if is_foreign else shuffles.of_trees(model, X)
    result = _summary(rises, model.n_features_in_)
    default_names = [f"x{column}" for column in range(model.n_features_in_)]
    result.feature_names = np.array(getattr(model, "feature_names_in_", default_names), object)
    return result


def _bags(model: Any) -> list[Bag]:
    check_own(model, "oob_permutation_importance")
    if not isinstance(model, Forest | Bagging):
        raise UnsupportedError(
            f"Out-of-bag importance needs a forest or bagging, but got a {type(model).__name__}. "
            "Use sklearn.inspection.permutation_importance on held-out rows."
        )
    model._fitted_model()
    return list(model._bags)


def _truth(model: Any, y: Any, n_rows: int) -> np.ndarray:
    """Shaped (n_rows, n_outputs): the numbers, or the position of each class among the values."""
    widths = model._widths if model._model is None else model._model.widths
    if is_classifier(model):
        known = model.classes_ if len(widths) > 1 else [model.classes_]
        truth = encode_outputs(y, n_rows, known)[1]
    else:
        truth = numeric_target(y, n_rows, multi_output=True).reshape(n_rows, -1)
    if truth.shape[1] != len(widths):
        raise ValueError(f"y has {truth.shape[1]} outputs, but the model has {len(widths)}.")
    return truth + np.cumsum((0, *widths[:-1])) if is_classifier(model) else truth


@dataclass(frozen=True, eq=False)
class Shuffles:
    bags: list[Bag]
    seeds: list[int]
    truth: np.ndarray
    has_classes: bool

    def rows(self, member: int) -> tuple[np.ndarray, np.ndarray]:
        """Its out-of-bag rows, and for each the place among them that lends it a value."""
        sampling, seed = self.bags[member]
        is_out = ~is_drawn(sampling, seed)
        rows = (
            np.flatnonzero(is_out)
            if sampling.kept is None
            else sampling.kept[is_out[sampling.kept]]
        )
        return rows, np.random.RandomState(self.seeds[member]).permutation(len(rows))

    def losses(self, values: np.ndarray, at: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of answering ``values[at]`` for `rows`; for classes, less a constant."""
        truth = self.truth[rows]
        if not self.has_classes:
            return np.square(values[at] - truth).mean(axis=1)
        halves = np.square(values).sum(axis=1) / (2 * truth.shape[1])
        return halves[at] - values[at[:, np.newaxis], truth].mean(axis=1)

    def of_trees(self, estimator: Any, table: Table) -> Iterator[Rises | None]:
        model, columns = estimator._model, Columns(table.columns)
        trees, is_categorical = model.trees, model.schema.is_categorical
        if not all(was_grown_on(model, n, self.bags[n], table) for n in {0, len(trees) - 1}):
            raise ValueError(
                "X does not fill the trees' leaves as the rows of fit did. Out-of-bag importance "
                "needs those rows, in the same order."
            )

        def measure(number: int) -> Rises | None:
            rows, donors = self.rows(number)
            if not len(rows):
                return None
            tree = trees.select(number, number + 1, is_categorical)
            routes = Routes(tree, 0, 1, is_categorical, columns)
            value_row = np.arange(len(tree.count)) if tree.value_row is None else tree.value_row
            places, features, leaves = routes.detours(0, rows, rows[donors]).T
            before = self.losses(tree.value, value_row[routes.leaves(0, rows)], rows)
            rises = self.losses(tree.value, value_row[leaves], rows[places]) - before[places]
            used = np.flatnonzero(np.bincount(tree.feature, minlength=len(is_categorical)))
            place_of = np.zeros(len(is_categorical), np.intp)
            place_of[used] = np.arange(len(used))
            cells = place_of[features] * N_GROUPS + (rows % N_GROUPS)[places]
            sums = np.bincount(cells, rises, len(used) * N_GROUPS)
            return Rises(used, sums.reshape(-1, N_GROUPS) / len(rows))

        with thread_team(estimator.n_jobs, len(trees) * table.n_rows * _ROW_WORK) as team:
            step = max(team.size, _CELLS_AT_ONCE // (N_GROUPS * len(is_categorical)))
            for start in range(0, len(trees), step):
                yield from team.map(measure, range(start, min(start + step, len(trees))))

    def of_members(self, bagging: Any, X: Any) -> Iterator[Rises | None]:
        X = X.tocsr() if issparse(X) else X
        tasks = ((self, bagging, X, number) for number in range(len(self.bags)))
        return run_tasks(Shuffles._of_member, tasks, bagging.n_jobs)

    def _of_member(self, bagging: Any, X: Any, number: int) -> Rises | None:
        rows, donors = self.rows(number)
        if not len(rows):
            return None
        member, features = bagging._foreign[number], bagging.estimators_features_[number]
        X, places, method = take_rows(X, rows), np.arange(len(rows)), bagging._member_method()

        def losses(table: Any) -> np.ndarray:
            output = call_member(member, method, table, features, {})
            return self.losses(bagging._as_values(member, output, method), places, rows)

        before, used = losses(X), np.unique(features)
        rises = (losses(shuffle_column(X, feature, donors)) - before for feature in used.tolist())
        sums = [np.bincount(rows % N_GROUPS, rise, N_GROUPS) for rise in rises]
        return Rises(used, np.array(sums) / len(rows))


def _summary(members: Iterator[Rises | None], n_features: int) -> Bunch:
    """Rises form a table of members by groups, whose mean varies with both: an ANOVA's variance."""
    by_member, by_group = [], np.zeros((n_features, N_GROUPS))
    squares, unit = np.zeros(n_features), 0.0
    for rises in filter(None, members):
        by_member.append(np.bincount(rises.features, rises.shares.sum(axis=1), n_features))
        by_group[rises.features] += rises.shares
        unit = unit or float(np.abs(rises.shares).max(initial=0))  # squares of squares may overflow
        squares[rises.features] += np.square(rises.shares * (N_GROUPS / (unit or 1))).sum(axis=1)
    if (n_members := len(by_member)) < 2:
        raise UnsupportedError(
            "Out-of-bag importance needs two or more members that left rows out. Fit with "
            "bootstrap=True."
        )
    unit = unit or 1.0
    importances = np.column_stack(by_member)
    relative, groups = importances / unit, by_group * (N_GROUPS / n_members / unit)
    mean = relative.mean(axis=1)
    among_members, among_groups = relative.var(axis=1), groups.var(axis=1)
    residual = squares / (n_members * N_GROUPS) - np.square(mean) - among_members - among_groups
    of_rows = (among_groups - residual / (n_members - 1)) / (N_GROUPS - 1)
    return Bunch(
        importances_mean=importances.mean(axis=1),
        importances_std=unit * np.sqrt(among_members),
        standard_error=unit * np.sqrt(among_members / (n_members - 1) + np.maximum(of_rows, 0)),
        importances=importances,
    )
