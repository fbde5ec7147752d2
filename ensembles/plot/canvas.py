"""What the pictures share."""

from collections.abc import Sequence
from typing import Any

from ensembles.inspection import wording

# With these, matplotlib draws a user's text as it is: `$` starts no formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#8a919c"
_NAME_LENGTH = 44


def axes(ax: Any, width: float, height: float) -> Any:
    """The given axes, or those of a new figure of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def label(text: str, length: int = _NAME_LENGTH) -> str:
    return wording.shortened(wording.printable(text), length)


def axes_with_rows(ax: Any, names: Sequence[str], n_features: int) -> Any:
    """Axes with a named row for each of the most important features, from the top down."""
    labels = [label(name) for name in names]
    if len(set(labels)) < len(set(names)):  # they differ only in the middle
        labels = [label(name, 4 * _NAME_LENGTH) for name in names]
    ax = axes(ax, 5.5 + 0.075 * max(map(len, labels)), 1.2 + 0.27 * len(labels))
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    if len(labels) < n_features:
        ax.set_title(f"The top {len(labels)} of {n_features:,} columns", loc="left", size="medium")
    return ax
