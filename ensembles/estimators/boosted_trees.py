"""The regressor and the classifier that expose all of the boosting engine."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import d2_pinball_score
from sklearn.utils import Tags

from ensembles._kernels.gradients import LossKind
from ensembles._kernels.outputs import Output
from ensembles.boosting.losses import REGRESSION_LOSSES, Loss
from ensembles.data import (
    Schema,
    apply_class_weight,
    encode_classes,
    match_classes,
    numeric_target,
)
from ensembles.estimators import parameters as rule
from ensembles.estimators.boosted import BoostedClassifier, BoostedRegressor
from ensembles.estimators.boosted_trees_docs import SHARED_DOC
from ensembles.estimators.boosted_trees_fit import Auto, BoostedTrees
from ensembles.estimators.boosted_trees_rules import RULES
from ensembles.estimators.uncertain import BoostedIntervals

_LOSS_OF = {"quantile": "quantile", "tweedie_power": "tweedie", "huber_delta": "huber"}
_PROPER_SHARE = rule.number(0, 1, "()")


@dataclass(repr=False, eq=False)
class BoostedTreesRegressor(BoostedIntervals, BoostedRegressor, BoostedTrees):
    __doc__ = f"""Gradient-boosted trees for one numeric target or several.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", or, with a log link, "poisson",
        "gamma" and "tweedie". A callable takes `(y, raw)` and returns `(gradient, hessian)`,
        without weights; `predict` then gives raw scores.
    quantile : float, list of float or None, default=None
        For `loss="quantile"`. A rising list gives a column for each, and these never cross.
    tweedie_power : float, default=1.5
        For `loss="tweedie"`: from 1, which is the Poisson loss, to 2, the gamma loss.
    huber_delta : float or "auto", default="auto"
        The error at which `loss="huber"` turns linear. "auto" is twice the median distance of the
        targets from their median.
    {SHARED_DOC}
    """

    loss: Any = "squared_error"
    _: KW_ONLY
    quantile: Any = None
    tweedie_power: float = 1.5
    huber_delta: float | Auto = "auto"

    _rules: ClassVar = {
        **RULES,
        "loss": rule.one_of(*REGRESSION_LOSSES, "huber", "tweedie") | rule.CALLABLE,
        "quantile": _PROPER_SHARE | rule.rising(_PROPER_SHARE) | rule.NONE,
        "tweedie_power": rule.number(1, 2, "[]"),
        "huber_delta": rule.one_of("auto") | rule.number(0, ends="()"),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for a list of quantiles the mean share of the pinball loss that is explained."""
        if self._output != Output.SORTED:
            return float(super().score(X, y, sample_weight))
        shares = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=quantile)
            for column, quantile in zip(self.predict(X).T, self._loss.quantiles, strict=True)
        ]
        return float(np.mean(shares))

    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        targets, loss = _numbers(y, n_rows, "y"), self._named_loss()
        if loss.quantiles and targets.ndim == 2:
            raise ValueError("quantile is a list, so y must have one column. Fit a model for each.")
        loss = loss.for_outputs(len(loss.quantiles) or _width(targets))
        output = Output.EXPONENTIAL if loss.has_log_link else Output.RAW
        output = Output.SORTED if loss.quantiles else output
        if is_warm and (output, loss.n_scores) != (self._output, self._loss.n_scores):
            raise ValueError(
                f"warm_start cannot go from loss={self._loss.name!r} with {self._loss.n_scores} "
                f"outputs to {loss.name!r} with {loss.n_scores}. Set warm_start=False."
            )
        self._loss, self._output = loss, output
        return targets, weights

    def _named_loss(self) -> Loss:
        for name in sorted(self._explicit().keys() & _LOSS_OF):
            if self.loss != _LOSS_OF[name]:
                raise ValueError(
                    f"{name} is given, but loss is {self.loss!r}. Set loss={_LOSS_OF[name]!r}."
                )
        if callable(self.loss):
            return Loss("callable", LossKind.CALLABLE, function=self.loss)
        if self.loss == "tweedie":
            return Loss.tweedie(self.tweedie_power)
        if self.loss == "huber":
            delta = None if self.huber_delta == "auto" else float(self.huber_delta)
            return Loss("huber", LossKind.HUBER, delta=delta)
        if np.ndim(self.quantile):
            return Loss("quantile", LossKind.PINBALL, quantiles=tuple(map(float, self.quantile)))
        return Loss.for_numbers(self.loss, self.quantile)

    def _validation_targets(self, y_val: Any, n_rows: int) -> np.ndarray:
        targets = _numbers(y_val, n_rows, "y_val")
        _check_width(targets, 1 if self._loss.quantiles else self._loss.n_scores, "y_val")
        return targets


