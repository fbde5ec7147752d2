"""Answer a parameter of LightGBM or XGBoost with an error that names ours."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

from ensembles.estimators.parameters import InvalidParameterError

Method = TypeVar("Method", bound=Callable[..., Any])

_THEIRS = {
    "n_estimators": (
        "num_iterations num_iteration num_boost_round num_round num_rounds nrounds num_trees "
        "num_tree n_iter max_iter"
    ),
    "learning_rate": "eta shrinkage_rate",
    "max_leaf_nodes": "num_leaves num_leaf max_leaves max_leaf",
    "min_samples_leaf": "min_child_samples min_data_in_leaf min_data_per_leaf min_data",
    "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian min_hessian",
    "min_split_gain": "gamma min_split_loss min_gain_to_split",
    "max_bins": "max_bin",
    "l1_regularization": "reg_alpha lambda_l1",
    "l2_regularization": "reg_lambda lambda_l2 lambda",
    "l1_regularization (XGBoost's alpha), or quantile or huber_delta (LightGBM's)": "alpha",
    "max_delta_step": "max_leaf_output poisson_max_delta_step",
    "subsample, which draws afresh each round": "bagging_fraction bagging_freq subsample_freq",
    "sampling": "sampling_method data_sample_strategy",
    "sampling='goss' with subsample": "top_rate other_rate",
    "sampling='goss' for GOSS; the members are always gradient-boosted trees": (
        "boosting boosting_type booster"
    ),
    "max_features": "colsample_bynode colsample_bylevel feature_fraction_bynode",
    "max_features_per_tree": "colsample_bytree feature_fraction sub_feature",
    "monotonic_cst": "monotone_constraints monotone_constraint",
    "interaction_cst": "interaction_constraints",
    "n_members": "num_parallel_tree",
    "loss": "objective application obj fobj",
    "quantile": "quantile_alpha",
    "tweedie_power": "tweedie_variance_power",
    "huber_delta": "huber_slope",
    "class_weight": "scale_pos_weight is_unbalance",
    "ndcg_at": "eval_at ndcg_eval_at lambdarank_truncation_level",
    "offset_column": "init_score base_margin eval_init_score base_margin_eval_set",
    "n_iter_no_change": "early_stopping_rounds early_stopping_round",
    "tol": "early_stopping_min_delta",
    "scoring": "metric metrics eval_metric feval",
    "warm_start": "init_model xgb_model",
    "categorical_features": "categorical_feature cat_feature enable_categorical feature_types",
    "n_jobs": "num_threads nthread",
    "random_state": "seed random_seed",
    "verbose": "verbosity silent",
    "set_callbacks": "callbacks",
    "fit's X_val and y_val": "eval_set valid_sets evals eval_X eval_y",
    "fit's sample_weight_val": "eval_sample_weight sample_weight_eval_set",
    "fit's groups, with a query id for each row": "group qid",
    "fit's groups_val, with a query id for each row": "eval_group eval_qid",
    "nothing: the number of classes comes from y": "num_class num_classes",
    "nothing: a fit starts from the best constant": "base_score boost_from_average",
    "nothing: NaN and null are missing, so replace your marker by NaN": "missing zero_as_missing",
    "nothing: categorical splits need no tuning": (
        "cat_smooth cat_l2 max_cat_threshold max_cat_to_onehot min_data_per_group"
    ),
    "nothing: max_bins is the only setting for bins": "subsample_for_bin min_data_in_bin",
    "nothing: trees are always grown from histograms, on the CPU": "tree_method device device_type",
    "nothing: feature_importances_ are shares of the gain": "importance_type",
}
OUR_NAMES = {theirs: ours for ours, names in _THEIRS.items() for theirs in names.split()}


def refuse_foreign(owner: type, names: Iterable[str]) -> None:
    advice = [f"for {name!r}, use {OUR_NAMES[name]}" for name in names if name in OUR_NAMES]
    if advice:
        raise InvalidParameterError(
            f"{owner.__name__} does not take other libraries' parameters: {'; '.join(advice)}."
        )


def refusing_foreign(method: Method) -> Method:
    """The method keeps its signature, which scikit-learn reads."""

    @wraps(method)
    def checked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        refuse_foreign(type(self), keywords)
        return method(self, *arguments, **keywords)

    return cast(Method, checked)
