"""What each family of estimators does with its trees' sums, as nodes of a graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from sklearn.base import ClassifierMixin

from ensembles._kernels.outputs import Output
from ensembles.data import Column
from ensembles.data.derived import source_of
from ensembles.estimators.adaboost import AdaBoost
from ensembles.estimators.bagging_fit import Bagging
from ensembles.estimators.base import Estimator
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.initial import LEAST_PROBABILITY, initial_scores, is_constant
from ensembles.export.graph import Graph
from ensembles.export.inputs import Inputs
from ensembles.export.results import Answer, Choice, add_outputs
from ensembles.export.trees import one_target_each, sum_of_trees, tree_of_leaf, vector_leaves
from ensembles.model.file.errors import UnsupportedModelError
from ensembles.model.trees import starts

_PREDICTING = ("predict", "predict_proba", "decision_function")


def export(estimator: Any) -> onnx.ModelProto:
    title = type(estimator).__name__
    try:
        _check_own(estimator, "it")
        estimator._fitted_model()
        places = np.arange(estimator.n_features_in_)
        names = getattr(estimator, "feature_names_in_", None)
        names = [f"x{place}" for place in range(len(places))] if names is None else list(names)
        inputs = Inputs(title, names, _columns(estimator, places))
        add_outputs(inputs.graph, _Translator(inputs, estimator, places).answer())
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"This {title} cannot be exported to ONNX: {error}.") from None
    except UnicodeEncodeError as error:
        raise UnsupportedModelError(
            f"This {title} cannot be exported to ONNX: {error.object!r} is not valid Unicode."
        ) from None
    return inputs.graph.model


def _check_own(estimator: Any, role: str) -> None:
    cls = type(estimator)
    if not isinstance(estimator, Estimator):
        name = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        raise UnsupportedModelError(f"{role} is a {name}, not one of this package's estimators")
    for method in _PREDICTING:
        owner = next((base for base in cls.__mro__ if method in vars(base)), Estimator)
        if not owner.__module__.startswith("ensembles."):
            raise UnsupportedModelError(f"{owner.__name__} has a {method} method of its own")


def _parts(estimator: Any, places: np.ndarray) -> list[tuple[Any, np.ndarray]]:
    """The whole estimators inside this one, and where their columns are in the user's table."""
    if getattr(estimator, "_has_init", False) and not is_constant(estimator.init_):
        _check_own(estimator.init_, "its init")
        return [(estimator.init_, places)]
    if estimator._model is not None:
        return []
    parts = []
    for number, member in enumerate(estimator._foreign):
        _check_own(member, "a member")
        features = estimator._member_features(number)
        parts.append((member, places if features is None else places[features]))
    return parts


def _columns(estimator: Any, places: np.ndarray) -> Iterator[tuple[int, Column]]:
    if estimator._model is not None:
        yield from zip(places.tolist(), source_of(estimator._model.schema).columns, strict=True)
    for part in _parts(estimator, places):
        yield from _columns(*part)


