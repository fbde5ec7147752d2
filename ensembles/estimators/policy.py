"""What "auto" means for each parameter of the BoostedTrees estimators, and why.

A user who fixes the number of rounds, or turns early stopping off, is tuning by hand and gets a
plain booster with the settings that LightGBM and scikit-learn start from. Otherwise a pilot
surveys a sample. The rounds that it keeps tell a noisy table, which wants small trees and a low
rate, from one with much to learn, which wants large trees and can only afford a higher rate.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensembles._kernels.gradients import LossKind
from ensembles.boosting.losses import Loss
from ensembles.boosting.pilot import feature_shares
from ensembles.boosting.rows import Rows
from ensembles.boosting.survey import Allowance, Findings
from ensembles.data import Schema
from ensembles.data.derived import Derived, Formula


class Shape(NamedTuple):
    leaves_per_need: float
    n_random_cuts: int


class Budget(NamedTuple):
    max_rows: float
    n_members: int
    max_rounds: int
    max_rate: float
    max_leaves: int


# Members that differ average better. Random cuts smooth the steps, but miss narrow spikes.
SHAPES = (Shape(0.75, 4), Shape(0.4, 0))
# Averaging pays less as the rows grow, and costs more. Past these rounds the loss falls by a few
# percent at most, for several times the time to fit and to predict.
BUDGETS = (
    Budget(100_000, 4, 600, 0.12, 128),
    Budget(400_000, 2, 600, 0.12, 128),
    Budget(math.inf, 1, 450, 0.16, 80),
)
MIN_LEAVES = 6
MIN_RATE = 0.04  # a lower one gains about 0.1%
NEED_PER_RATE = 700  # so that members stop after a few hundred rounds
REFIT_RATE = 1.3  # times the leader's: more rows bear more fitting, and so does an average
FEATURE_SHARE = 0.45  # less starves tables with few good columns, and more makes members alike
# Small leaves can follow rare values, and the next two keep their steps short.
MIN_LEAF_ROWS = 5
L2_ROWS = 5.0  # of average hessian, so that it suits any loss and any scale of weights
PATH_SMOOTHING = 10.0
HELD_SHARE = 0.125
PATIENCE = 20

N_FORMULAS = 30
SHARED_ONE_IN = 13  # all members get the best formulas; the rest are dealt out among them
N_COMBINATIONS = 16
N_EFFECTS = 4  # the commonest classes; the column itself still serves the others
MIN_LEVELS = 16  # fewer levels are better split on as they are
MAX_DERIVED = 100
MAX_DERIVED_CELLS = 1 << 24  # 128 MB
PILOT_TIME_SHARE = 0.2  # of `time_limit`

MIN_STOPPING_ROWS = 200  # with fewer, a held-out share is too small to judge by
MAX_ROUNDS = 5_000  # only a safety net: early stopping ends nearly every fit long before
MAX_CLASS_STEP = 2.0  # a rare class's first Newton steps would be hundreds, and never be undone
_ASK_FOR_STOPPING = {"validation_fraction", "n_iter_no_change", "cv", "scoring"}
_ASK_FOR_MORE_ROUNDS = {"learning_rate", "max_leaf_nodes", "max_depth", "time_limit", "warm_start"}
_ASK_FOR_PLAIN = {"n_estimators", "early_stopping", "grow_policy"}
_ASK_FOR_FOLDS = {"n_members", "validation_fraction", "warm_start"}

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
    earlier: Mapping[str, Any]  # the `settings_` that a warm start continues from, or empty


def allowance(explicit: Mapping[str, Any], facts: Facts, is_free: np.ndarray) -> Allowance | None:
    """What a survey of the table may derive; None if there is no call for one."""
    is_tuned = _is_tuned(explicit, facts)
    derives = explicit.get("derived_columns", is_tuned and facts.loss.kind != LossKind.LAMBDARANK)
    if not (is_tuned or derives) or not _can_hold_out(facts):
        return None
    n_columns = min(MAX_DERIVED_CELLS // facts.rows.spread.n_rows, MAX_DERIVED) * bool(derives)
    # A callable could have held-out rows predicted from statistics that hold their own targets.
    n_effects = 0 if callable(explicit.get("scoring")) else N_EFFECTS
    return Allowance(n_columns, N_FORMULAS, N_COMBINATIONS, n_effects, MIN_LEVELS, is_free)


def resolve(
    explicit: Mapping[str, Any], facts: Facts, findings: Findings
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The settings of the whole fit and those of each member, by the parameters' names.

    `explicit` holds the parameters that are not at their defaults. They always win.
    """
    stops_early, is_tuned = _stops_early(explicit, facts), _is_tuned(explicit, facts)
    n_members, n_refitted = _count_members(explicit, facts) if is_tuned else (1, 0)
    whole: dict[str, Any] = {
        "early_stopping": stops_early,
        "n_estimators": MAX_ROUNDS if stops_early else 100,
        "validation_fraction": HELD_SHARE if is_tuned else 0.1,
        "n_iter_no_change": PATIENCE,
        "n_members": n_members,
        "n_refitted_members": n_refitted,
    }
    if facts.earlier:  # the same members, with the same folds
        whole["n_members"] = facts.earlier["n_members"]
        whole["validation_fraction"] = facts.earlier["validation_fraction"] or HELD_SHARE
    if is_tuned and facts.has_validation and "n_members" not in explicit:
        whole["validation_fraction"] = None  # the members differ enough without folds
    if is_tuned and not _ASK_FOR_MORE_ROUNDS & explicit.keys():
        whole["n_estimators"] = _budget(facts).max_rounds
    whole = _overridden(whole, explicit) | {"derived_columns": bool(findings.derived)}
    n_leaders, members = whole["n_members"] - n_refitted, []
    for number in range(whole["n_members"]):
        settings = _plain(explicit, facts)
        if facts.earlier:
            settings |= _kept(number, facts.earlier)
        elif facts.rows.spread.n_rows < MIN_STOPPING_ROWS and not _ASK_FOR_PLAIN & explicit.keys():
            settings |= _tiny(facts.rows.spread.n_rows)
        elif is_tuned and findings.n_rows:
            settings |= _tuned(SHAPES[number % n_leaders % len(SHAPES)], explicit, facts, findings)
            settings["learning_rate"] *= REFIT_RATE if number >= n_leaders else 1
        members.append(_overridden(settings, explicit))
    return whole, members


