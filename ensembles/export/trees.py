"""Trees as one TreeEnsemble node.

The operator's leaf adds to one target. A tree whose leaves add to several is therefore written in
layers: layer n holds each leaf's n-th value that is not zero, and only the branches that lead to
one. A fully grown classifier, whose leaves nearly all hold one class, so stays near its own size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ensembles.data import Schema
from ensembles.export.graph import ML
from ensembles.export.inputs import FIRST_CODE, Inputs
from ensembles.model.trees import Trees, starts

_AT_MOST, _MEMBER = 0, 6  # the operator's modes
_BYTES_PER_NODE = 39  # with its leaf, in a model of many millions


def one_target_each(values: np.ndarray, targets: np.ndarray, n_targets: int) -> csr_array:
    """Leaves that each add one value to one target."""
    return csr_array((values, targets, np.arange(len(values) + 1)), (len(values), n_targets))


def vector_leaves(trees: Trees) -> csr_array:
    values = csr_array(trees.value)
    return values if trees.value_row is None else values[trees.value_row]


def tree_of_leaf(trees: Trees) -> np.ndarray:
    return np.repeat(np.arange(len(trees)), np.diff(trees.split_start) + 1)


def sum_of_trees(
    inputs: Inputs, schema: Schema, places: np.ndarray, trees: Trees, leaves: csr_array
) -> str:
    """Add the node. `leaves` is shaped (n_leaves, n_targets), and so is a row of the result."""
    splits = _Splits.of(trees, schema)
    counts = np.diff(leaves.indptr)
    n_layers = splits.most_below(counts)
    set_sizes = np.diff(trees.set_start) + 1
    n_members = n_layers[np.flatnonzero(splits.has_set)] @ set_sizes
    inputs.graph.reserve(_BYTES_PER_NODE * int(n_layers.sum()) + 8 * int(n_members))

    # A node is a split in a layer. They go in the order of a walk through each layer of each tree,
    # since the standard's reference evaluator hands out the sets in that order.
    first_node, (owner, turn) = starts(n_layers), splits.preorder()
    split = np.repeat(np.arange(len(n_layers)), n_layers)
    layer = np.arange(len(split)) - first_node[split]
    order = np.lexsort((turn[split], layer, owner[split]))
    split, layer, number = split[order], layer[order], np.empty_like(order)
    number[order] = np.arange(len(order))

    children, roots = splits.children[:, split], np.flatnonzero(turn[split] == 0)
    below = np.maximum(children, 0)
    is_leaf = (children < 0) | (n_layers[below] <= layer)
    ids = number.take(first_node[below] + layer, mode="clip")
    sides, parents = _number_leaves(is_leaf, roots)
    ids[sides, parents] = np.arange(len(parents))

    leaf, layers = ~children[sides, parents], layer[parents]  # negative where a branch was cut off
    has_value = (leaf >= 0) & (counts[np.maximum(leaf, 0)] > layers)
    entries = leaves.indptr[leaf[has_value]] + layers[has_value]
    weights, targets = np.zeros(len(leaf)), np.zeros(len(leaf), np.int64)
    weights[has_value], targets[has_value] = leaves.data[entries], leaves.indices[entries]

    matrix, features = splits.features(inputs, schema, places)
    has_set, thresholds = splits.has_set[split], splits.threshold[split]
    members = _members(trees, thresholds[has_set].astype(np.int64))
    return inputs.graph(
        "TreeEnsemble",
        matrix,
        domain=ML,
        n_targets=leaves.shape[1],
        tree_roots=roots.tolist(),
        nodes_featureids=features[split].tolist(),
        nodes_modes=np.where(has_set, _MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=thresholds,
        nodes_missing_value_tracks_true=splits.missing_is_true[split].view(np.uint8).tolist(),
        nodes_truenodeids=ids[0].tolist(),
        nodes_falsenodeids=ids[1].tolist(),
        nodes_trueleafs=is_leaf[0].view(np.uint8).tolist(),
        nodes_falseleafs=is_leaf[1].view(np.uint8).tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=weights,
        **({"membership_values": members} if len(members) else {}),
    )


@dataclass(frozen=True, eq=False)
class _Splits:
    """The splits of all trees in one numbering, and then one for each tree that is only a leaf."""

    roots: np.ndarray
    feature: np.ndarray  # of the real splits
    threshold: np.ndarray
    has_set: np.ndarray
    missing_is_true: np.ndarray
    children: np.ndarray  # (2, n_splits), for true and for false: a split, or ~leaf

    @classmethod
    def of(cls, trees: Trees, schema: Schema) -> "_Splits":
        n_splits, firsts = np.diff(trees.split_start), trees.split_start[:-1]
        first_leaves, has_set = firsts + np.arange(len(trees)), schema.is_categorical[trees.feature]
        sides = np.array([trees.left, trees.right], np.int64)
        sides = np.where(has_set & trees.missing_left, sides[::-1], sides)  # the set's side is true
        sides += np.where(sides < 0, -first_leaves.repeat(n_splits), firsts.repeat(n_splits))
        bare = np.flatnonzero(n_splits == 0)
        roots, padding = firsts.copy(), (0, len(bare))
        roots[bare] = len(has_set) + np.arange(len(bare))
        return cls(
            roots,
            trees.feature,
            np.pad(trees.threshold, padding),
            np.pad(has_set, padding),
            np.pad(trees.missing_left & ~has_set, padding),
            np.hstack([sides, np.tile(~first_leaves[bare], (2, 1))]),
        )

    def features(
        self, inputs: Inputs, schema: Schema, places: np.ndarray
    ) -> tuple[str, np.ndarray]:
        """The operator's input, and the column of it that each split reads."""
        wanted = np.flatnonzero(np.bincount(self.feature))
        matrix, positions = inputs.features(schema, places, wanted)
        return matrix, np.pad(positions[self.feature], (0, len(self.has_set) - len(self.feature)))

    def most_below(self, counts: np.ndarray) -> np.ndarray:
        """For each split, the highest count among its leaves; at least one."""
        most = np.concatenate([np.ones(len(self.has_set), np.int64), np.maximum(counts[::-1], 1)])
        for splits in reversed(self._by_depth):  # a child ~n finds leaf n from the end
            most[splits] = most[self.children[:, splits]].max(axis=0)
        return most[: len(self.has_set)]

    def preorder(self) -> tuple[np.ndarray, np.ndarray]:
        """Each split's tree, and its turn in a walk of that tree which takes true sides first."""
        children = np.maximum(self.children, -1)  # all leaves share one spare place, the last
        size, owner, turn = np.zeros((3, len(self.has_set) + 1), np.int64)
        for splits in reversed(self._by_depth):
            size[splits] = 1 + size[children[:, splits]].sum(axis=0)
        owner[self.roots] = np.arange(len(self.roots))
        for splits in self._by_depth:
            true, false = children[:, splits]
            owner[true] = owner[false] = owner[splits]
            turn[true], turn[false] = turn[splits] + 1, turn[splits] + 1 + size[true]
        return owner, turn

    @cached_property
    def _by_depth(self) -> list[np.ndarray]:
        depths = [self.roots]
        while len(depths[-1]):
            children = self.children[:, depths[-1]]
            depths.append(children[children >= 0])
        return depths


