"""One tree as the parallel arrays of scikit-learn's ``tree_``."""

from functools import cached_property
from typing import Any

import numpy as np

from ensembles._kernels.nodes import add_upwards, preorder
from ensembles.data import Schema
from ensembles.model.trees import Trees

LEAF = -1  # a leaf's children
UNDEFINED = -2  # a leaf's feature and threshold


class Nodes:
    """A read-only view of a tree, with its nodes numbered in preorder. Arrays are made on demand.

    Attributes
    ----------
    node_count, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
    n_classes : ndarray of shape (n_outputs,)
    children_left, children_right : ndarray of shape (node_count,)
        -1 at a leaf.
    feature, threshold : ndarray of shape (node_count,)
        -2 at a leaf. A row goes left if its value is at most the threshold. A categorical split
        has a threshold of NaN; see `left_levels`.
    split_kind : ndarray of shape (node_count,)
        -1 at a leaf, 0 at a numeric split and 1 at a categorical one.
    missing_go_to_left, impurity, n_node_samples, weighted_n_node_samples : ndarray
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The share of each class, or the predicted number.
    """

    def __init__(self, trees: Trees, schema: Schema, widths: tuple[int, ...]) -> None:
        self.trees, self._schema, self._widths = trees, schema, widths
        self.n_leaves = len(trees.count)
        self.node_count = self.capacity = 2 * self.n_leaves - 1
        self.n_features, self.n_outputs = schema.n_features, len(widths)
        self.n_classes, self.max_n_classes = np.array(widths, np.intp), max(widths)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.trees, self._schema, self._widths)

    @cached_property
    def _preorder(self) -> tuple[np.ndarray, np.ndarray]:
        return preorder(self.trees.left.astype(np.int32), self.trees.right.astype(np.int32))

    @property
    def split_nodes(self) -> np.ndarray:
        """The node of each of the splits in `trees`."""
        return self._preorder[0][: self.n_leaves - 1]

    @property
    def leaf_nodes(self) -> np.ndarray:
        """The node of each of the leaves in `trees`."""
        return self._preorder[0][self.n_leaves - 1 :]

    @cached_property
    def max_depth(self) -> int:
        return int(self._preorder[1].max())

    @cached_property
    def children_left(self) -> np.ndarray:
        return self._children(self.trees.left)

    @cached_property
    def children_right(self) -> np.ndarray:
        return self._children(self.trees.right)

    @property
    def parents(self) -> np.ndarray:
        """The root's is 0."""
        parents, splits = np.zeros(self.node_count, np.intp), self.split_nodes
        parents[self.children_left[splits]] = parents[self.children_right[splits]] = splits
        return parents

    @cached_property
    def feature(self) -> np.ndarray:
        return self._by_node(self.trees.feature, UNDEFINED, np.intp)

    @cached_property
    def threshold(self) -> np.ndarray:
        has_set = self._schema.is_categorical[self.trees.feature]
        return self._by_node(np.where(has_set, np.nan, self.trees.threshold), UNDEFINED)

    @cached_property
    def split_kind(self) -> np.ndarray:
        return self._by_node(self._schema.is_categorical[self.trees.feature], LEAF, np.int8)

    @cached_property
    def missing_go_to_left(self) -> np.ndarray:
        return self._by_node(self.trees.missing_left, 0, np.uint8)

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        return _frozen(self._totals(0, self.trees.count).astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> np.ndarray:
        return _frozen(self._totals(0, self.trees.weight))

    @cached_property
    def impurity(self) -> np.ndarray:
        trees = self.trees
        totals = self._totals(trees.gain, trees.leaf_errors)
        splits = self.split_nodes
        return self._by_node(totals[splits] / self.weighted_n_node_samples[splits], trees.impurity)

    @cached_property
    def value(self) -> np.ndarray:
        trees, splits = self.trees, self.split_nodes
        split_value = trees.split_value
        if split_value is None:
            totals = self._totals(0, trees.leaf_values * trees.weight[:, np.newaxis])
            split_value = totals[splits] / self.weighted_n_node_samples[splits, np.newaxis]
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        is_class = np.arange(self.max_n_classes) < self.n_classes[:, np.newaxis]
        value[:, is_class] = self._by_node(split_value, trees.leaf_values)
        return _frozen(value)

    def left_levels(self, node: int) -> list[Any]:
        """The levels that go left at a categorical split."""
        levels = self._schema.levels[self.feature[node]] if self.feature[node] >= 0 else None
        if levels is None:
            raise ValueError(f"Node {node} is not a categorical split.")
        listed = set(self.trees.levels_of(self.split_nodes.tolist().index(node)).tolist())
        lists_left = not self.missing_go_to_left[node]
        return [level for code, level in enumerate(levels) if (code in listed) == lists_left]

    def compute_node_depths(self) -> np.ndarray:
        """The root's is 1."""
        depths = np.empty(self.node_count, np.int64)
        depths[self._preorder[0]] = self._preorder[1] + 1
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Each feature's fall in impurity, or its share of the whole fall."""
        if normalize:
            return self.trees.importances(self.n_features)
        gains = np.bincount(self.trees.feature, self.trees.gain, minlength=self.n_features)
        return gains / self.weighted_n_node_samples[0]

    def _by_node(self, of_splits: Any, of_leaves: Any, dtype: Any = np.float64) -> np.ndarray:
        array = np.empty((self.node_count, *np.shape(of_leaves)[1:]), dtype)
        array[self.split_nodes], array[self.leaf_nodes] = of_splits, of_leaves
        return _frozen(array)

    def _children(self, children: np.ndarray) -> np.ndarray:
        children = children.astype(np.intp)
        places = np.where(children < 0, self.n_leaves - 1 + ~children, children)
        return self._by_node(self._preorder[0][places], LEAF, np.intp)

    def _totals(self, of_splits: Any, of_leaves: np.ndarray) -> np.ndarray:
        """For each node, the sum over itself and all below it."""
        totals = self._by_node(of_splits, of_leaves).copy()
        add_upwards(self.children_left, self.children_right, totals.reshape(self.node_count, -1))
        return totals


def _frozen(array: np.ndarray) -> np.ndarray:
    """Writing to a view would not change what the model predicts, so it is an error."""
    array.flags.writeable = False
    return array
