"""A fitted model whose output is the mean of its trees' values: a tree, a forest, bagged trees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_matrix

from ensembles._kernels.average import WALK_WORK, Averager, find_labels
from ensembles._kernels.columns import Columns
from ensembles._kernels.packed import PackedTrees
from ensembles._kernels.team import Team
from ensembles.data import Schema, Table
from ensembles.model.nodes import Nodes
from ensembles.model.trees import Trees, starts
from ensembles.threads import thread_team

Result = TypeVar("Result")

_BLOCK_WORK = 1 << 20  # a tree is fetched once for many rows, and Ctrl-C stays prompt


@dataclass(frozen=True, eq=False)
class AveragedModel:
    """The packed forms are built on first use."""

    schema: Schema
    trees: Trees
    widths: tuple[int, ...]  # how many of a leaf's values each output has: its classes, or one

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.schema, self.trees, self.widths)

    @cached_property
    def averager(self) -> Averager:
        return Averager(self._by_value, self.trees.value, self.schema.plain)

    @cached_property
    def _by_value(self) -> PackedTrees:
        rows, n_values = self.trees.value_row, len(self.trees.value)
        return self._pack(np.arange(n_values, dtype=np.uint32) if rows is None else rows)

    @cached_property
    def nodes(self) -> "list[TreeView]":
        """A view of each tree."""
        is_categorical = self.schema.is_categorical
        return [
            TreeView(self.trees.select(tree, tree + 1, is_categorical), self.schema, self.widths)
            for tree in range(len(self.trees))
        ]

    @cached_property
    def _numbered(self) -> PackedTrees:
        return self._pack(np.concatenate([tree.leaf_nodes for tree in self.nodes]))

    def _pack(self, labels: np.ndarray) -> PackedTrees:
        if len(labels) >= 2**31:
            raise ValueError("A model may have at most 2**31 - 1 leaves.")
        return PackedTrees(self.trees, labels, self.schema.is_categorical, self.schema.n_levels)

    def members(self) -> "list[AveragedModel]":
        """Each tree as a model of its own, which like scikit-learn's has no feature names."""
        return [tree.model for tree in self.nodes]

    def predict(
        self, table: Table, n_jobs: int | None, in_bag: np.ndarray | None = None
    ) -> np.ndarray:
        """The means, shaped (n_rows, n_values).

        `in_bag` has a row of packed bits for each tree, set for the rows that the tree must skip.
        A row that every tree skips gets NaN.
        """
        if in_bag is not None and in_bag.shape != (len(self.trees), -(-table.n_rows // 8)):
            raise ValueError("in_bag needs a bit for each tree and row")
        averager = self.averager
        with thread_team(n_jobs, table.n_rows * len(self.trees) * WALK_WORK) as team:
            return averager.predict(team, Columns(table.columns), in_bag)

    def apply(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """The node number of each row's leaf in each tree, shaped (n_rows, n_trees)."""
        packed = self._numbered
        with thread_team(n_jobs, table.n_rows * len(self.trees) * WALK_WORK) as team:
            return find_labels(team, packed, Columns(table.columns))

    def map_leaves(
        self, table: Table, n_jobs: int | None, use: Callable[[np.ndarray], Result], work: int = 0
    ) -> list[Result]:
        """Call `use` on threads with one block of rows after another: their rows of `trees.value`,
        shaped (n_rows, n_trees). `work` is how many numbers it goes through for each row."""
        packed, work = self._by_value, max(work, len(self.trees))
        with thread_team(n_jobs, table.n_rows * work * WALK_WORK) as team:
            size = min(max(_BLOCK_WORK // work, 16), -(-table.n_rows // team.size))
            return team.map(
                lambda block: use(find_labels(Team(), packed, Columns(block.columns))),
                table.blocks(size),
            )

    def decision_path(self, table: Table, n_jobs: int | None) -> tuple[csr_matrix, np.ndarray]:
        """Which nodes of all trees each row passes, and where each tree's nodes start."""
        node_start = starts(np.array([tree.node_count for tree in self.nodes]))
        leaves = (self.apply(table, n_jobs) + node_start[:-1]).ravel()
        depths = np.concatenate([tree.compute_node_depths() for tree in self.nodes])
        parents = np.concatenate([tree.parents for tree in self.nodes])
        parents += np.repeat(node_start[:-1], np.diff(node_start))

        path_start = starts(depths[leaves])
        passed = np.empty(path_start[-1], np.intp)
        nodes, places = leaves, path_start[1:] - 1
        while len(nodes):
            passed[places] = nodes
            has_parent = depths[nodes] > 1
            nodes, places = parents[nodes[has_parent]], places[has_parent] - 1
        indicator = np.ones(len(passed), np.intp), passed, path_start[:: len(self.trees)]
        return csr_matrix(indicator, shape=(table.n_rows, node_start[-1])), node_start


class TreeView(Nodes):
    """The nodes of one tree, with the methods that scikit-learn's ``tree_`` has for rows."""

    @cached_property
    def model(self) -> AveragedModel:
        return AveragedModel(replace(self._schema, names=None), self.trees, self._widths)

    def apply(self, X: Any) -> np.ndarray:
        """The node that is each row's leaf."""
        return self.model.apply(self._encode(X), 1).ravel()

    def decision_path(self, X: Any) -> csr_matrix:
        """Ones at the nodes that each row passes."""
        return self.model.decision_path(self._encode(X), 1)[0]

    def predict(self, X: Any) -> np.ndarray:
        """The `value` of each row's leaf, without the axis of outputs if there is one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def _encode(self, X: Any) -> Table:
        return self.model.schema.encode(X, "tree_")
