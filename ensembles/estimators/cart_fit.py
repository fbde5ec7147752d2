"""From the parameters and arguments that trees and forests share to what the grower takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ensembles._kernels.criteria import Criterion
from ensembles.bagging.cart import CartSettings
from ensembles.data import Schema, Table, apply_class_weight, encode_outputs, numeric_target
from ensembles.data.ranks import RANKING_WORK, RankedTable
from ensembles.estimators import parameters as rule
from ensembles.estimators.constraints import monotone_signs
from ensembles.threads import thread_team

MAX_TARGET = 1e140  # its square, times any sensible weight, is finite
MAX_TOTAL_WEIGHT, MIN_TOTAL_WEIGHT = 1e250, 1e-250  # the grower's scales stay finite

CRITERIA = {
    "gini": Criterion.GINI,
    "entropy": Criterion.ENTROPY,
    "log_loss": Criterion.ENTROPY,
    "squared_error": Criterion.SQUARED_ERROR,
    "absolute_error": Criterion.ABSOLUTE_ERROR,
    "poisson": Criterion.POISSON,
}
TREE_RULES = {
    **rule.COMMON_RULES,
    "max_depth": rule.integer(1) | rule.NONE,
    "min_samples_split": rule.integer(2) | rule.number(0, 1, "(]", allow_int=False),
    "min_samples_leaf": rule.integer(1) | rule.number(0, 1, "()", allow_int=False),
    "min_weight_fraction_leaf": rule.number(0, 0.5, "[]"),
    "max_features": (
        rule.integer(1)
        | rule.number(0, 1, "(]", allow_int=False)
        | rule.one_of("sqrt", "log2")
        | rule.NONE
    ),
    "max_leaf_nodes": rule.integer(2) | rule.NONE,
    "min_impurity_decrease": rule.number(0),
    "ccp_alpha": rule.number(0),
    "monotonic_cst": rule.ARRAY_LIKE | rule.MAPPING | rule.NONE,
}
CLASS_CRITERION = rule.one_of("gini", "entropy", "log_loss")
NUMBER_CRITERION = rule.one_of("squared_error", "absolute_error", "poisson")
CLASS_WEIGHT = rule.MAPPING | rule.instance_of("a list of dicts", list) | rule.NONE


@dataclass(frozen=True, eq=False)
class Targets:
    values: np.ndarray  # (n_rows, n_outputs): numbers, or codes into each output's classes
    classes: list[np.ndarray] | None

    @classmethod
    def of(
        cls, y: Any, n_rows: int, criterion: str, known: list[np.ndarray] | None = None
    ) -> "Targets":
        """`known` has the classes of an earlier fit."""
        if CLASS_CRITERION.accepts(criterion):
            classes, codes = encode_outputs(y, n_rows, known)
            return cls(codes, classes)
        return cls(numeric_target(y, n_rows, multi_output=True).reshape(n_rows, -1), None)

    @property
    def widths(self) -> tuple[int, ...]:
        return (1,) * self.values.shape[1] if self.classes is None else (*map(len, self.classes),)

    def for_grower(self, rows: np.ndarray | None, criterion: str) -> np.ndarray:
        """The checked targets of some rows, or of all."""
        values = self.values if rows is None else self.values[rows]
        if self.classes is not None:
            return values + np.cumsum((0.0, *self.widths[:-1]))
        if (largest := max(values.max(), -values.min())) > MAX_TARGET:
            raise ValueError(
                f"y reaches {largest:.3g}, but must stay within {MAX_TARGET}. Scale it."
            )
        if criterion == "poisson" and values.min() < 0:
            raise ValueError(
                "Some value(s) of y are negative which is not allowed for Poisson regression."
            )
        if criterion == "poisson" and not values.any():
            raise ValueError(
                "Sum of y is not strictly positive which is necessary for Poisson regression."
            )
        return values

    def weigh(self, class_weight: Any, weights: np.ndarray | None) -> np.ndarray | None:
        """Multiply the rows' weights by those of their classes in every output."""
        if class_weight is None or self.classes is None:
            return weights
        n_outputs = len(self.classes)
        if isinstance(class_weight, str) or (isinstance(class_weight, Mapping) and n_outputs == 1):
            class_weight = [class_weight] * n_outputs
        elif not isinstance(class_weight, list) or len(class_weight) != n_outputs:
            raise ValueError(
                "For multi-output, class_weight should be a list of dicts, and the number of "
                f"elements in class_weight should match number of outputs, {n_outputs}."
            )
        for factors, classes, codes in zip(class_weight, self.classes, self.values.T, strict=True):
            weights = apply_class_weight(factors, classes, codes, weights)
        return weights


def positive_rows(weights: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows that have weight (None for all), and their weights."""
    if weights is None:
        return None, None
    with np.errstate(over="ignore"):
        total = weights.sum()
    if not MIN_TOTAL_WEIGHT <= total <= MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"sample_weight adds up to {total:.3g}, but must stay between {MIN_TOTAL_WEIGHT} and "
            f"{MAX_TOTAL_WEIGHT}. Scale it."
        )
    rows = np.flatnonzero(weights)
    return None if len(rows) == len(weights) else rows, weights[rows]


def rank(table: Table, schema: Schema, rows: np.ndarray | None, n_jobs: int | None) -> RankedTable:
    with thread_team(n_jobs, table.n_rows * schema.n_features * RANKING_WORK) as team:
        return RankedTable.of(team, table, schema.is_categorical, rows)


def cart_settings(
    tree: Any, schema: Schema, n_rows: int, widths: tuple[int, ...], is_exact: bool = True
) -> CartSettings:
    """`tree` has a decision tree's parameters, and `n_rows` counts the rows that have weight."""
    if tree.monotonic_cst is not None and (len(widths) > 1 or widths[0] > 2):
        case = "multiple outputs" if len(widths) > 1 else "multiclass classification"
        raise ValueError(
            f"Monotonicity constraints are not supported with {case}. Set monotonic_cst=None."
        )
    return CartSettings(
        criterion=CRITERIA[tree.criterion],
        n_outputs=len(widths),
        n_values=sum(widths),
        monotone=monotone_signs(tree.monotonic_cst, schema, type(tree).__name__),
        max_features=count_features(tree.max_features, schema.n_features),
        is_random=tree.splitter == "random",
        is_exact=is_exact,
        max_depth=tree.max_depth and int(tree.max_depth),
        max_leaves=tree.max_leaf_nodes and int(tree.max_leaf_nodes),
        min_split_rows=max(2, _count_rows(tree.min_samples_split, n_rows)),
        min_rows=_count_rows(tree.min_samples_leaf, n_rows),
        min_weight_share=float(tree.min_weight_fraction_leaf),
        min_decrease=float(tree.min_impurity_decrease),
        ccp_alpha=float(tree.ccp_alpha),
    )


def count_features(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)))
    if isinstance(max_features, Integral):
        return min(int(max_features), 2**31 - 1)
    return max(1, int(max_features * n_features))


def _count_rows(limit: Any, n_rows: int) -> int:
    return min(int(limit), n_rows + 1) if isinstance(limit, Integral) else math.ceil(limit * n_rows)