def hidden_features(
    n_members: int, schema: Schema, derived: Sequence[Derived]
) -> list[tuple[int, ...]]:
    """What each member does without, to be quicker and to differ from the others.

    Each has its own share of the formulas, and half know many-levelled columns by their
    statistics alone.
    """
    formulas = [at for at, each in enumerate(derived, schema.n_features) if type(each) is Formula]
    dealt, n_hands = formulas[len(formulas) // SHARED_ONE_IN :], min(n_members, 4)
    described = sorted({each.sources[0] for each in derived if len(each.sources) == 1})
    return [
        (
            *(described if number % 4 in (1, 2) else ()),
            *(feature for turn, feature in enumerate(dealt) if (turn - number) % n_hands),
        )
        for number in range(n_members)
    ]


def _budget(facts: Facts) -> Budget:
    return next(each for each in BUDGETS if facts.rows.spread.n_rows <= each.max_rows)


def _is_tuned(explicit: Mapping[str, Any], facts: Facts) -> bool:
    return _stops_early(explicit, facts) and "n_estimators" not in explicit


def _can_hold_out(facts: Facts) -> bool:
    groups = facts.rows.groups
    has_two_groups = groups is None or groups.min() < groups.max()
    return bool(has_two_groups and facts.rows.spread.n_rows >= MIN_STOPPING_ROWS)


def _stops_early(explicit: Mapping[str, Any], facts: Facts) -> bool:
    if "early_stopping" in explicit:
        return bool(explicit["early_stopping"])
    if facts.has_validation or _ASK_FOR_STOPPING & explicit.keys():
        return True
    return _can_hold_out(facts) and "n_estimators" not in explicit


def _count_members(explicit: Mapping[str, Any], facts: Facts) -> tuple[int, int]:
    """How many there are, and how many of them repeat another's rounds on all rows.

    With `cv` each split has one; but where splits grow with time, only the last is worth it.
    """
    if sizes := facts.split_sizes:
        is_growing = sizes == sorted(set(sizes)) and sum(sizes[:1]) < 0.75 * sum(sizes[-1:])
        return 1 if is_growing else len(sizes), 0
    n_members = _budget(facts).n_members
    may_refit = not facts.has_validation and not _ASK_FOR_FOLDS & explicit.keys()
    return n_members, n_members // 2 * may_refit


def _plain(explicit: Mapping[str, Any], facts: Facts) -> dict[str, Any]:
    settings = dict(_PLAIN)
    if explicit.get("grow_policy") == "depthwise":  # as XGBoost grows trees
        settings |= {"max_leaf_nodes": None, "max_depth": 6}
    if explicit.get("sampling", "uniform") != "uniform":  # which would be idle with all rows
        settings["subsample"] = 0.3
    if facts.loss.is_for_classes and facts.loss.n_scores > 1:
        settings["max_delta_step"] = MAX_CLASS_STEP
    return settings


def _tuned(
    shape: Shape, explicit: Mapping[str, Any], facts: Facts, findings: Findings
) -> dict[str, Any]:
    """What a member changes from the plain settings."""
    budget = _budget(facts)
    # The pilot's rounds, as they would be on all rows.
    need = findings.n_rounds * math.sqrt(facts.rows.spread.n_rows / findings.n_rows)
    by_split, by_tree = feature_shares(FEATURE_SHARE, facts.schema.n_features)
    settings: dict[str, Any] = {
        "learning_rate": min(max(round(need / NEED_PER_RATE, 3), MIN_RATE), budget.max_rate),
        "min_samples_leaf": MIN_LEAF_ROWS,
        "l2_regularization": L2_ROWS * findings.hessian,
        "max_features": by_split,
        "max_features_per_tree": by_tree,
        "n_random_cuts": shape.n_random_cuts,
        "path_smoothing": PATH_SMOOTHING,
    }
    if explicit.get("grow_policy") != "depthwise":
        n_leaves = round(need * shape.leaves_per_need)
        settings["max_leaf_nodes"] = min(max(n_leaves, MIN_LEAVES), budget.max_leaves)
    if facts.loss.kind == LossKind.SOFTMAX:  # several times quicker, and more accurate
        settings |= {"multi_strategy": "multi_output_tree", "max_delta_step": 2 * MAX_CLASS_STEP}
    return settings


def _tiny(n_rows: int) -> dict[str, Any]:
    """With no rows to spare for stopping, small and random trees keep 100 rounds in bounds."""
    return {
        "learning_rate": 0.06,
        "max_leaf_nodes": MIN_LEAVES,
        "min_samples_leaf": min(max(n_rows // 8, 1), MIN_LEAF_ROWS),
        "max_features": FEATURE_SHARE,
        "n_random_cuts": SHAPES[0].n_random_cuts,
        "path_smoothing": PATH_SMOOTHING,
    }


def _kept(number: int, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Where a member of the earlier fit differed from the plain settings."""
    values = {name: earlier[name] for name in _PLAIN}
    own = {name: v[number % len(v)] if type(v) is list else v for name, v in values.items()}
    return {name: value for name, value in own.items() if value != _PLAIN[name]}


def _overridden(settings: dict[str, Any], explicit: Mapping[str, Any]) -> dict[str, Any]:
    return {name: explicit.get(name, value) for name, value in settings.items()}
