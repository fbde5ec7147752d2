"""AdaBoost's ways to combine members: a weighted vote, and a weighted median."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ensembles._kernels.quantiles import weighted_medians
from ensembles.data import Table
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.threads import thread_team

MEDIAN_WORK = 30  # rough CPU cycles for one member's prediction
MEDIAN_BLOCK = 1 << 18  # predictions in a task: a few milliseconds


def ballots(n_classes: int) -> np.ndarray:
    """Row ``k`` is what a vote for class ``k`` adds to the scores; two classes have one score."""
    if n_classes <= 2:
        return np.array([[-2.0], [2.0]])
    return np.where(np.eye(n_classes, dtype=bool), 1, -1 / (n_classes - 1))


def median_of(predictions: np.ndarray, weights: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Of each row of (n_rows, n_members) predictions."""
    n_blocks = -(-predictions.size // MEDIAN_BLOCK)
    with thread_team(n_jobs, predictions.size * MEDIAN_WORK) as team:
        blocks = np.array_split(predictions, min(n_blocks, len(predictions)))
        return np.concatenate(team.map(lambda rows: weighted_medians(rows.copy(), weights), blocks))


@dataclass(frozen=True, eq=False)
class WeightedTrees:
    """Trees whose leaves hold class shares or numbers. The packed forms are built on first use."""

    members: AveragedModel
    weights: np.ndarray  # (n_trees,)
    has_classes: bool

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.members, self.weights, self.has_classes)

    @cached_property
    def _answers(self) -> np.ndarray:
        """Each leaf's number, or the position of its likeliest class."""
        values = self.members.trees.leaf_values
        return values.argmax(axis=1) if self.has_classes else values[:, 0]

    @cached_property
    def _summed(self) -> AdditiveModel | AveragedModel:
        """A model whose output is the vote."""
        schema, trees = self.members.schema, self.members.trees
        shares = np.repeat(self.weights / self.weights.sum(), np.diff(trees.split_start) + 1)
        votes = ballots(self.members.widths[0])[self._answers] * shares[:, np.newaxis]
        trees = replace(trees, value=votes, value_row=None, split_value=None)
        if votes.shape[1] == 1:
            return AdditiveModel(schema, trees, np.zeros(1))
        return AveragedModel(schema, replace(trees, value=votes * len(trees)), self.members.widths)

    @cached_property
    def _node_answers(self) -> tuple[np.ndarray, np.ndarray]:
        """`_answers` by node, and where each tree's nodes start."""
        views = self.members.nodes
        first_nodes = np.cumsum([0, *(view.node_count for view in views)])
        answers = np.zeros(first_nodes[-1])
        places = [first + view.leaf_nodes for first, view in zip(first_nodes, views, strict=False)]
        answers[np.concatenate(places)] = self._answers
        return answers, first_nodes[:-1]

    def votes(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """Shaped (n_rows, n_scores)."""
        model = self._summed
        if isinstance(model, AdditiveModel):
            return model.scores(table, n_jobs)
        return model.predict(table, n_jobs)

    def answers(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """What each tree predicts, shaped (n_rows, n_trees)."""
        answers, first_nodes = self._node_answers
        return answers.take(self.members.apply(table, n_jobs) + first_nodes)