@dataclass(frozen=True, eq=False)
class _Translator:
    inputs: Inputs
    estimator: Any
    places: np.ndarray

    @property
    def graph(self) -> Graph:
        return self.inputs.graph

    def answer(self) -> Answer:
        has_classes = isinstance(self.estimator, ClassifierMixin)
        if isinstance(self.estimator, Boosted):
            return self._boosted_classes() if has_classes else self._boosted_numbers()
        if isinstance(self.estimator, AdaBoost):
            return self._vote() if has_classes else self._median()
        means, widths = self._means()
        if not has_classes:
            return Answer(means, len(widths))
        if len(widths) == 1:
            return Answer(means, widths[0], [Choice.of(self.graph, means, self.estimator.classes_)])
        ends = starts(np.array(widths)).tolist()
        shares = [self.graph("Slice", means, [start], [end], [1]) for start, end in pairwise(ends)]
        outputs = zip(shares, self.estimator.classes_, strict=True)
        return Answer(means, ends[-1], [Choice.of(self.graph, *output) for output in outputs])

    def _sum(self, leaves: Any) -> str:
        model = self.estimator._model
        return sum_of_trees(self.inputs, model.schema, self.places, model.trees, leaves)

    def _answers_of_parts(self) -> Iterator[tuple[Any, Answer]]:
        for part, places in _parts(self.estimator, self.places):
            yield part, _Translator(self.inputs, part, places).answer()

    def _add(self, values: list[str]) -> str:
        return reduce(lambda a, b: self.graph("Add", a, b), values)

    def _means(self) -> tuple[str, tuple[int, ...]]:
        estimator, model = self.estimator, self.estimator._model
        if model is not None:
            total, count = self._sum(vector_leaves(model.trees)), len(model.trees)
        else:
            values = [self._member_values(*member) for member in self._answers_of_parts()]
            total, count = self._add(values), len(values)
        widths = estimator._widths if isinstance(estimator, Bagging) else model.widths
        return self.graph("Div", total, float(count)), widths

    def _member_values(self, member: Any, answer: Answer) -> str:
        """A member learns positions in `classes_`, and may not have seen them all."""
        if not answer.choices:
            return answer.values
        known = np.asarray(member.classes_, np.int64)
        positions = np.full(len(self.estimator.classes_), len(known))
        positions[known] = np.arange(len(known))
        return self.graph(
            "Gather", self.graph("Pad", answer.values, [0, 0, 0, 1]), positions, axis=1
        )

    def _scores(self) -> str:
        estimator, model = self.estimator, self.estimator._model
        trees, n_scores = model.trees, len(model.baseline)
        if trees.value.shape[1] > 1:
            leaves = vector_leaves(trees)
        else:
            leaves = one_target_each(trees.value[:, 0], tree_of_leaf(trees) % n_scores, n_scores)
        terms = [self._sum(leaves), model.baseline]
        if estimator._offset is not None:
            terms.append(self.inputs.numbers([int(self.places[estimator._offset])]))
        if getattr(estimator, "_has_init", False):
            terms.append(self._initial_scores())
        return self._add(terms)

    def _initial_scores(self) -> Any:
        """As `initial_scores` computes them."""
        graph, init, loss = self.graph, self.estimator.init_, self.estimator._loss
        if is_constant(init):
            return initial_scores(init, loss, np.zeros((1, len(self.places))), 1)[0]
        values = self._member_values(*next(self._answers_of_parts()))
        if not loss.is_for_classes:
            return values
        logs = graph("Log", graph("Clip", values, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
        if loss.n_scores > 1:
            return logs  # less their mean, which changes no probability
        odds = graph("Sub", graph("Gather", logs, [-1], axis=1), graph("Gather", logs, [0], axis=1))
        return graph("Div", odds, loss.log_odds_per_score)

    def _boosted_numbers(self) -> Answer:
        scores, width = self._scores(), len(self.estimator._model.baseline)
        link = getattr(self.estimator, "_output", Output.RAW)
        if link == Output.SORTED:
            return Answer(self.graph.sort(scores, width)[0], width, is_matrix=True)
        return Answer(self.graph("Exp", scores) if link == Output.EXPONENTIAL else scores, width)

    def _boosted_classes(self) -> Answer:
        graph, scores, classes = self.graph, self._scores(), self.estimator.classes_
        if self.estimator._labels is not None:
            codes = graph("Cast", graph("Greater", scores, 0.0), to=onnx.TensorProto.INT64)
            odds_against = graph("Exp", graph("Neg", scores))
            shares = graph("Reciprocal", graph("Add", odds_against, 1.0))
            choice = Choice(shares, len(classes), codes, self.estimator._labels, len(classes))
            return Answer(shares, len(classes), [choice])
        if len(classes) == 2:
            scores = graph("Mul", scores, [0.0, self.estimator._loss.log_odds_per_score])
        return self._softmax(scores)

    def _softmax(self, scores: str) -> Answer:
        shares, classes = self.graph("Softmax", scores, axis=1), self.estimator.classes_
        codes = self.graph("ArgMax", scores, axis=1)
        return Answer(shares, len(classes), [Choice(shares, len(classes), codes, classes)])

    def _vote(self) -> Answer:
        """The estimator's scores are linear in each class's share of the members' weight."""
        graph, model, classes = self.graph, self.estimator._model, self.estimator.classes_
        weights, n_classes = self.estimator._weights, len(classes)
        weights = weights / weights.sum() * n_classes / max(n_classes - 1, 1) ** 2
        if model is not None:
            votes = model.trees.leaf_values.argmax(axis=1)
            leaves = one_target_each(weights[tree_of_leaf(model.trees)], votes, n_classes)
            return self._softmax(self._sum(leaves))
        ballots = []
        for (member, answer), weight in zip(self._answers_of_parts(), weights, strict=True):
            vote = graph(
                "Gather", np.searchsorted(classes, member.classes_), answer.choices[0].codes
            )
            ballots.append(graph("Where", graph("Equal", vote, np.arange(n_classes)), weight, 0.0))
        return self._softmax(self._add(ballots))

    def _median(self) -> Answer:
        """The lowest prediction at which the running weight reaches half of all."""
        graph, model, weights = self.graph, self.estimator._model, self.estimator._weights
        if model is None:
            predictions = graph.join([answer.values for _, answer in self._answers_of_parts()])
        else:
            values, trees = model.trees.leaf_values[:, 0], tree_of_leaf(model.trees)
            predictions = self._sum(one_target_each(values, trees, len(weights)))
        rising, order = graph.sort(predictions, len(weights))
        running = graph("CumSum", graph("Gather", weights, order), 1)
        has_half = graph.as_double(graph("GreaterOrEqual", running, weights.sum() / 2))
        return Answer(graph("GatherElements", rising, graph("ArgMax", has_half, axis=1), axis=1), 1)
