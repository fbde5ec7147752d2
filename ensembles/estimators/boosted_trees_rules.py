"""The values that the BoostedTrees estimators' shared parameters may take."""

import numpy as np

from ensembles.estimators import parameters as rule
from ensembles.estimators.histogram_fit import RULES as HISTOGRAM_RULES

_SHARE = rule.number(0, 1, "(]")
_TUNABLE = {
    "n_estimators": rule.integer(1),
    "min_child_weight": rule.number(0) | rule.NONE,
    "min_split_gain": rule.number(0),
    "max_bins": rule.integer(2, 65_535),
    "l1_regularization": rule.number(0),
    "max_delta_step": rule.number(0) | rule.NONE,
    "subsample": _SHARE,
    "sampling": rule.one_of("uniform", "goss", "mvs"),
    "max_features_per_tree": _SHARE,
    "grow_policy": rule.one_of("leafwise", "depthwise"),
    "multi_strategy": rule.one_of("one_output_per_tree", "multi_output_tree"),
    "n_members": rule.integer(1),
    "derived_columns": rule.BOOLEAN,
    **{
        name: HISTOGRAM_RULES[name]
        for name in (
            "learning_rate",
            "max_leaf_nodes",
            "max_depth",
            "min_samples_leaf",
            "l2_regularization",
            "max_features",
            "validation_fraction",
            "n_iter_no_change",
        )
    },
}
RULES = {
    **HISTOGRAM_RULES,
    **{name: rule.one_of("auto") | each for name, each in _TUNABLE.items()},
    "offset_column": rule.Rule(
        "a column's name or position",
        lambda column: isinstance(column, str | int | np.integer) and not isinstance(column, bool),
    )
    | rule.NONE,
    "cv": (
        rule.integer(2)
        | rule.Rule("a splitter", lambda cv: hasattr(cv, "get_n_splits"))
        | rule.Rule("a list of splits", lambda cv: np.iterable(cv) and not isinstance(cv, str))
        | rule.NONE
    ),
    "time_limit": rule.number(0, ends="(]") | rule.NONE,
}
