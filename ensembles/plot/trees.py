"""One tree as boxes and lines, from its root on the left to its leaves on the right.

Text runs along the depth, so that long names need width for each level and not for each leaf.
"""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles.inspection import wording
from ensembles.inspection.readable import Readable, check_count
from ensembles.model.nodes import Nodes
from ensembles.plot.canvas import GREY, PLAIN, axes, label

MAX_ENDS = 256  # more would need a figure several metres tall
_FONT_SIZE = 9
_LINE_LENGTH = 26
_CHARACTER, _LINE = 0.62 * _FONT_SIZE / 72, 1.3 * _FONT_SIZE / 72  # in inches
_GAP = 0.3


@dataclass(eq=False)
class Box:
    node: int
    depth: int
    rule: str  # on the line that leads here
    text: str
    parent: "Box | None"
    is_end: bool
    height: float = 0.0


def tree(model: Any, ax: Any = None, *, tree: int = 0, max_depth: int | None = 3) -> Any:
    """Draw the top of one tree, with the names of its columns and levels.

    Thresholds are rounded and long names shortened; `inspection.export_text` has them whole.

    Parameters
    ----------
    model : fitted estimator that is made of this package's trees
    ax : matplotlib axes or None, default=None
        The text shrinks to fit given axes. Otherwise the figure is as large as the text needs.
    tree : int, default=0
        The tree's position.
    max_depth : int or None, default=3
        The most splits that are shown on a path. Dashed boxes are split further.

    Returns
    -------
    matplotlib axes
    """
    readable = Readable.of(model, "plot.tree")
    check_count(max_depth, "max_depth", 0)
    number = readable.numbers(0 if tree is None else tree)[0]
    nodes = readable.nodes(number)
    boxes = _boxes(readable, nodes, max_depth)
    n_ends = _spread_out(boxes)

    levels = [[box for box in boxes if box.depth == depth] for depth in range(_deepest(boxes) + 1)]
    rule_widths = np.array([_width(box.rule for box in level) for level in levels])
    box_widths = np.array([_width(box.text for box in level) for level in levels])
    rule_widths[0] = 0.1
    lefts = np.cumsum(rule_widths + box_widths) - box_widths
    n_lines = max(max(box.text.count("\n") + 1, 2 * box.rule.count("\n") + 1) for box in boxes)
    width, height = lefts[-1] + box_widths[-1], n_ends * (n_lines * _LINE + 0.16)

    is_given, ax = ax is not None, axes(ax, width + 0.2, height + 0.5)
    room = ax.get_window_extent().size / ax.figure.dpi
    size = _FONT_SIZE * (min(1, room[0] / width, room[1] / height) if is_given else 1)
    ax.set(xlim=(0, width), ylim=(n_ends - 0.5, -0.5))
    ax.set_axis_off()
    if len(readable.model.trees) > 1:
        title = readable.title(number)
        ax.set_title(label(title[0].upper() + title[1:], 80), loc="left", size=size + 1, **PLAIN)
    fills = _fills(readable, nodes, boxes)
    for box, fill in zip(boxes, fills, strict=True):
        left, is_cut = lefts[box.depth], box.is_end and nodes.children_left[box.node] >= 0
        frame = {"boxstyle": "round,pad=0.3", "fc": fill, "ec": GREY, "ls": "--" if is_cut else "-"}
        ax.text(left, box.height, box.text, size=size, va="center", bbox=frame, **PLAIN)
        if box.parent is not None:
            fork, above = left - rule_widths[box.depth], box.parent.height
            path = [lefts[box.depth - 1], fork, fork, left], [above, above, box.height, box.height]
            ax.plot(*path, color=GREY, linewidth=0.9)
            is_upper = box.height < above
            place = {"xytext": (3, 2 if is_upper else -3), "textcoords": "offset points"}
            style = {"size": size, "va": "bottom" if is_upper else "top", **PLAIN}
            ax.annotate(box.rule, (fork, box.height), **place, **style)
    return ax


def _boxes(readable: Readable, nodes: Nodes, max_depth: int | None) -> list[Box]:
    """In preorder."""
    splits = dict(zip(nodes.split_nodes.tolist(), range(nodes.n_leaves), strict=False))
    boxes: list[Box] = []
    waiting: list[tuple[int, str, Box | None]] = [(0, "", None)]
    while waiting:
        node, rule, parent = waiting.pop()
        depth = 0 if parent is None else parent.depth + 1
        is_end = node not in splits or depth == max_depth
        if is_end:
            head = _answer(readable, nodes.value[node, 0])
        else:
            head = _wrapped(label(readable.features[nodes.feature[node]], 2 * _LINE_LENGTH))
        count = int(nodes.n_node_samples[node])
        boxes.append(
            Box(node, depth, rule, f"{head}\n{count:,} row{'s' * (count != 1)}", parent, is_end)
        )
        if len(boxes) >= 2 * MAX_ENDS:
            raise ValueError(
                f"At most {MAX_ENDS} leaves can be drawn. Lower max_depth={max_depth}."
            )
        if not is_end:
            left, right = map(_wrapped, readable.sides(nodes, splits[node], is_brief=True))
            waiting.append((int(nodes.children_right[node]), right, boxes[-1]))
            waiting.append((int(nodes.children_left[node]), left, boxes[-1]))
    return boxes


def _answer(readable: Readable, values: np.ndarray) -> str:
    if readable.has_shares:
        return f"class {label(readable.outputs[values.argmax()], _LINE_LENGTH)}: {values.max():.0%}"
    shown = [wording.number(value, 4) for value in values[:3]]
    return ", ".join(shown + ["…"] * (len(values) > 3))


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE_LENGTH + 4, break_on_hyphens=False)


def _spread_out(boxes: list[Box]) -> int:
    """Give each end a line of its own, and put each split midway between its children."""
    ends = [box for box in boxes if box.is_end]
    for line, box in enumerate(ends):
        box.height = line
    for box in reversed(boxes):
        if box.parent is not None:
            box.parent.height += box.height / 2
    return len(ends)


def _deepest(boxes: list[Box]) -> int:
    return max(box.depth for box in boxes)


def _width(texts: Any) -> float:
    return _GAP + _CHARACTER * max(len(line) for text in texts for line in text.split("\n"))


def _fills(readable: Readable, nodes: Nodes, boxes: list[Box]) -> list[Any]:
    """Ends are coloured by their likeliest class, or from blue for low values to red for high."""
    from matplotlib import colormaps

    values = nodes.value[[box.node for box in boxes], 0]
    if readable.has_shares:
        hues, strengths = (
            colormaps["tab10"](values.argmax(axis=1) % 10),
            0.5 * values.max(axis=1) ** 2,
        )
    else:
        away = values[:, 0] - values[0, 0]
        hues = colormaps["coolwarm"](0.5 + away / (2 * np.abs(away).max() or 1.0))
        strengths = np.full(len(boxes), 0.6 * (readable.n_values == 1))
    strengths = strengths * [box.is_end for box in boxes]
    return list(1 - (1 - hues[:, :3]) * strengths[:, np.newaxis])
