"""The parts of their docstrings that trees and forests share."""

CLASS_CRITERION = """criterion : "gini", "entropy" or "log_loss", default="gini"
        The impurity that splits reduce. The last two are the same."""

NUMBER_CRITERION = """criterion : "squared_error", "absolute_error" or "poisson", \
default="squared_error"
        The impurity that splits reduce. With "absolute_error" a leaf predicts its median."""

MAX_FEATURES = """max_features : int, float, "sqrt", "log2" or None, default={}
        How many random features, or what share of them, a split chooses from. None is all."""

TREE = """max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows, or the least share of them, in a node that is split.
    min_samples_leaf : int or float, default=1
        The fewest rows, or the least share of them, in a leaf.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree. If given, the leaf with the highest gain is split first.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, for a split.
    ccp_alpha : float, default=0.0
        The cost of a leaf in minimal cost-complexity pruning.
    monotonic_cst : array-like or dict of -1, 0 and 1, default=None
        The direction in which the prediction (the second class's probability) follows each
        feature. For one output and at most two classes.
    categorical_features : "from_dtype", names, positions, a mask or None, default="from_dtype"
        The features that are split by sets of levels.
    random_state : int, RandomState or None, default=None
        For all random draws, including the order in which tied features are tried.
    n_jobs : int or None, default=None
        The number of threads; None is all usable cores. It never changes a result."""

FOREST = """n_estimators : int, default=100
        The number of trees.
    bootstrap : bool, default={}
        Whether each tree gets rows drawn with replacement, in proportion to their weights.
    max_samples : int, float or None, default=None
        The number of draws, or their share of the rows that have weight.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by accuracy or R2, or by
        a callable ``(y_true, y_pred) -> float``.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that there are and adds more.
    verbose : int, default=0
        Whether to draw a progress bar."""

LEAF_SAMPLES = """max_leaf_samples : int, "auto" or None, default="auto"
        For `predict_quantiles`, the most targets that a leaf keeps where its targets differ.
        "auto" is one, or more in a small forest. None keeps all, which makes the model larger."""

TREE_CLASS_WEIGHT = """class_weight : dict, list of dicts, "balanced" or None, default=None
        Multiplies each row's weight: by its label's entry, or inversely to its class's size.
        A list has a dict for each output."""

FOREST_CLASS_WEIGHT = """class_weight : dict, list of dicts, "balanced", "balanced_subsample" \
or None, default=None
        Multiplies each row's weight: by its label's entry, or inversely to its class's weight in
        all rows or in each tree's sample. A list has a dict for each output."""

ATTRIBUTES = """Attributes
    ----------
    n_features_in_, n_outputs_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had names.
    is_categorical_ : ndarray of bool, or None
    feature_importances_ : ndarray of shape (n_features,)"""

TREE_ATTRIBUTES = f"""{ATTRIBUTES}
    max_features_ : int
    tree_ : TreeView
        The nodes as read-only arrays, with scikit-learn's names."""

FOREST_ATTRIBUTES = f"""{ATTRIBUTES}
    estimator_ : decision tree
        An unfitted tree with the members' parameters.
    estimators_ : read-only list of decision trees
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_ : float
        Only with `oob_score`.
    oob_curve_ : ndarray of shape (n_points, 2)
        Only with `oob_score`: some numbers of trees, and the accuracy or R2 of so many."""

CLASSES = """classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
        The sorted labels.
    n_classes_ : int, or one for each output"""

OOB_CLASSES = """oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Only with `oob_score`; with a last axis for several outputs. NaN where every tree drew
        the row."""

OOB_NUMBERS = """oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        Only with `oob_score`. NaN where every tree drew the row."""
