"""The part of the docstring that the BoostedTrees estimators share."""

SHARED_DOC = """n_estimators : int or "auto", default="auto"
        The number of rounds; under early stopping, the most. Giving it also makes every other
        "auto" that of a plain booster. `settings_` shows what each "auto" became.
    learning_rate : float or "auto", default="auto"
        Each leaf's value is multiplied by this.
    max_leaf_nodes, max_depth : int, None or "auto", default="auto"
        The most leaves in a tree, and the most splits above a leaf. None sets no limit.
    min_samples_leaf : int or "auto", default="auto"
        The fewest rows in a leaf, whatever their weights.
    min_child_weight : float, None or "auto", default="auto"
        The least sum of hessians in a leaf. None is a thousandth of a typical row's weight.
    min_split_gain : float or "auto", default="auto"
        The least gain of a split, as LightGBM and XGBoost measure it.
    max_bins : int or "auto", default="auto"
        The most bins for a numeric feature's values, up to 65,535.
    l1_regularization, l2_regularization : float or "auto", default="auto"
        Taken off the size of a leaf's sum of gradients, and added to its sum of hessians.
    max_delta_step : float, None or "auto", default="auto"
        The largest size of a leaf's value before the learning rate. None or 0 leaves only the cap
        of 20 on scores that are logarithms.
    subsample : float or "auto", default="auto"
        The share of the rows that each tree is grown on.
    sampling : "uniform", "goss", "mvs" or "auto", default="auto"
        How they are drawn. "goss" and "mvs" prefer rows with large gradients, and reweight.
    max_features, max_features_per_tree : float or "auto", default="auto"
        The share of the features that each split, and each tree, may choose from.
    grow_policy : "leafwise", "depthwise" or "auto", default="auto"
        Split the leaf with the highest gain first, or the shallowest.
    multi_strategy : "one_output_per_tree", "multi_output_tree" or "auto", default="auto"
        With several classes or outputs: a tree for each in a round, or one with vector leaves.
    monotonic_cst : array-like, dict or None, default=None
        For each feature, by position or name: 1 if predictions may only rise with it, -1 if they
        may only fall, else 0. Not for more than two classes.
    interaction_cst : "pairwise", "no_interactions", list or None, default=None
        Groups of feature positions; a branch uses the features of one group only.
    n_members : int or "auto", default="auto"
        Boosters whose raw scores are averaged. Each leaves out its own fold, and stops on it;
        with "auto", half of them instead repeat the others' rounds on all rows.
    derived_columns : bool or "auto", default="auto"
        Whether trees may also split on sums, products and ratios of numeric columns, and on counts
        and target statistics of categorical ones. "auto" is yes where early stopping alone sets
        the rounds, except for ranking. It takes 200 rows or more.
    offset_column : str, int or None, default=None
        A numeric column of `X` that is added to the raw score and never split on.
    early_stopping : bool or "auto", default="auto"
        Stop when the score stalls, and keep the best round. "auto" means yes, unless the rows are
        very few, or `n_estimators` is given and nothing else asks for stopping.
    validation_fraction : float, int, None or "auto", default="auto"
        The share or number of rows that a member holds out. None watches the training rows.
    n_iter_no_change : int or "auto", default="auto"
        Stop after this many rounds that have not improved the score by `tol`.
    scoring : "loss", str, callable or None, default="loss"
        What early stopping watches: the loss, a scikit-learn scorer, or `score` for None.
    cv : int, splitter, list of splits or None, default=None
        Each member's training and validation rows, in place of random ones. The members take the
        last splits.
    tol : float, default=1e-7
        In units of the score. At the default or below, it shrinks with a first score below 1.
    time_limit : float or None, default=None
        Seconds after which no more rounds begin. The members share them; each makes one round.
    warm_start : bool, default=False
        Continue from the last fit, up to `n_estimators` rounds in all.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        By default, the string and category columns. Otherwise names, positions or a mask.
    n_jobs : int or None, default=None
        Threads for fitting and predicting. None means the value of an enclosing
        `joblib.parallel_config`, else this process's share of the cores. Never changes a result.
    random_state : int, RandomState or None, default=None
        Draws the folds, and the samples of rows and features.
    verbose : int, default=0
        1 draws a progress bar; 2 also shows the score that early stopping watches.

    Attributes
    ----------
    settings_ : dict
        The value that each tunable parameter had; a list where the members differ.
    derived_columns_ : list of str
        What the model computes from the columns of `X`.
    n_iter_ : int
        The number of rounds kept, in the longest member.
    member_rounds_ : ndarray of shape (n_members,)
    n_trees_per_iteration_ : int
    do_early_stopping_ : bool
    train_score_, validation_score_ : ndarray of shape (n_iter_ + 1,)
        The members' mean score before the first round and after each; higher is better. They are
        empty with neither early stopping nor `X_val`. Many training rows are scored by a sample.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Shares of the total gain.
    is_categorical_ : ndarray of shape (n_features_in_,), or None if no feature is
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if all columns were named by strings."""
