"""What bagging and AdaBoost share: members that are this package's trees, or any estimator."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn import tree as sklearn_tree
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import InputTags, Tags, check_random_state, get_tags
from sklearn.utils.validation import validate_data

from ensembles.bagging.foreign import MAX_SEED, as_frame, from_records, library_to_keep
from ensembles.data import Table, row_weights
from ensembles.data.source import is_records
from ensembles.estimators import parameters as rule
from ensembles.estimators.base import Estimator
from ensembles.estimators.cart_fit import positive_rows
from ensembles.estimators.decision_tree import (
    DecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from ensembles.estimators.member_list import MemberCache, MemberSequence
from ensembles.model.averaged import AveragedModel

RULES = {
    **rule.COMMON_RULES,
    "estimator": rule.with_methods("fit", "predict") | rule.NONE,
    "n_estimators": rule.integer(1),
}
SHARED_DOC = """categorical_features : "from_dtype", names, positions, a mask or None, \
default="from_dtype"
        For decision trees, the features that are split by sets of levels. The default leaves
        the choice to the tree's own parameter.
    random_state : int, RandomState or None, default=None
        For all draws, and for each member's own ``random_state``."""
SHARED_ATTRIBUTES = """estimator_ : estimator
        The estimator that the members are copies of.
    estimators_ : list of estimators
        For decision trees, read-only views of the model.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had names.
    is_categorical_ : ndarray of bool, or None"""


class MetaEnsemble(MemberSequence, MetaEstimatorMixin, Estimator):
    """After a fit, `_model` holds the members if they are trees, and `_foreign` if not."""

    _rules: ClassVar[dict[str, rule.Rule]]
    _default_depth: ClassVar[int | None] = None
    _model: AveragedModel | None
    _foreign: list[Any]
    _frame_library: str | None  # that of the frames that the members get, if they do
    _seeds: list[int]
    _templates: list[DecisionTree]  # for each tree, an unfitted one with its parameters
    _views: MemberCache
    estimator_: Any

    estimator: Any
    n_estimators: int
    categorical_features: Any
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes = input_tags(self._base())
        is_tree = type(self._base()) in self._tree_types()
        tags.input_tags.allow_nan = is_tree or takes.allow_nan
        tags.input_tags.sparse = is_tree or takes.sparse
        return tags

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        model = self._fitted_model()
        return self._foreign if model is None else self._views.get(lambda: self._make_views(model))

    def apply(self, X: Any) -> np.ndarray:
        """For decision trees, the node that is each row's leaf: (n_samples, n_estimators)."""
        return self._trees_for("apply").apply(self._encode(X), self.n_jobs)

    def _tree_types(self) -> tuple[type[DecisionTree], type]:
        if isinstance(self, ClassifierMixin):
            return DecisionTreeClassifier, sklearn_tree.DecisionTreeClassifier
        return DecisionTreeRegressor, sklearn_tree.DecisionTreeRegressor

    def _base(self) -> Any:
        if self.estimator is None:
            return self._tree_types()[0](max_depth=self._default_depth)
        return self.estimator

    def _own_tree(self) -> DecisionTree | None:
        """The base as this package's tree, checked; None unless it is exactly a decision tree."""
        base, types, declared = self._base(), self._tree_types(), self.categorical_features
        is_declared = not (isinstance(declared, str) and declared == "from_dtype")
        if type(base) not in types:
            if is_declared:
                raise ValueError(
                    "categorical_features applies only if the estimator is a decision tree, but "
                    f"it is a {type(base).__name__}. Configure the estimator itself."
                )
            return None
        settings = base.get_params()
        if type(base) is not types[0]:
            if settings.get("categorical_features") is None:
                settings["categorical_features"] = "from_dtype"
            if settings["criterion"] == "friedman_mse":  # scikit-learn's old name for it
                settings["criterion"] = "squared_error"
        if is_declared:
            settings["categorical_features"] = declared
        tree = types[0](**settings)
        rule.check_parameters(tree, tree._rules)
        return tree

    def _draw_seeds(self) -> list[int]:
        random = check_random_state(self.random_state)
        return random.randint(MAX_SEED, size=self.n_estimators).tolist()

    def _fitted_model(self) -> AveragedModel | None:
        if "_model" not in vars(self):
            raise self._not_fitted()
        return self._model

    def _trees_for(self, name: str) -> AveragedModel:
        model = self._fitted_model()
        if model is None:
            raise AttributeError(
                f"{name} needs members that are decision trees, but they are of type "
                f"{type(self.estimator_).__name__}."
            )
        return model

    def _adopt_trees(self, model: AveragedModel, tree: DecisionTree, n_earlier: int = 0) -> None:
        """`tree` has the parameters of all but the first `n_earlier` members."""
        earlier = self._templates if n_earlier else []
        self._templates = earlier + [tree] * (len(model.trees) - n_earlier)
        self._adopt(model.schema, _model=model, _views=MemberCache(), _foreign=[])

    def _encode(self, X: Any) -> Table:
        schema = self._trees_for("encoding").schema
        return schema.encode(X, type(self).__name__)

    def _foreign_input(self, X: Any, is_first: bool = False, allow_nd: bool = False) -> Any:
        """An array, as scikit-learn hands to members; but a frame with text stays a frame."""
        if not is_first and is_records(X) and hasattr(self, "feature_names_in_"):
            return from_records(X, tuple(self.feature_names_in_), self._frame_library)
        frame = as_frame(X)
        if is_first:
            self._frame_library = None if frame is None else library_to_keep(frame)
            self.__dict__.update(_model=None, is_categorical_=None)
        if self._frame_library and frame is not None:
            return validate_data(self, X, reset=is_first, skip_check_array=True)
        checks = {"accept_sparse": ["csr", "csc"], "dtype": None, "ensure_all_finite": False}
        return validate_data(self, X, reset=is_first, allow_nd=allow_nd, **checks)

    def _member_classes(self) -> np.ndarray:
        raise NotImplementedError

    def _member_features(self, number: int) -> np.ndarray | None:
        return None

    def _make_views(self, model: AveragedModel) -> Iterator[DecisionTree]:
        classes = [self._member_classes()] if isinstance(self, ClassifierMixin) else None
        for number, member in enumerate(model.members()):
            tree, features = copy(self._templates[number]), self._member_features(number)
            tree.random_state = self._seeds[number]
            tree._adopt_model(member if features is None else _narrowed(member, features), classes)
            yield tree


def drawable_rows(sample_weight: Any, n_rows: int) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows that have weight (None for all), and their weights, whose scale means nothing."""
    weights = row_weights(sample_weight, n_rows)
    return positive_rows(None if weights is None else weights / weights.max())


def input_tags(estimator: Any) -> InputTags:
    return get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else InputTags()


def _narrowed(member: AveragedModel, features: np.ndarray) -> AveragedModel:
    """The same tree, for input that has only `features`, which ascend."""
    columns = tuple(member.schema.columns[feature] for feature in features)
    places = np.searchsorted(features, member.trees.feature).astype(np.int32)
    schema, trees = replace(member.schema, columns=columns), replace(member.trees, feature=places)
    return AveragedModel(schema, trees, member.widths)
