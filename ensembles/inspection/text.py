"""Trees as indented rules."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ensembles.inspection import wording
from ensembles.inspection.readable import Readable, check_count
from ensembles.model.additive import AdditiveModel


def export_text(
    model: Any, tree: int | None = None, *, max_depth: int | None = None, digits: int | None = 6
) -> str:
    """Write a model's trees as rules, with the names of its columns and levels.

    Thresholds are exact, so following the rules leads to the leaf that `apply` finds. A level
    that the model has not seen counts as missing.

    Parameters
    ----------
    model : fitted estimator that is made of this package's trees
    tree : int or None, default=None
        The position of one tree; None is all.
    max_depth : int or None, default=None
        The most splits that are shown on a path.
    digits : int or None, default=6
        The significant digits of the leaves' values; None is all.

    Returns
    -------
    str
    """
    readable = Readable.of(model, "export_text")
    check_count(max_depth, "max_depth", 0)
    check_count(digits, "digits", 1)
    lines = []
    if readable.n_values > 1:
        lines.append("values are for " + wording.level_set(readable.outputs))
    if isinstance(readable.model, AdditiveModel) and tree is None:
        lines.append("baseline " + readable.answer(readable.model.baseline, digits))
    names = [wording.printable(name) for name in readable.features]
    for number in readable.numbers(tree):
        if len(readable.model.trees) > 1:
            lines.append(readable.title(number))
        lines.extend(_rules(readable, number, names, max_depth, digits))
    return "\n".join(lines) + "\n"


def _rules(
    readable: Readable, tree: int, names: list[str], max_depth: int | None, digits: int | None
) -> Iterator[str]:
    nodes = readable.nodes(tree)
    trees, values = nodes.trees, nodes.value[:, 0]
    split_nodes, leaf_nodes = nodes.split_nodes.tolist(), nodes.leaf_nodes.tolist()
    counts = nodes.n_node_samples.tolist()
    features, lefts, rights = (
        np.asarray(a).tolist() for a in (trees.feature, trees.left, trees.right)
    )
    waiting = [(0, "", 0 if features else -1)]  # a depth, the rule that leads there, and a child
    while waiting:
        depth, rule, child = waiting.pop()
        if rule:
            yield "|   " * (depth - 1) + "|--- " + rule
        if child >= 0 and depth != max_depth:
            name, (left, right) = names[features[child]], readable.sides(nodes, child)
            waiting.append((depth + 1, f"{name} {right}", rights[child]))
            waiting.append((depth + 1, f"{name} {left}", lefts[child]))
            continue
        node = leaf_nodes[~child] if child < 0 else split_nodes[child]
        answer, more = readable.answer(values[node], digits), ", split further" * (child >= 0)
        yield f"{'|   ' * depth}|--- {answer} (rows: {counts[node]}{more})"
