"""The fit and the members that random forests and extra trees share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state

from ensembles.bagging.bootstrap import Sampling, balance, balanced_draw
from ensembles.bagging.cart import CartSettings
from ensembles.bagging.left_out import score_curve
from ensembles.bagging.members import Members
from ensembles.bagging.out_of_bag import out_of_bag_score
from ensembles.data import Schema, Table, row_weights
from ensembles.estimators import cart_fit
from ensembles.estimators import parameters as rule
from ensembles.estimators.averaged import Averaged, AveragedClassifier, AveragedRegressor
from ensembles.estimators.base import progress
from ensembles.estimators.cart_fit import Targets
from ensembles.estimators.decision_tree import (
    DecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from ensembles.estimators.member_list import MemberCache
from ensembles.estimators.uncertain import BaggedIntervals, Quantiles
from ensembles.model.averaged import AveragedModel
from ensembles.model.trees import Trees
from ensembles.uncertainty.quantiles import LeafSampler, LeafSamples

MAX_SEED = 2**31 - 1
MAX_DRAWS = 2**31 - 1

_RULES = {
    **cart_fit.TREE_RULES,
    "n_estimators": rule.integer(1),
    "bootstrap": rule.BOOLEAN,
    "oob_score": rule.BOOLEAN | rule.CALLABLE,
    "verbose": rule.VERBOSE,
    "warm_start": rule.BOOLEAN,
    "max_samples": (
        rule.integer(1, MAX_DRAWS) | rule.number(0, ends="()", allow_int=False) | rule.NONE
    ),
}
OUT_OF_BAG = ("oob_score_", "oob_curve_", "oob_prediction_", "oob_decision_function_")


class Forest(Averaged, ABC):
    _rules: ClassVar[dict[str, rule.Rule]]
    _tree_type: ClassVar[type[DecisionTree]]
    _splitter: ClassVar[str]
    estimator_params: ClassVar = (
        "criterion",
        *(name for name in cart_fit.TREE_RULES if name != "n_jobs"),
    )

    _bags: list[tuple[Sampling, int]]  # each tree's sampling and seed
    _members: MemberCache
    estimator_: DecisionTree

    n_estimators: int
    criterion: str
    bootstrap: bool
    oob_score: Any
    max_samples: float | None
    categorical_features: Any
    warm_start: bool
    verbose: int
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            With `bootstrap`, the odds of drawing each row. Rows of weight zero have no effect.

        Returns
        -------
        self
        """
        self._check_arguments(y)
        earlier = self._model if self.warm_start and "_model" in vars(self) else None
        if earlier:
            schema, table = earlier.schema, self._encode(X)
        else:
            schema, table = Schema.fit(X, self.categorical_features)
        targets = Targets.of(y, table.n_rows, self.criterion, self._classes() if earlier else None)
        self._check_outputs(y, targets)
        sampling = self._sampling(targets, row_weights(sample_weight, table.n_rows))
        if earlier:
            self._check_warm_start(targets, sampling)

        bags = self._bags if earlier else []
        seeds = check_random_state(self.random_state).randint(MAX_SEED, size=self.n_estimators)
        new_seeds = seeds[len(bags) :].tolist()
        parts = [earlier.trees] if earlier else []
        samples = None
        if new_seeds:
            grown, samples = self._grow(schema, table, targets, sampling, new_seeds)
            parts.append(grown)
        trees = join_grown(parts, schema, targets.widths)

        draft = copy(self)
        draft._adopt_model(AveragedModel(schema, trees, targets.widths), targets.classes)
        draft._bags = [*bags, *((sampling, seed) for seed in new_seeds)]
        draft.estimator_, draft._members = self.estimator, MemberCache()
        for name in OUT_OF_BAG:
            draft.__dict__.pop(name, None)
        if self.oob_score:
            draft._score_out_of_bag(table, targets, sampling.kept)
        draft._learn_uncertainty(table, targets, samples, len(bags))
        self.__dict__ = draft.__dict__
        return self

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree with the members' parameters."""
        parameters = {name: getattr(self, name) for name in self.estimator_params}
        return self._tree_type(splitter=self._splitter, n_jobs=self.n_jobs, **parameters)

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The trees, as views. As in scikit-learn, they predict positions in `classes_`."""
        model = self._fitted_model()
        return self._members.get(partial(self._make_members, model))

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, with repeats."""
        self._fitted_model()
        return [sampling.rows(seed) for sampling, seed in self._bags]

    def __len__(self) -> int:
        return len(self._fitted_model().trees)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[DecisionTree]:
        return iter(self.estimators_)

    def apply(self, X: Any) -> np.ndarray:
        """The node that is each row's leaf in each tree, shaped (n_samples, n_estimators)."""
        return self._fitted_model().apply(self._encode(X), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[csr_matrix, np.ndarray]:
        """Find the nodes that each row passes.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Where each tree's columns start.
        """
        return self._fitted_model().decision_path(self._encode(X), self.n_jobs)

    def _classes(self) -> list[np.ndarray] | None:
        classes = getattr(self, "classes_", None)
        return [classes] if isinstance(classes, np.ndarray) else classes

    def _make_members(self, model: AveragedModel) -> Iterator[DecisionTree]:
        codes = self._classes() and [np.arange(width, dtype=float) for width in model.widths]
        for member, (_, seed) in zip(model.members(), self._bags, strict=True):
            tree = copy(self.estimator_)
            tree.random_state = seed
            tree._adopt_model(member, codes)
            yield tree

    def _check_arguments(self, y: Any) -> None:
        rule.check_parameters(self, self._rules)
        if issparse(y):
            raise ValueError("sparse multilabel-indicator for y is not supported. Use y.toarray().")
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`."
            )
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True")

    def _check_outputs(self, y: Any, targets: Targets) -> None:
        widths = targets.widths
        if len(widths) == 1 and len(getattr(y, "shape", ())) == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. Please change the "
                "shape of y to (n_samples,), for example using ravel().",
                DataConversionWarning,
                stacklevel=3,
            )
        if self.oob_score and targets.classes and len(widths) > 1 and set(widths) != {2}:
            raise ValueError(
                "The type of target cannot be used to compute OOB estimates: with several "
                "outputs, each must have two classes. Set oob_score=False."
            )

    def _check_warm_start(self, targets: Targets, sampling: Sampling) -> None:
        if len(targets.widths) != self.n_outputs_:
            raise ValueError(
                f"y has {len(targets.widths)} outputs, but had {self.n_outputs_} before."
            )
        if self.oob_score and any(old.n_rows != sampling.n_rows for old, _ in self._bags):
            raise ValueError(
                "oob_score needs the same rows in every warm start, but their number has changed."
            )
        check_growth(self.n_estimators, len(self._bags))
        if isinstance(getattr(self, "class_weight", None), str):
            warnings.warn(
                'class_weight presets "balanced" or "balanced_subsample" are not recommended for '
                "warm_start if the fitted data differs from the full dataset. Pass a dict.",
                stacklevel=3,
            )

    def _balances_each_sample(self) -> bool:
        return self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"

    def _sampling(self, targets: Targets, weights: np.ndarray | None) -> Sampling:
        class_weight = getattr(self, "class_weight", None)
        if not isinstance(class_weight, str):
            weights = targets.weigh(class_weight, weights)
        elif not self._balances_each_sample():
            weights = balance(targets.values, weights)
        sampling = Sampling(len(targets.values), *cart_fit.positive_rows(weights), n_draws=None)
        if not self.bootstrap:
            return sampling
        size = 1.0 if self.max_samples is None else self.max_samples
        n_draws = size if isinstance(size, Integral) else size * sampling.n_kept
        if n_draws > MAX_DRAWS:
            raise ValueError(f"max_samples={size} asks for more than {MAX_DRAWS} draws. Lower it.")
        return replace(sampling, n_draws=max(1, int(n_draws)))

    def _grow(
        self, schema: Schema, table: Table, targets: Targets, sampling: Sampling, seeds: list[int]
    ) -> tuple[Trees, LeafSamples | None]:
        kept, weights_for = sampling.kept, sampling.member_weights
        values = targets.for_grower(kept, self.criterion)
        settings = cart_fit.cart_settings(
            self.estimator, schema, len(values), targets.widths, is_exact=False
        )
        if self._balances_each_sample():
            codes = targets.values if kept is None else targets.values[kept]
            weights_for = partial(balanced_draw, sampling, codes)
        ranked = cart_fit.rank(table, schema, kept, self.n_jobs)
        n_trees, sampler = self.n_estimators, self._leaf_sampler(values, seeds, settings)
        members = Members(ranked, settings, values, weights_for, observe=sampler)
        with progress(self.verbose, self, n_trees, n_trees - len(seeds)) as bar:
            trees = members.grow(seeds, self.n_jobs, bar)
        return trees, sampler.join(members.notes) if sampler else None

    def _leaf_sampler(
        self, targets: np.ndarray, seeds: list[int], settings: CartSettings
    ) -> LeafSampler | None:
        return None

    def _learn_uncertainty(
        self, table: Table, targets: Targets, samples: LeafSamples | None, n_earlier: int
    ) -> None:
        """Keep what quantiles and intervals need."""

    def _score_out_of_bag(self, table: Table, targets: Targets, kept: np.ndarray | None) -> None:
        in_bag = np.array([sampling.in_bag(seed) for sampling, seed in self._bags])
        # A copy of the model, so that only a forest that goes on to predict keeps the packed form.
        means = copy(self._model).predict(table, self.n_jobs, in_bag)
        self.oob_score_ = out_of_bag_score(means, kept, self._adopt_out_of_bag(means, targets))
        truth = targets.values, targets.classes is not None
        self.oob_curve_ = score_curve(self._model, self._bags, table, *truth, self.n_jobs)

    @abstractmethod
    def _adopt_out_of_bag(self, means: np.ndarray, targets: Targets) -> Any:
        """Keep the out-of-bag predictions, and return the function that scores some rows."""


def check_growth(n_estimators: int, n_fitted: int) -> None:
    """For a warm start."""
    if n_estimators < n_fitted:
        raise ValueError(
            f"n_estimators={n_estimators} must be larger or equal to "
            f"len(estimators_)={n_fitted} when warm_start==True"
        )
    if n_estimators == n_fitted:
        message = "Warm-start fitting without increasing n_estimators does not fit new trees."
        warnings.warn(message, stacklevel=4)


def join_grown(parts: list[Trees], schema: Schema, widths: tuple[int, ...]) -> Trees:
    """A warm start may change the criterion or the constraints, and so what a tree stores."""
    if len({part.split_value is None for part in parts}) > 1:
        for number, part in enumerate(parts):
            views = AveragedModel(schema, part, widths).nodes
            values = np.concatenate([view.value[view.split_nodes] for view in views])
            parts[number] = replace(part, split_value=values.reshape(len(values), sum(widths)))
    return parts[0] if len(parts) == 1 else Trees.join(parts, schema.is_categorical)


class ForestClassifier(AveragedClassifier, Forest):
    _tree_type = DecisionTreeClassifier
    _rules: ClassVar = {
        **_RULES,
        "criterion": cart_fit.CLASS_CRITERION,
        "class_weight": rule.one_of("balanced", "balanced_subsample") | cart_fit.CLASS_WEIGHT,
    }

    def _adopt_out_of_bag(self, means: np.ndarray, targets: Targets) -> Any:
        truth, widths = targets.values, targets.widths
        if len(widths) == 1:
            shares, truth = means, truth[:, 0]
        else:
            shares = means.reshape(len(means), -1, 2).transpose(0, 2, 1)
        self.oob_decision_function_ = shares
        score = self.oob_score if callable(self.oob_score) else accuracy_score
        # As in scikit-learn, the metric sees positions in `classes_`.
        return lambda rows: score(truth[rows].astype(np.intp), shares[rows].argmax(axis=1))


class ForestRegressor(Quantiles, BaggedIntervals, AveragedRegressor, Forest):
    _tree_type = DecisionTreeRegressor
    _rules: ClassVar = {
        **_RULES,
        "criterion": cart_fit.NUMBER_CRITERION,
        "max_leaf_samples": rule.one_of("auto") | rule.integer(1) | rule.NONE,
    }
    max_leaf_samples: int | str | None

    def _leaf_sampler(
        self, targets: np.ndarray, seeds: list[int], settings: CartSettings
    ) -> LeafSampler | None:
        if settings.n_outputs > 1:
            return None
        numbers = {seed: n for n, seed in enumerate(seeds, self.n_estimators - len(seeds))}
        limits = self.n_estimators, self.max_leaf_samples, bool(settings.monotone.any())
        return LeafSampler(np.ascontiguousarray(targets[:, 0]), numbers, *limits)

    def _learn_uncertainty(
        self, table: Table, targets: Targets, samples: LeafSamples | None, n_earlier: int
    ) -> None:
        earlier = self._leaf_samples if n_earlier else None
        if earlier and samples:
            samples = earlier.followed_by(samples, self._model.trees)
        self._leaf_samples = samples or earlier
        self._calibrate_out_of_bag(self._bags, n_earlier, table, targets.values)

    def _bagged_criterion(self) -> str:
        return str(self.estimator_.criterion)

    def _adopt_out_of_bag(self, means: np.ndarray, targets: Targets) -> Any:
        truth = self._predictions(targets.values)
        self.oob_prediction_ = predictions = self._predictions(means)
        score = self.oob_score if callable(self.oob_score) else r2_score
        return lambda rows: score(truth[rows], predictions[rows])
