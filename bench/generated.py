"""Generated cases: noisy non-linear targets that keep every tree growing to its full size."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench.case import Case, Rows, Task

TEST_ROWS = 100_000
CLASSES = 4


def _signal(effects: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sum a curve of each column and its product with the next, with fading importance."""
    signal = np.zeros(len(effects))
    for position, column in enumerate(effects.T):
        curve = np.sin(random.uniform(0.5, 2) * column + random.uniform(0, 2 * np.pi))
        signal += (curve + 0.3 * column * effects[:, position - 1]) / np.sqrt(1 + position)
    return (signal - signal.mean()) / signal.std()


def _make_realistic(X: np.ndarray, effects: np.ndarray, random: np.random.Generator) -> list[int]:
    """Turn normal columns into the kinds found in real tables, in place; return their levels."""
    n_rows, n_features = X.shape
    levels = [0] * n_features
    for feature in range(n_features):
        column = X[:, feature]
        group, kind = divmod(feature, 5)
        if kind == 0:  # skewed, like an amount of money
            column[:] = np.exp(1.5 * column)
        elif kind == 1:  # few-valued and mostly zero, like a count
            column[:] = np.floor(np.maximum(column, 0) * (1 + group))
        elif kind == 2:  # partly missing, more often where it is large
            column[random.random(n_rows) < np.where(column > 0, 0.3, 0.1)] = np.nan
        elif kind == 3:  # categorical, with a long tail of rare levels
            count = levels[feature] = (4, 12, 50, 200)[group % 4]
            frequency = random.permutation(1 / np.arange(1, count + 1))
            codes = random.choice(count, n_rows, p=frequency / frequency.sum())
            column[:] = codes
            effects[:, feature] = random.standard_normal(count)[codes]
    return levels


def generate(
    task: Task,
    n_rows: int,
    n_features: int,
    *,
    mixed: bool = False,
    n_classes: int = CLASSES,
    n_test_rows: int = TEST_ROWS,
) -> Case:
    """Make a case with `n_rows` training rows, the same on every call."""
    random = np.random.default_rng(0)
    effects = random.standard_normal((n_features, n_rows + n_test_rows), dtype=np.float32).T
    X = effects.copy(order="C")
    levels = _make_realistic(X, effects, random) if mixed else [0] * n_features
    signal = _signal(effects, random)
    if task == "binary":
        y = (1.5 * signal + random.logistic(size=len(X)) > 0).astype(np.int64)
    elif task == "multiclass":
        others = [_signal(effects, random) for _ in range(n_classes - 1)]
        utilities = 1.5 * np.column_stack([signal, *others])
        y = (utilities + random.gumbel(size=utilities.shape)).argmax(axis=1)
    else:
        y = signal + random.standard_normal(len(X))
    rows = Rows(X, y)
    return Case(task, rows[:n_rows], rows[n_rows:], levels)


def binary_part(seed: int, n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Column-major rows of a table that is too large to make at once."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_features, n_rows), dtype=np.float32).T
    signal = _signal(X, np.random.default_rng(0))
    return X, (1.5 * signal + random.logistic(size=n_rows) > 0).astype(np.int8)


CASES: dict[str, Callable[[], Case]] = {
    "binary_250k_10": partial(generate, "binary", 250_000, 10),
    "regression_250k_50": partial(generate, "regression", 250_000, 50),
    "multiclass_250k_15": partial(generate, "multiclass", 250_000, 15, mixed=True),
    "mixed_500k_20": partial(generate, "binary", 500_000, 20, mixed=True),
    "binary_1m_28": partial(generate, "binary", 1_000_000, 28),
}