def _number_leaves(is_leaf: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """The side and the parent of each leaf, in the order of their numbers.

    Some runtimes take a root whose children have equal numbers for a leaf, even if one is a branch.
    So a root's only leaf comes late, where the numbers are beyond those of all branches.
    """
    is_late = np.zeros(is_leaf.shape[1], bool)
    is_late[roots] = is_leaf[0, roots] != is_leaf[1, roots]
    return np.hstack([np.nonzero(is_leaf & ~is_late), np.nonzero(is_leaf & is_late)])


def _members(trees: Trees, sets: np.ndarray) -> np.ndarray:
    """The codes in each of `sets`, with a NaN after each. An empty set gets a code of no level."""
    sizes = np.diff(trees.set_start)
    codes = np.insert(
        trees.set_levels + FIRST_CODE, trees.set_start[1:][sizes == 0], FIRST_CODE - 2
    )
    sizes = np.maximum(sizes, 1)
    codes = np.insert(codes, starts(sizes)[1:], np.nan)
    return codes[_runs(starts(sizes + 1)[sets], sizes[sets] + 1)]


def _runs(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges of these starts and lengths, one after another."""
    places = starts(lengths).astype(np.int64)
    return np.repeat(firsts - places[:-1], lengths) + np.arange(places[-1])
