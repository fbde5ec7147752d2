"""How a model got better as it grew, from what its fit recorded."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ensembles.estimators.adaboost import AdaBoost
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.boosted_ranker import BoostedTreesRanker
from ensembles.estimators.classic_fit import ClassicBooster
from ensembles.estimators.explained import UnsupportedError
from ensembles.inspection.readable import check_own
from ensembles.plot.canvas import BLUE, ORANGE, PLAIN, axes

Curves = dict[str, tuple[np.ndarray, np.ndarray]]


def learning_curve(model: Any, ax: Any = None) -> Any:
    """Draw the scores that `fit` recorded, against the number of rounds or trees.

    A booster shows its training and its validation or out-of-bag scores or, if it watched none,
    each round's gain. A forest or bagged trees need ``oob_score=True``. AdaBoost shows each
    member's weighted error.

    Parameters
    ----------
    model : fitted ensemble
    ax : matplotlib axes or None, default=None

    Returns
    -------
    matplotlib axes
    """
    check_own(model, "plot.learning_curve")
    model._fitted_model()
    measure, curves = _recorded(model)
    ax = axes(ax, 6.4, 4)
    for name, (steps, scores) in curves.items():
        colour, marker = BLUE if name == "training" else ORANGE, "." if len(steps) < 40 else None
        ax.plot(steps, scores, label=name, color=colour, marker=marker)
    ax.set_xlabel("Rounds" if isinstance(model, Boosted | AdaBoost) else "Trees")
    ax.set_ylabel(measure, **PLAIN)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax


def _recorded(model: Any) -> tuple[str, Curves]:
    if isinstance(model, AdaBoost):
        errors = model.estimator_errors_[: len(model._seeds)]
        return "Weighted error of the round's member", {"training": _numbered(errors, 1)}
    if isinstance(model, ClassicBooster):
        found = {"training": model.train_score_, "out of bag": getattr(model, "oob_scores_", None)}
        return "Loss", {name: _numbered(c, 1) for name, c in found.items() if c is not None}
    if isinstance(model, Boosted):
        return _of_histogram_booster(model)
    if not hasattr(model, "oob_curve_"):
        raise UnsupportedError(
            f"This {type(model).__name__} recorded no curve. A forest or bagged decision trees do "
            "when they are fitted with oob_score=True."
        )
    steps, scores = model.oob_curve_.T
    return "Accuracy" if is_classifier(model) else "R²", {"out of bag": (steps, scores)}


def _of_histogram_booster(model: Any) -> tuple[str, Curves]:
    found = {"training": model.train_score_, "validation": model.validation_score_}
    if not any(map(len, found.values())):
        return "Gain of the round's splits", {"training": _numbered(_gains(model), 1)}
    scoring, loss, _ = model._watched
    sign, measure = 1, "Score" if scoring in (None, "a callable") else scoring
    if scoring == "loss" and isinstance(model, BoostedTreesRanker):
        measure = f"NDCG at {loss.ndcg_at}"
    elif scoring == "loss":
        sign, measure = -1, f"Loss ({loss.name})"
    return measure, {name: _numbered(sign * c, 0) for name, c in found.items() if len(c)}


def _gains(model: Any) -> np.ndarray:
    """Of each round, over all members."""
    trees, per_round = model._model.trees, model._model.trees_per_round
    lengths = getattr(model, "member_rounds_", [model.n_iter_])
    rounds = np.concatenate([np.arange(length) for length in lengths])
    of_splits = np.repeat(rounds, np.diff(trees.split_start[::per_round]))
    return np.bincount(of_splits, trees.gain, max(lengths))


def _numbered(scores: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(first, first + len(scores)), scores
