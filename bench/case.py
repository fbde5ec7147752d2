"""One benchmark problem: its rows, its loss, and its form on disk."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse

Task = Literal["binary", "multiclass", "regression", "count", "quantile", "ranking"]

QUANTILE = 0.9
NDCG_AT = 10

LOSS_NAMES: dict[Task, str] = {
    "binary": "log loss",
    "multiclass": "log loss",
    "regression": "RMSE",
    "count": "Poisson deviance",
    "quantile": f"pinball loss at {QUANTILE}",
    "ranking": f"1 - NDCG@{NDCG_AT}",
}

# Some peers predict in float32, where a probability can round to 0 or 1. All get the same floor.
SMALLEST_PREDICTION = 1e-7


@dataclass(frozen=True)
class Rows:
    X: Any  # float32, row-major or CSR; categories as codes from 0; NaN where missing
    y: np.ndarray  # classes as integers from 0
    weight: np.ndarray | None = None
    query: np.ndarray | None = None  # ascending

    def __getitem__(self, rows: slice) -> Rows:
        return Rows(*(None if array is None else array[rows] for array in vars(self).values()))

    @property
    def query_sizes(self) -> np.ndarray | None:
        return None if self.query is None else np.unique(self.query, return_counts=True)[1]


@dataclass(frozen=True)
class Case:
    task: Task
    train: Rows
    test: Rows
    levels: list[int]  # for each feature, its number of categories, or 0 if it is numeric
    is_frame: bool = False  # whether libraries get a pandas frame, with category columns

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.train.X)

    @property
    def is_classification(self) -> bool:
        return self.task in ("binary", "multiclass")

    @property
    def n_classes(self) -> int:
        return int(self.train.y.max()) + 1

    @property
    def categorical(self) -> list[int]:
        return [feature for feature, count in enumerate(self.levels) if count]

    def filled(self, X: np.ndarray) -> np.ndarray:
        """For libraries that take no missing values: each becomes the lowest of its feature."""
        return np.where(np.isnan(X), np.nanmin(self.train.X, axis=0) - 1, X)

    def as_given(self, X: Any) -> Any:
        """Put features in the form that the case's user has them in."""
        if not self.is_frame:
            return X
        import pandas as pd

        columns = {f"x{feature}": column for feature, column in enumerate(X.T)}
        for feature in self.categorical:
            codes = np.nan_to_num(X[:, feature], nan=-1).astype(int)
            levels = [f"level {code}" for code in range(self.levels[feature])]
            columns[f"x{feature}"] = pd.Categorical.from_codes(codes, levels)
        return pd.DataFrame(columns)

    def describe(self) -> str:
        n_rows, n_features = self.train.X.shape
        kinds = f"{len(self.categorical)} categorical" + ", in a pandas frame" * self.is_frame
        if self.is_sparse:
            kinds = f"sparse, {self.train.X.nnz / n_rows:.0f} values a row"
        return (
            f"{n_rows:,} x {n_features:,} ({kinds}), {self.task}; "
            f"{LOSS_NAMES[self.task]} and batch prediction on {len(self.test.y):,} test rows"
        )

    def loss(self, prediction: np.ndarray) -> float:
        """Score test predictions: means, class probabilities, or P(class 1) for two classes."""
        y, prediction = self.test.y, np.asarray(prediction, dtype=np.float64)
        if self.task == "regression":
            return float(np.sqrt(np.average((y - prediction) ** 2, weights=self.test.weight)))
        if self.task == "ranking":
            cuts = np.cumsum(self.test.query_sizes)[:-1]
            return 1 - float(np.mean([*map(_ndcg, np.split(y, cuts), np.split(prediction, cuts))]))
        if self.task == "quantile":
            losses = (y - prediction) * (QUANTILE - (y < prediction))
        elif self.task == "count":
            mean = np.maximum(prediction, SMALLEST_PREDICTION)
            losses = 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
        else:
            if prediction.ndim == 1:
                prediction = np.column_stack([1 - prediction, prediction])
            losses = -np.log(np.maximum(prediction[np.arange(len(y)), y], SMALLEST_PREDICTION))
        return float(np.average(losses, weights=self.test.weight))

    def save(self, folder: Path) -> None:
        """Write plain arrays, which load without temporaries that a fit could then reuse."""
        header = {"task": self.task, "levels": self.levels, "is_frame": self.is_frame}
        (folder / "case.json").write_text(json.dumps(header))
        for part, rows in (("train", self.train), ("test", self.test)):
            for field, array in vars(rows).items():
                if sparse.issparse(array):
                    sparse.save_npz(folder / f"{part}.{field}.npz", array, compressed=False)
                elif array is not None:
                    np.save(folder / f"{part}.{field}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Case:
        def rows(part: str) -> Rows:
            readers, paths = {".npy": np.load, ".npz": sparse.load_npz}, folder.glob(f"{part}.*")
            return Rows(**{path.name.split(".")[1]: readers[path.suffix](path) for path in paths})

        header = json.loads((folder / "case.json").read_text())
        return cls(train=rows("train"), test=rows("test"), **header)


def _ndcg(relevance: np.ndarray, scores: np.ndarray) -> float:
    gains = 2.0**relevance - 1
    discounts = 1 / np.log2(2 + np.arange(min(len(gains), NDCG_AT)))
    found, ideal = (
        gains[np.argsort(-key, kind="stable")[:NDCG_AT]] @ discounts for key in (scores, gains)
    )
    return float(found / ideal) if ideal else 1.0
