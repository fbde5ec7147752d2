"""What "auto" means for each parameter of the BoostedTrees estimators, and why.

A user who fixes the number of rounds, or turns early stopping off, is tuning by hand and gets a
plain booster with the settings that LightGBM and scikit-learn start from. Otherwise the rounds are
found by early stopping, which leaves room for a lower rate and for sampling.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ensembles.boosting.losses import Loss
from ensembles.boosting.rows import Rows
from ensembles.data import Schema

MIN_STOPPING_ROWS = 200  # with fewer, a held-out share is too small to judge by
MAX_ROUNDS = 5_000  # only a safety net: early stopping ends nearly every fit long before
MAX_CLASS_STEP = 2.0  # a rare class's first Newton steps would be hundreds, and never be undone
_ASK_FOR_STOPPING = {"validation_fraction", "n_iter_no_change", "cv", "scoring"}

_PLAIN = {
    "learning_rate": 0.1,
    "max_leaf_nodes": 31,
    "max_depth": None,
    "min_samples_leaf": 20,
    "min_child_weight": None,
    "min_split_gain": 0.0,
    "max_bins": 255,
    "l1_regularization": 0.0,
    "l2_regularization": 0.0,
    "max_delta_step": None,
    "subsample": 1.0,
    "sampling": "uniform",
    "max_features": 1.0,
    "max_features_per_tree": 1.0,
    "grow_policy": "leafwise",
    "multi_strategy": "one_output_per_tree",
    # These two are no parameters; only the policy sets them.
    "n_random_cuts": 0,
    "path_smoothing": 0.0,
}


@dataclass(frozen=True, eq=False)
class Facts:
    """What the policy may go by."""

    schema: Schema
    rows: Rows
    loss: Loss
    has_validation: bool  # whether X_val was given
    split_sizes: list[int]  # the training rows in each split of `cv`


def resolve(
    explicit: Mapping[str, Any], facts: Facts
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The settings of the whole fit and those of each member, by the parameters' names.

    `explicit` holds the parameters that are not at their defaults. They always win.
    """
    stops_early = explicit.get("early_stopping", _stops_early(explicit, facts))
    is_plain = "n_estimators" in explicit or not stops_early
    whole = {
        "early_stopping": stops_early,
        "n_estimators": MAX_ROUNDS if stops_early else 100,
        "validation_fraction": 0.1,
        "n_iter_no_change": 30,
        "n_members": 1 if is_plain else _count_members(facts),
    }
    whole = _overridden(whole, explicit)
    members = [
        _overridden(_plain(explicit, facts) | ({} if is_plain else _tuned(number, facts)), explicit)
        for number in range(whole["n_members"])
    ]
    return whole, members


def _stops_early(explicit: Mapping[str, Any], facts: Facts) -> bool:
    if facts.has_validation or _ASK_FOR_STOPPING & explicit.keys():
        return True
    groups = facts.rows.groups
    can_hold_out = groups is None or groups.min() < groups.max()
    is_large = facts.rows.spread.n_rows >= MIN_STOPPING_ROWS
    return bool(is_large and can_hold_out and "n_estimators" not in explicit)


def _count_members(facts: Facts) -> int:
    """One for each split of `cv`; but where splits grow with time, only the last is worth it."""
    sizes = facts.split_sizes
    is_growing = sizes == sorted(set(sizes)) and sum(sizes[:1]) < 0.75 * sum(sizes[-1:])
    return 1 if is_growing or not sizes else len(sizes)


def _plain(explicit: Mapping[str, Any], facts: Facts) -> dict[str, Any]:
    settings = dict(_PLAIN)
    if explicit.get("grow_policy") == "depthwise":  # as XGBoost grows trees
        settings |= {"max_leaf_nodes": None, "max_depth": 6}
    if explicit.get("sampling", "uniform") != "uniform":  # which would be idle with all rows
        settings["subsample"] = 0.3
    if facts.loss.is_for_classes and facts.loss.n_scores > 1:
        settings["max_delta_step"] = MAX_CLASS_STEP
    return settings


def _tuned(number: int, facts: Facts) -> dict[str, Any]:
    """What member `number` changes from the plain settings."""
    return {"learning_rate": 0.05, "max_features": 0.5}


def _overridden(settings: dict[str, Any], explicit: Mapping[str, Any]) -> dict[str, Any]:
    return {name: explicit.get(name, value) for name, value in settings.items()}
