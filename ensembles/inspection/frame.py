"""Trees as a data frame with a row for each node."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ensembles.inspection.readable import Readable


def trees_to_frame(model: Any, tree: int | None = None, *, backend: str = "pandas") -> Any:
    """List the nodes of a model's trees, each tree in preorder.

    Parameters
    ----------
    model : fitted estimator that is made of this package's trees
    tree : int or None, default=None
        The position of one tree; None is all.
    backend : "pandas", "polars" or "pyarrow", default="pandas"

    Returns
    -------
    A data frame with these columns:

    tree, node, depth
    left, right
        The children's `node`; -1 at a leaf.
    leaf
        What `apply` gives for rows that end here; -1 at a split.
    feature, threshold
        A row goes left if its value is at most the threshold. Times are in microseconds.
    levels
        At a categorical split, the levels that do *not* go the way of missing values, as text.
    missing_left
    gain, count, weight
        The split's gain, and the node's training rows and their weight.
    value
        Or a column ``value: NAME`` for each class or output. At a split, that of its leaves.
    output, tree_weight
        Only where each tree adds to one of several scores, and for AdaBoost.
    """
    readable = Readable.of(model, "trees_to_frame")
    if backend not in ("pandas", "polars", "pyarrow"):
        raise ValueError(f"backend must be 'pandas', 'polars' or 'pyarrow'. Got {backend!r}.")
    parts = [_columns(readable, number) for number in readable.numbers(tree)]
    columns: dict[str, Any] = {
        name: np.concatenate([part[name] for part in parts]) for name in parts[0]
    }
    columns |= {name: each.tolist() for name, each in columns.items() if each.dtype == object}
    return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]


def _columns(readable: Readable, tree: int) -> dict[str, np.ndarray]:
    nodes = readable.nodes(tree)
    n_nodes, splits, leaves = nodes.node_count, nodes.split_nodes, nodes.leaf_nodes
    leaf, gain = np.full(n_nodes, -1), np.full(n_nodes, np.nan)
    leaf[leaves] = leaves if readable.applies_nodes else np.arange(len(leaves))
    gain[splits] = nodes.trees.gain
    feature, levels = np.full(n_nodes, None), np.full(n_nodes, None)
    feature[splits] = np.array(readable.features, object)[nodes.trees.feature]
    for split in np.flatnonzero(nodes.split_kind[splits] == 1).tolist():
        levels[splits[split]] = readable.levels(nodes, split)
    columns = {
        "tree": np.full(n_nodes, tree),
        "node": np.arange(n_nodes),
        "depth": nodes.compute_node_depths() - 1,
        "left": nodes.children_left,
        "right": nodes.children_right,
        "leaf": leaf,
        "feature": feature,
        "threshold": np.where(leaf < 0, nodes.threshold, np.nan),
        "levels": levels,
        "missing_left": nodes.missing_go_to_left.astype(bool),
        "gain": gain,
        "count": nodes.n_node_samples,
        "weight": nodes.weighted_n_node_samples,
    }
    names = ["value"] if readable.n_values == 1 else [f"value: {n}" for n in readable.outputs]
    columns |= dict(zip(names, nodes.value[:, 0].T, strict=True))
    if (output := readable.output_of(tree)) is not None:
        columns["output"] = np.full(n_nodes, output, object)
    if readable.tree_weights is not None:
        columns["tree_weight"] = np.full(n_nodes, readable.tree_weights[tree])
    return columns