@dataclass(repr=False, eq=False)
class BoostedTreesClassifier(BoostedClassifier, BoostedTrees):
    __doc__ = f"""Gradient-boosted trees for classes, or for several labels: a matrix of 0 and 1.

    Parameters
    ----------
    loss : "log_loss" or callable, default="log_loss"
        A callable takes `(y, raw)`, with `y` as positions in `classes_`, and returns
        `(gradient, hessian)` in the shape of `raw`, without weights. Raw scores are log-odds.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each row's weight: by its label's entry, or inversely to its class's size.
    {SHARED_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels; for a matrix, the positions of its columns.
    """

    loss: Any = "log_loss"
    _: KW_ONLY
    class_weight: Any = None

    _rules: ClassVar = {
        **RULES,
        "loss": rule.one_of("log_loss") | rule.CALLABLE,
        "class_weight": rule.MAPPING | rule.one_of("balanced") | rule.NONE,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if is_warm:
            codes = self._validation_targets(y, n_rows, "y")
        elif _is_matrix(y):
            codes = _indicators(y, n_rows, "y")
            self.classes_ = np.arange(codes.shape[1])
            self._labels = np.array([0, 1], getattr(y, "dtype", int))
        else:
            (self.classes_, codes), self._labels = encode_classes(y, n_rows), None
        if self._labels is None:
            loss = Loss.for_classes(len(self.classes_))
            weights = apply_class_weight(self.class_weight, self.classes_, codes, weights, y)
        elif self.class_weight is None:
            loss = Loss.for_classes(2).for_outputs(len(self.classes_))
        else:
            raise ValueError("class_weight needs one label a row. For a matrix, use sample_weight.")
        is_own = callable(self.loss)
        self._loss = replace(loss, name="callable", function=self.loss) if is_own else loss
        return codes, weights

    def _learn_columns(self, schema: Schema, is_warm: bool) -> None:
        super()._learn_columns(schema, is_warm)
        if self._offset is not None and self._loss.kind == LossKind.SOFTMAX:
            raise ValueError(
                f"offset_column needs two classes, but y has {len(self.classes_)}: adding the same "
                "to every class's score would change nothing."
            )

    def _validation_targets(self, y_val: Any, n_rows: int, name: str = "y_val") -> np.ndarray:
        if self._labels is None:
            return match_classes(y_val, self.classes_, n_rows, name)
        codes = _indicators(y_val, n_rows, name)
        _check_width(codes, len(self.classes_), name)
        return codes

    def _validation_weights(
        self, y_val: Any, targets: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray | None:
        return apply_class_weight(self.class_weight, self.classes_, targets, weights, y_val)


def _is_matrix(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def _numbers(y: Any, n_rows: int, name: str) -> np.ndarray:
    targets = numeric_target(y, n_rows, name, multi_output=True)
    return targets if _width(targets) > 1 else targets.reshape(-1)


def _indicators(y: Any, n_rows: int, name: str) -> np.ndarray:
    values = numeric_target(y.toarray() if issparse(y) else y, n_rows, name, multi_output=True)
    is_other = (values != 0) & (values != 1)
    if is_other.any():
        raise ValueError(
            f"Unknown label type: {name} has several columns, so it must hold only 0 and 1, but "
            f"holds {values[is_other][0]:g}. For several targets, use MultiOutputClassifier."
        )
    return values.astype(np.uint8)


def _width(targets: np.ndarray) -> int:
    return 1 if targets.ndim == 1 else targets.shape[1]


def _check_width(targets: np.ndarray, n_columns: int, name: str) -> None:
    if _width(targets) != n_columns:
        raise ValueError(f"{name} has {_width(targets)} columns, but the model has {n_columns}.")
