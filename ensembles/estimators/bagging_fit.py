"""The fit that the two bagging estimators share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from ensembles.bagging.bootstrap import Sampling
from ensembles.bagging.foreign import Recipe, call_member, run_tasks
from ensembles.bagging.left_out import Bag, score_curve
from ensembles.bagging.members import Members
from ensembles.bagging.out_of_bag import out_of_bag_score
from ensembles.bagging.patches import Pasting, Subspaces, weighted_draw
from ensembles.data import Schema, Table, take_rows
from ensembles.estimators import cart_fit, meta
from ensembles.estimators import parameters as rule
from ensembles.estimators.base import progress
from ensembles.estimators.cart_fit import Targets
from ensembles.estimators.decision_tree import DecisionTree
from ensembles.estimators.explained import ExplainedMean
from ensembles.estimators.forest import MAX_DRAWS, OUT_OF_BAG, check_growth, join_grown
from ensembles.model.averaged import AveragedModel

_SHARE = rule.number(0, 1, "(]", allow_int=False)


class Bagging(ExplainedMean, meta.MetaEnsemble, ABC):
    _rules: ClassVar = {
        **meta.RULES,
        "max_samples": rule.integer(1, MAX_DRAWS) | _SHARE | rule.NONE,
        "max_features": rule.integer(1) | _SHARE,
        "bootstrap": rule.BOOLEAN,
        "bootstrap_features": rule.BOOLEAN,
        "oob_score": rule.BOOLEAN,
        "warm_start": rule.BOOLEAN,
        "verbose": rule.VERBOSE,
    }
    _samplings: list[Sampling]
    _widths: tuple[int, ...]
    estimators_features_: list[np.ndarray]

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.bootstrap_features = bootstrap_features
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            A regressor also takes a column for each of several outputs.
        sample_weight : array-like of shape (n_samples,), default=None
            The odds of drawing each row. Rows of weight zero have no effect.
        **fit_params
            For the members' `fit`, if metadata routing is enabled.

        Returns
        -------
        self
        """
        rule.check_parameters(self, self._rules)
        keywords, tree = self._routed("fit", "fit", fit_params), self._own_tree()
        is_warm = bool(self.warm_start) and "_model" in vars(self)
        self._check_settings(is_warm, tree, sample_weight)
        draft = copy(self)
        for name in OUT_OF_BAG:
            draft.__dict__.pop(name, None)
        if not is_warm:
            draft._seeds, draft._samplings, draft.estimators_features_ = [], [], []
            draft._model, draft._foreign = None, []

        if tree is None:
            X = draft._foreign_input(X, is_first=not is_warm)
            n_rows, n_features = X.shape
        else:
            schema, X = draft._read(X, tree)
            n_rows, n_features = X.n_rows, schema.n_features
        targets = draft._learn_targets(y, n_rows, is_warm)
        if is_warm and targets.widths != self._widths:
            raise ValueError(f"y had {len(self._widths)} outputs before, and must keep them.")
        sampling = self._sampling(n_rows, sample_weight)
        subspaces, seeds = self._subspaces(n_features), self._draw_seeds()[len(draft._seeds) :]
        features = [subspaces.features(seed) for seed in seeds]
        if tree is None and draft._frame_library:  # a frame cannot hold a name twice
            features = [np.unique(drawn) for drawn in features]

        with progress(self.verbose, self, self.n_estimators, len(draft._seeds)) as bar:
            if tree is None:
                fitted = self._fit_foreign(X, targets, keywords, sampling, seeds, features, bar)
                draft._foreign = [*draft._foreign, *fitted]
            elif seeds:
                members = self._members(tree, schema, X, targets, sampling, subspaces)
                parts = [draft._model.trees] if draft._model else []
                parts.append(members.grow(seeds, self.n_jobs, bar))
                trees = join_grown(parts, schema, targets.widths)
                model = AveragedModel(schema, trees, targets.widths)
                draft._adopt_trees(model, tree, n_earlier=len(draft._seeds))
        draft.estimator_, draft._widths = self._base(), targets.widths
        draft._seeds = [*draft._seeds, *seeds]
        draft._samplings = [*draft._samplings, *[sampling] * len(seeds)]
        draft.estimators_features_ = [*draft.estimators_features_, *features]
        if self.oob_score:
            draft._score_out_of_bag(X, targets, sampling)
        draft._learn_uncertainty(X, targets, len(draft._seeds) - len(seeds))
        self.__dict__ = draft.__dict__
        return self

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, with repeats."""
        self._fitted_model()
        return [each.rows(seed) for each, seed in zip(self._samplings, self._seeds, strict=True)]

    @property
    def _bags(self) -> list[Bag]:
        return list(zip(self._samplings, self._seeds, strict=True))

    @property
    def feature_importances_(self) -> np.ndarray:
        """For decision trees, each feature's share of the total fall in impurity."""
        model = self._trees_for("feature_importances_")
        return model.trees.importances(model.schema.n_features)

    def get_metadata_routing(self) -> MetadataRouter:
        """Get the router that passes metadata on to the members."""
        base, mapping = self._base(), MethodMapping()
        averaged = "predict_proba" if hasattr(base, "predict_proba") else "predict"
        logged = "predict_log_proba" if hasattr(base, "predict_log_proba") else averaged
        for caller, callee in [
            ("fit", "fit"),
            ("decision_function", "decision_function"),
            ("predict", averaged),
            ("predict_proba", averaged),
            ("predict_log_proba", logged),
        ]:
            mapping.add(caller=caller, callee=callee)
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(estimator=base, method_mapping=mapping)

    @abstractmethod
    def _learn_targets(self, y: Any, n_rows: int, is_warm: bool) -> Targets:
        """Set what follows from `y`."""

    @abstractmethod
    def _member_method(self) -> str:
        """The method of foreign members whose results are averaged."""

    @abstractmethod
    def _as_values(self, member: Any, output: np.ndarray, method: str) -> np.ndarray:
        """What a foreign member adds to the mean, shaped (n_rows, n_values)."""

    @abstractmethod
    def _adopt_out_of_bag(self, means: np.ndarray, targets: Targets) -> Any:
        """Keep the out-of-bag predictions, and return the function that scores some rows."""

    def _learn_uncertainty(self, X: Any, targets: Targets, n_earlier: int) -> None:
        """Keep what intervals need."""

    def _routed(self, caller: str, callee: str, params: dict[str, Any]) -> dict[str, Any]:
        if not params:
            return {}
        if not get_config()["enable_metadata_routing"]:
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.{caller} is only "
                "supported if enable_metadata_routing=True, which you can set using "
                f"`sklearn.set_config`. Extra parameters passed are: {set(params)}"
            )
        return dict(process_routing(self, caller, **params).estimator[callee])

    def _check_settings(self, is_warm: bool, tree: DecisionTree | None, weights: Any) -> None:
        if self.oob_score and not self.bootstrap:
            raise ValueError("Out of bag estimation only available if bootstrap=True")
        if self.oob_score and self.warm_start:
            raise ValueError("Out of bag estimate only available if warm_start=False")
        if weights is not None and not self.bootstrap:
            warnings.warn(
                f"When fitting {type(self).__name__} with sample_weight it is recommended to use "
                "bootstrap=True, got False. The weights only set the odds of drawing each row.",
                stacklevel=3,
            )
        if is_warm and (tree is None) != (self._model is None):
            raise ValueError("warm_start cannot mix decision trees with other estimators.")
        if is_warm:
            check_growth(self.n_estimators, len(self._seeds))

    def _read(self, X: Any, tree: DecisionTree) -> tuple[Schema, Table]:
        if self._model:
            return self._model.schema, self._encode(X)
        return Schema.fit(X, tree.categorical_features)

    def _sampling(self, n_rows: int, sample_weight: Any) -> Sampling:
        kind = Sampling if self.bootstrap else Pasting
        sampling = kind(n_rows, *meta.drawable_rows(sample_weight, n_rows), n_draws=None)
        n_draws = _count(1.0 if self.max_samples is None else self.max_samples, sampling.n_kept)
        if not self.bootstrap and n_draws > sampling.n_kept:
            raise ValueError(
                f"Effective max_samples={n_draws} must be <= n_samples={sampling.n_kept} to be "
                "able to sample without replacement."
            )
        return replace(sampling, n_draws=n_draws)

    def _subspaces(self, n_features: int) -> Subspaces:
        n_draws = _count(self.max_features, n_features)
        if n_draws > n_features:
            raise ValueError(f"max_features must be <= n_features, which is {n_features}.")
        return Subspaces(n_features, n_draws, bool(self.bootstrap_features))

    def _members(
        self,
        tree: Any,
        schema: Schema,
        table: Table,
        targets: Targets,
        sampling: Sampling,
        subspaces: Subspaces,
    ) -> Members:
        kept, weights_for = sampling.kept, sampling.member_weights
        values = targets.for_grower(kept, tree.criterion)
        settings = cart_fit.cart_settings(tree, schema, len(values), targets.widths, is_exact=False)
        n_tried = cart_fit.count_features(tree.max_features, subspaces.n_draws)
        if getattr(tree, "class_weight", None) is not None:
            weights_for = partial(weighted_draw, sampling, _class_factors(tree, targets, kept))
        ranked = cart_fit.rank(table, schema, kept, self.n_jobs)
        settings = replace(settings, max_features=n_tried)
        return Members(ranked, settings, values, weights_for, subspaces.features)

    def _fit_foreign(
        self,
        X: Any,
        targets: Targets,
        keywords: dict[str, Any],
        sampling: Sampling,
        seeds: list[int],
        features: list[np.ndarray],
        bar: Any,
    ) -> Iterator[Any]:
        base = self._base()
        if get_config()["enable_metadata_routing"]:
            takes_weights = bool(get_routing_for_object(base).consumes("fit", ["sample_weight"]))
        else:
            takes_weights = has_fit_parameter(base, "sample_weight")
        recipe = Recipe(base, sampling, takes_weights, meta.input_tags(base).pairwise)
        y = targets.values[:, 0] if len(targets.widths) == 1 else targets.values
        y = y if targets.classes is None else y.astype(np.intp)
        tasks = ((recipe, X, y, keywords, *patch) for patch in zip(seeds, features, strict=True))
        for member in run_tasks(Recipe.fit, tasks, self.n_jobs):
            yield member
            if bar is not None:
                bar.update()

    def _call_members(
        self, X: Any, caller: str, method: str, params: dict[str, Any]
    ) -> Iterator[np.ndarray]:
        keywords, X = self._routed(caller, method, params), self._foreign_input(X)
        pairs = zip(self._foreign, self.estimators_features_, strict=True)
        tasks = ((member, method, X, features, keywords) for member, features in pairs)
        return run_tasks(call_member, tasks, self.n_jobs)

    def _member_values(
        self, X: Any, caller: str, method: str, params: dict[str, Any]
    ) -> Iterator[np.ndarray]:
        outputs = self._call_members(X, caller, method, params)
        for member, output in zip(self._foreign, outputs, strict=True):
            yield self._as_values(member, output, method)

    def _means(self, X: Any, caller: str, params: dict[str, Any]) -> np.ndarray:
        """Shaped (n_rows, n_values)."""
        model = self._fitted_model()
        if model is None:
            values = self._member_values(X, caller, self._member_method(), params)
            return sum(values, np.zeros(1)) / len(self._foreign)
        self._routed(caller, "predict", params)  # which refuses any, since trees request none
        means = model.averager.predict_few(X)
        return model.predict(self._encode(X), self.n_jobs) if means is None else means

    def _score_out_of_bag(self, X: Any, targets: Targets, sampling: Sampling) -> None:
        in_bag = np.array([sampling.in_bag(seed) for seed in self._seeds])
        if self._model is not None:
            means = copy(self._model).predict(X, self.n_jobs, in_bag)
            truth = targets.values, targets.classes is not None
            self.oob_curve_ = score_curve(self._model, self._bags, X, *truth, self.n_jobs)
        else:
            sums, counts = np.zeros((sampling.n_rows, sum(targets.widths))), np.zeros(X.shape[0])
            method, patches = self._member_method(), self.estimators_features_
            for member, features, bits in zip(self._foreign, patches, in_bag, strict=True):
                rows = np.flatnonzero(np.unpackbits(~bits, count=len(sums), bitorder="little"))
                if len(rows):
                    output = call_member(member, method, take_rows(X, rows), features, {})
                    sums[rows] += self._as_values(member, output, method)
                    counts[rows] += 1
            means = sums / np.where(counts, counts, np.nan)[:, np.newaxis]
        score_rows = self._adopt_out_of_bag(means, targets)
        self.oob_score_ = out_of_bag_score(means, sampling.kept, score_rows)

    def _member_features(self, number: int) -> np.ndarray:
        return self.estimators_features_[number]


def _count(size: Any, n_items: int) -> int:
    return int(size) if isinstance(size, Integral) else max(1, int(size * n_items))


def _class_factors(tree: Any, targets: Targets, kept: np.ndarray | None) -> Any:
    """Members learn positions in `classes_`, so keys are those, unless they can only be labels."""
    n_classes, class_weight = targets.widths[0], tree.class_weight
    classes = targets.classes
    if isinstance(class_weight, Mapping) and set(class_weight) <= set(range(n_classes)):
        classes = [np.arange(n_classes)]
    codes = targets.values if kept is None else targets.values[kept]
    return Targets(codes, classes).weigh(class_weight, None)
