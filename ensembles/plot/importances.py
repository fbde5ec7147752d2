"""Which columns matter: as bars, and as a swarm of each row's SHAP values."""

from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import is_classifier

from ensembles.inspection.explanations import ExplainedRows
from ensembles.inspection.readable import check_count, check_own
from ensembles.plot.canvas import BLUE, GREY, PLAIN, axes_with_rows, label

_MAX_DOTS = 2000  # for each column
_MAX_STACKED = 10  # outputs: the colours that matplotlib tells apart
_SWARM_BINS = 100


def importance(
    model: Any, ax: Any = None, *, permutation: Any = None, max_features: int | None = 20
) -> Any:
    """Draw a bar for each of the most important columns.

    Parameters
    ----------
    model : fitted estimator
    ax : matplotlib axes or None, default=None
    permutation : Bunch or None, default=None
        The result of `inspection.oob_permutation_importance`, which is drawn with two standard
        errors to each side. None draws `feature_importances_`.
    max_features : int or None, default=20

    Returns
    -------
    matplotlib axes
    """
    check_own(model, "plot.importance")
    if permutation is None:
        names, amounts = model._origins().columns, model.feature_importances_
    elif hasattr(permutation, "standard_error"):
        names, amounts = permutation.feature_names, permutation.importances_mean
    else:
        raise TypeError("permutation must be the result of oob_permutation_importance, or None.")
    top = _top(amounts, max_features)
    ax = axes_with_rows(ax, [names[place] for place in top], len(amounts))
    errors = None if permutation is None else 2 * permutation.standard_error[top]
    ax.barh(range(len(top)), amounts[top], xerr=errors, color=BLUE, error_kw={"linewidth": 1})
    rise = "Rise in out-of-bag error when shuffled, ± 2 standard errors"
    ax.set_xlabel("Share of the total gain" if permutation is None else rise)
    return ax


def shap_summary(
    model: Any, X: Any, ax: Any = None, *, output: int | None = None, max_features: int | None = 20
) -> Any:
    """Draw a dot for each row's SHAP value in each of the most important columns.

    A dot's colour is the rank of the row's value in that column; levels and missing values are
    grey. At most 2,000 rows are drawn, though all count for the order.

    Parameters
    ----------
    model : fitted estimator that has `shap_values`
    X : table or sparse matrix of shape (n_samples, n_features)
    ax : matplotlib axes or None, default=None
    output : int or None, default=None
        The position of a class or an output. None is the second of two classes; for more, it
        draws each one's mean absolute value as a bar.
    max_features : int or None, default=20

    Returns
    -------
    matplotlib axes
    """
    check_count(max_features, "max_features", 1)
    check_count(output, "output", 0)
    explained = ExplainedRows.of(model, X, "plot.shap_summary")
    values = np.atleast_3d(explained.values)
    n_outputs, outputs = values.shape[2], explained.outputs
    if output is not None and output >= n_outputs:
        raise ValueError(f"output must be below {n_outputs}. Got {output}.")
    has_two_shares = (
        n_outputs == 2 and getattr(model, "n_outputs_", 1) == 1 and hasattr(model, "n_classes_")
    )
    if output is None and (n_outputs == 1 or has_two_shares):
        output = n_outputs - 1
    sizes = np.abs(values if output is None else values[:, :, [output]]).mean(axis=0)
    top = _top(sizes.sum(axis=1), max_features)
    ax = axes_with_rows(ax, [explained.names[place] for place in top], len(sizes))
    if output is None:
        _stack(ax, sizes[top], outputs or [])
    else:
        _swarm(ax, values[:, top, output], explained, top)
        whose = f" for {'class ' * is_classifier(model)}{label(outputs[output])}" if outputs else ""
        ax.set_xlabel("SHAP value" + whose, **PLAIN)
    return ax


def _top(amounts: np.ndarray, max_features: int | None) -> list[int]:
    check_count(max_features, "max_features", 1)
    return np.argsort(-amounts, kind="stable")[:max_features].tolist()


def _stack(ax: Any, sizes: np.ndarray, outputs: list[str]) -> None:
    names = [label(name, 24) for name in outputs]
    if len(names) > _MAX_STACKED:
        order, n_named = np.argsort(-sizes.sum(axis=0), kind="stable"), _MAX_STACKED - 1
        names = [*(names[place] for place in order[:n_named]), f"{len(names) - n_named} others"]
        sizes = np.column_stack([sizes[:, order[:n_named]], sizes[:, order[n_named:]].sum(axis=1)])
    lefts = np.cumsum(sizes, axis=1) - sizes
    bars = [ax.barh(range(len(sizes)), sizes[:, n], left=lefts[:, n]) for n in range(len(names))]
    # The labels are set afterwards, since a legend leaves out those that start with "_".
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    legend = ax.legend(bars, ["label"] * len(bars), **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)
    ax.set_xlabel("Mean absolute SHAP value")


def _swarm(ax: Any, values: np.ndarray, explained: ExplainedRows, top: list[int]) -> None:
    from matplotlib import cm, colormaps

    rows = np.random.RandomState(0).permutation(len(values))[:_MAX_DOTS]
    values, numbers = values[rows], explained.numbers(top)[rows]
    numbers[:, [explained.columns[place].levels is not None for place in top]] = np.nan
    bins = ((values - values.min()) / (np.ptp(values) or 1.0) * _SWARM_BINS).astype(int)
    colours = colormaps["coolwarm"].with_extremes(bad=GREY)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    for place in range(len(top)):
        ranks = rankdata(numbers[:, place], nan_policy="omit") - 0.5
        shades = colours(ranks / max(np.isfinite(ranks).sum(), 1))
        heights = place + _piled(bins[:, place])
        ax.scatter(values[:, place], heights, s=9, c=shades, linewidths=0, rasterized=True)
    shape = {"aspect": 12 + 2 * len(top), "pad": 0.02}
    bar = ax.figure.colorbar(cm.ScalarMappable(cmap=colours), ax=ax, **shape)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label("Column's value", labelpad=-14)
    bar.outline.set_visible(False)


def _piled(bins: np.ndarray) -> np.ndarray:
    """Dots in one bin pile up to both sides of their line in turn."""
    order = np.argsort(bins, kind="stable")
    layers = np.empty(len(bins), int)
    layers[order] = np.arange(len(bins)) - np.searchsorted(bins[order], bins[order])
    heights = (layers + 1) // 2 * np.where(layers % 2, 1, -1)
    return 0.4 * heights / max(np.abs(heights).max(), 5)
