"""Drop-ins for scikit-learn's decision trees."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.metadata_routing import UNUSED

from ensembles.bagging.cart import CartGrower
from ensembles.data import Schema, row_weights
from ensembles.estimators import cart_docs as docs
from ensembles.estimators import cart_fit
from ensembles.estimators import parameters as rule
from ensembles.estimators.averaged import Averaged, AveragedClassifier, AveragedRegressor
from ensembles.model.averaged import AveragedModel, TreeView
from ensembles.model.pruning import pruning_path

_RULES = {**cart_fit.TREE_RULES, "splitter": rule.one_of("best", "random")}
_SPLITTER_DOC = """splitter : "best" or "random", default="best"
        Whether a feature offers its exact best cut, or one drawn at random."""


class DecisionTree(Averaged):
    """With ``check_input=False``, a method expects no feature names. Values are always checked."""

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    _rules: ClassVar[dict[str, rule.Rule]]
    criterion: str
    max_features: float | str | None
    categorical_features: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            Rows of weight zero have no effect.
        check_input : bool, default=True
            Whether to keep the feature names, to check later input against.

        Returns
        -------
        self
        """
        rule.check_parameters(self, self._rules)
        schema, table = Schema.fit(X, self.categorical_features)
        targets = cart_fit.Targets.of(y, table.n_rows, self.criterion)
        weights = row_weights(sample_weight, table.n_rows)
        weights = targets.weigh(getattr(self, "class_weight", None), weights)
        rows, weights = cart_fit.positive_rows(weights)
        values = targets.for_grower(rows, self.criterion)
        settings = cart_fit.cart_settings(self, schema, len(values), targets.widths)
        grower = CartGrower(cart_fit.rank(table, schema, rows, self.n_jobs), settings)
        tree = grower.grow(values, weights, seed=self._seed())
        schema = schema if check_input else replace(schema, names=None)
        self._adopt_model(AveragedModel(schema, tree, targets.widths), targets.classes)
        return self

    def _seed(self) -> int:
        """An int is used as it is, so a forest's member can be grown again from its parameters."""
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**32 - 1, dtype="u8"))

    def _adopt_model(self, model: AveragedModel, classes: list[np.ndarray] | None) -> None:
        self.max_features_ = cart_fit.count_features(self.max_features, model.schema.n_features)
        super()._adopt_model(model, classes)

    @property
    def tree_(self) -> TreeView:
        """The nodes as read-only arrays."""
        return self._fitted_model().nodes[0]

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The node of `tree_` that is each row's leaf."""
        return self._fitted_model().apply(self._encode(X, check_input), self.n_jobs).ravel()

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A sparse matrix of shape (n_samples, n_nodes), with ones at the nodes a row passes."""
        return self._fitted_model().decision_path(self._encode(X, check_input), self.n_jobs)[0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree with the arguments of `fit`, and prune it step by step.

        Returns
        -------
        Bunch
            `ccp_alphas` has the least `ccp_alpha` for each step, and `impurities` the total
            impurity of the leaves after it.
        """
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned.tree_.trees)
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class DecisionTreeClassifier(AveragedClassifier, DecisionTree):
    __doc__ = f"""A decision tree, for classes.

    Parameters
    ----------
    {docs.CLASS_CRITERION}
    {_SPLITTER_DOC}
    {docs.MAX_FEATURES.format(None)}
    {docs.TREE}
    {docs.TREE_CLASS_WEIGHT}

    {docs.TREE_ATTRIBUTES}
    {docs.CLASSES}
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}
    _rules: ClassVar = {
        **_RULES,
        "criterion": cart_fit.CLASS_CRITERION,
        "class_weight": rule.one_of("balanced") | cart_fit.CLASS_WEIGHT,
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The likeliest class of each row, with a column for each output if there are several."""
        return self._predictions(self._means(X, check_input))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the weight in a row's leaf; a list for several outputs."""
        return self._probabilities(self._means(X, check_input))


class DecisionTreeRegressor(AveragedRegressor, DecisionTree):
    __doc__ = f"""A decision tree, for numbers.

    Parameters
    ----------
    {docs.NUMBER_CRITERION}
    {_SPLITTER_DOC}
    {docs.MAX_FEATURES.format(None)}
    {docs.TREE}

    {docs.TREE_ATTRIBUTES}
    """

    _rules: ClassVar = {**_RULES, "criterion": cart_fit.NUMBER_CRITERION}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The value of each row's leaf, with a column for each output if there are several."""
        return self._predictions(self._means(X, check_input))
