"""One benchmark problem: its rows, its loss, and its form on disk."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

Task = Literal["binary", "multiclass", "regression", "count"]

LOSS_NAMES: dict[Task, str] = {
    "binary": "log loss",
    "multiclass": "log loss",
    "regression": "RMSE",
    "count": "Poisson deviance",
}

# Some peers predict in float32, where a probability can round to 0 or 1. All get the same floor.
SMALLEST_PREDICTION = 1e-7


@dataclass(frozen=True)
class Rows:
    X: np.ndarray  # float32, row-major; categories as codes from 0; NaN where missing
    y: np.ndarray  # classes as integers from 0
    weight: np.ndarray | None = None

    def __getitem__(self, rows: slice) -> Rows:
        return Rows(self.X[rows], self.y[rows], None if self.weight is None else self.weight[rows])


@dataclass(frozen=True)
class Case:
    task: Task
    train: Rows
    test: Rows
    levels: list[int]  # for each feature, its number of categories, or 0 if it is numeric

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

    def describe(self) -> str:
        n_rows, n_features = self.train.X.shape
        return (
            f"{n_rows:,} x {n_features} ({len(self.categorical)} categorical), {self.task}; "
            f"{LOSS_NAMES[self.task]} and batch prediction on {len(self.test.y):,} test rows"
        )

    def loss(self, prediction: np.ndarray) -> float:
        """Score test predictions: means, class probabilities, or P(class 1) for two classes."""
        y, prediction = self.test.y, np.asarray(prediction, dtype=np.float64)
        if self.task == "regression":
            return float(np.sqrt(np.average((y - prediction) ** 2, weights=self.test.weight)))
        if self.task == "count":
            mean = np.maximum(prediction, SMALLEST_PREDICTION)
            losses = 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
        else:
            if prediction.ndim == 1:
                prediction = np.column_stack([1 - prediction, prediction])
            losses = -np.log(np.maximum(prediction[np.arange(len(y)), y], SMALLEST_PREDICTION))
        return float(np.average(losses, weights=self.test.weight))

    def save(self, folder: Path) -> None:
        """Write plain arrays, which load without temporaries that a fit could then reuse."""
        (folder / "case.json").write_text(json.dumps({"task": self.task, "levels": self.levels}))
        for part, rows in (("train", self.train), ("test", self.test)):
            for field, array in vars(rows).items():
                if array is not None:
                    np.save(folder / f"{part}.{field}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Case:
        def rows(part: str) -> Rows:
            paths = folder.glob(f"{part}.*.npy")
            return Rows(**{path.name.split(".")[1]: np.load(path) for path in paths})

        header = json.loads((folder / "case.json").read_text())
        return cls(train=rows("train"), test=rows("test"), **header)
