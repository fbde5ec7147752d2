"""Any estimator's trees, with the names of their columns, levels and outputs."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ensembles.estimators.adaboost import AdaBoost
from ensembles.estimators.classic_fit import ClassicBooster
from ensembles.estimators.explained import Explained
from ensembles.inspection import wording
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.model.nodes import Nodes
from ensembles.model.origins import Origins


def check_own(estimator: Any, purpose: str) -> None:
    if not isinstance(estimator, Explained):
        hint = " Pass its last step." if hasattr(estimator, "steps") else ""
        hint = " Pass its best_estimator_." if hasattr(estimator, "best_estimator_") else hint
        kind = f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__name__}"
        raise TypeError(f"{purpose} takes an estimator of ensembles, but got a {kind}.{hint}")


def output_names(estimator: Any, n_outputs: int) -> list[str]:
    """One for each score or leaf value. A lone score of two classes is the second one's."""
    if not is_classifier(estimator):
        quantiles = getattr(getattr(estimator, "_loss", None), "quantiles", ())
        return [f"quantile {q:g}" for q in quantiles] or [f"output {n}" for n in range(n_outputs)]
    classes = estimator.classes_
    if isinstance(classes, list):
        return [f"output {n}: {label}" for n, labels in enumerate(classes) for label in labels]
    return [str(label) for label in classes[-n_outputs:]]


def check_count(value: Any, name: str, least: int, may_be_none: bool = True) -> None:
    if not (isinstance(value, Integral) and int(value) >= least) and not (
        value is None and may_be_none
    ):
        raise ValueError(f"{name} must be an int of at least {least}. Got {value!r}.")


@dataclass(frozen=True, eq=False)
class Readable:
    estimator: Any
    model: AdditiveModel | AveragedModel
    _level_names: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, estimator: Any, purpose: str) -> "Readable":
        check_own(estimator, purpose)
        return cls(estimator, estimator._tree_model(purpose))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return Origins.of(self.model.schema).features

    @cached_property
    def outputs(self) -> list[str]:
        model = self.model
        is_sum = isinstance(model, AdditiveModel)
        return output_names(self.estimator, len(model.baseline if is_sum else model.trees.value[0]))  # type: ignore[union-attr]

    @property
    def n_values(self) -> int:
        return int(self.model.trees.value.shape[1])

    @property
    def has_shares(self) -> bool:
        """Whether leaves hold the shares of one output's classes."""
        model = self.model
        is_mean = isinstance(model, AveragedModel) and len(model.widths) == 1
        return is_mean and is_classifier(self.estimator)

    @property
    def applies_nodes(self) -> bool:
        """Whether `apply` gives node numbers, and not the numbers of leaves."""
        return isinstance(self.model, AveragedModel) or isinstance(self.estimator, ClassicBooster)

    @property
    def tree_weights(self) -> np.ndarray | None:
        estimator = self.estimator
        return estimator.estimator_weights_ if isinstance(estimator, AdaBoost) else None

    def output_of(self, tree: int) -> str | None:
        """The one of several scores that a tree adds to."""
        is_one_of_several = self.n_values < len(self.outputs)
        return self.outputs[tree % len(self.outputs)] if is_one_of_several else None

    def title(self, tree: int) -> str:
        title = f"tree {tree} of {len(self.model.trees)}"
        if (output := self.output_of(tree)) is not None:
            title += f", for {'class ' * is_classifier(self.estimator)}{wording.printable(output)}"
        if self.tree_weights is not None:
            title += f", with weight {self.tree_weights[tree]:.6g}"
        return title

    def numbers(self, tree: Any) -> range:
        """All trees, or the one at a position."""
        every = range(len(self.model.trees))
        if tree is None:
            return every
        if not isinstance(tree, Integral) or not -len(every) <= int(tree) < len(every):
            raise ValueError(f"tree must be an int from 0 to {len(every) - 1}. Got {tree!r}.")
        return range(every[int(tree)], every[int(tree)] + 1)

    def nodes(self, tree: int) -> Nodes:
        schema = self.model.schema
        trees = self.model.trees.select(tree, tree + 1, schema.is_categorical)
        return Nodes(trees, schema, (self.n_values,))

    def levels(self, nodes: Nodes, split: int) -> list[str] | None:
        """At a categorical split, the levels that do not go the way of missing values."""
        feature = int(nodes.trees.feature[split])
        column = self.model.schema.columns[feature]
        if column.levels is None:
            return None
        if feature not in self._level_names:
            self._level_names[feature] = np.array(wording.level_names(column), object)
        return list(self._level_names[feature][nodes.trees.levels_of(split)])

    def sides(self, nodes: Nodes, split: int, is_brief: bool = False) -> tuple[str, str]:
        """What holds of the split's feature on the left, and on the right."""
        trees, levels = nodes.trees, self.levels(nodes, split)
        threshold, missing_left = trees.threshold[split], trees.missing_left[split]
        if levels is not None:
            listed = "in " + wording.level_set(levels, *((3, 26) if is_brief else ()))
            others = "otherwise" if is_brief else f"not {listed} or missing"
            return (others, listed) if missing_left else (listed, others)
        if threshold == np.inf and not missing_left:
            return "is not missing", "is missing"
        column = self.model.schema.columns[trees.feature[split]]
        cut = wording.value_of(column, threshold, 4 if is_brief else None)
        left, right = f"<= {cut}", f"> {cut}"
        return (left + " or missing", right) if missing_left else (left, right + " or missing")

    def answer(self, values: np.ndarray, digits: int | None) -> str:
        """What a node with these values says."""
        texts = [wording.number(value, digits) for value in values.tolist()]
        text = texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
        if self.has_shares:
            return f"class: {wording.printable(self.outputs[values.argmax()])}, shares: {text}"
        return f"value: {text}"
