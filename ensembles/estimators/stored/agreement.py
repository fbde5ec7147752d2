"""Check that the parts of a loaded estimator agree with each other, and rebuild what is not stored.

Each part has been checked by itself. What remains are the lengths and indices by which one part
reaches into another.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from ensembles.bagging.bootstrap import Sampling
from ensembles.bagging.patches import Pasting
from ensembles.boosting.stopping import ModelSoFar
from ensembles.data.derived import source_of
from ensembles.estimators import parameters as rule
from ensembles.estimators.adaboost import AdaBoost
from ensembles.estimators.averaged import Averaged
from ensembles.estimators.bagging_fit import Bagging
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.boosted_trees_fit import BoostedTrees
from ensembles.estimators.classic_fit import ClassicBooster
from ensembles.estimators.decision_tree import DecisionTree
from ensembles.estimators.forest import MAX_DRAWS, Forest
from ensembles.estimators.member_list import MemberCache
from ensembles.estimators.meta import MetaEnsemble
from ensembles.estimators.stored.uncertainty import check_uncertainty
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.model.file.checks import check_array, check_finite, check_indices
from ensembles.model.file.errors import require
from ensembles.model.voting import WeightedTrees

_LABEL_KINDS = "biufUSOMm"
_SETTINGS_RULES = {  # where a setting is no parameter, or takes more than its parameter does
    "n_refitted_members": rule.integer(0),
    "n_random_cuts": rule.integer(0, 65_535) | rule.NONE,
    "path_smoothing": rule.number(0),
    "max_features": rule.number(0, 1, "(]"),
}


def rebuild(estimator: Any) -> None:
    if "_model" not in vars(estimator):
        return
    if isinstance(estimator, Forest | ClassicBooster):
        estimator._members = MemberCache()
    if isinstance(estimator, MetaEnsemble):
        estimator._views = MemberCache()
    if isinstance(estimator, AdaBoost):
        for name in ("estimator_weights_", "estimator_errors_"):
            vars(estimator)[name].flags.writeable = False
        if estimator._model is not None:
            has_classes = isinstance(estimator, ClassifierMixin)
            estimator._weighted = WeightedTrees(estimator._model, estimator._weights, has_classes)


def check_agreement(estimator: Any) -> None:
    if "_model" not in vars(estimator):
        require(not hasattr(estimator, "n_features_in_"), "a fitted estimator has no model")
        return
    names, n_features = getattr(estimator, "feature_names_in_", None), estimator.n_features_in_
    if estimator._model is not None:
        schema = source_of(estimator._model.schema)
        require(n_features == schema.n_features, "n_features_in_ does not match the schema")
        require(schema.names == (None if names is None else (*names,)), "the names do not match")
    for family, check in _CHECKS.items():
        if isinstance(estimator, family):
            check(estimator)
    check_uncertainty(estimator)


def check_sampling(sampling: Sampling) -> None:
    if sampling.kept is not None:
        check_array(sampling.kept, "kept", "iu", [None])
        check_indices(sampling.kept, "kept", sampling.n_rows)
    require(0 < sampling.n_kept <= sampling.n_rows <= MAX_DRAWS, "n_rows is out of range")
    if sampling.weights is not None:
        check_array(sampling.weights, "weights", np.float64, [sampling.n_kept])
        check_finite(sampling.weights, "a row's weight")
        require(sampling.weights.min() > 0, "a row's weight is not positive")
    most = sampling.n_kept if isinstance(sampling, Pasting) else MAX_DRAWS
    require(sampling.n_draws is None or 0 < sampling.n_draws <= most, "n_draws is out of range")


def _check_classes(estimator: Any, widths: tuple[int, ...]) -> None:
    if not isinstance(estimator, ClassifierMixin):
        require(set(widths) == {1}, "a regressor's outputs have classes")
        return
    outputs = [estimator.classes_] if len(widths) == 1 else estimator.classes_
    require(len(outputs) == len(widths), "classes_ does not match the outputs")
    for classes, width in zip(outputs, widths, strict=True):
        check_array(classes, "classes_", _LABEL_KINDS, [width])
    counts = np.asarray(estimator.n_classes_, object).tolist()
    require(counts == (widths[0] if len(widths) == 1 else [*widths]), "n_classes_ is wrong")


def _check_members(count: int, **lists: Any) -> None:
    for name, items in lists.items():
        require(len(items) == count, f"{name} does not have one entry for each member")


def _check_seeds(seeds: Any) -> None:
    require(all(0 <= seed < 2**32 for seed in seeds), "a seed is out of range")


def _check_averaged(estimator: Averaged) -> None:
    model = estimator._model
    require(isinstance(model, AveragedModel), "the model is of the wrong kind")
    require(estimator.n_outputs_ == len(model.widths), "n_outputs_ is wrong")
    _check_classes(estimator, model.widths)


def _check_tree(tree: DecisionTree) -> None:
    require(len(tree._model.trees) == 1, "a decision tree has several trees")


def _check_forest(forest: Forest) -> None:
    _check_members(len(forest._model.trees), bags=forest._bags)
    _check_seeds(seed for _, seed in forest._bags)
    require(type(forest.estimator_) is forest._tree_type, "estimator_ is not a tree")


def _check_boosted(booster: Any) -> None:
    require(
        isinstance(booster._model, AdditiveModel | ModelSoFar), "the model is of the wrong kind"
    )
    n_scores = len(booster._model.baseline)
    require(booster._loss.n_scores == n_scores, "the loss does not match the scores")
    _check_seeds([booster._seed])
    if booster._offset is not None:
        columns = booster._model.schema.columns
        require(0 <= booster._offset < booster.n_features_in_, "offset_column is out of range")
        require(columns[booster._offset].levels is None, "offset_column is categorical")
    if isinstance(booster, ClassifierMixin):
        check_array(booster.classes_, "classes_", _LABEL_KINDS, [None])
        allowed = (1, 2) if n_scores == 1 else (n_scores,)
        require(len(booster.classes_) in allowed, "classes_ does not match the scores")
        if booster._labels is not None:
            check_array(booster._labels, "indicator_labels", _LABEL_KINDS, [2])


def _check_boosted_trees(booster: Any) -> None:
    model, rounds = booster._model, booster.member_rounds_
    check_array(rounds, "member_rounds_", "i", [None])
    is_whole = len(rounds) and rounds.min() > 0 and sum(rounds.tolist()) == model.n_rounds
    require(is_whole, "member_rounds_ does not match the trees")
    shape = [len(rounds), len(model.baseline)]
    check_array(booster._member_baselines, "member_baselines", np.float64, shape)
    require(booster.settings_["n_members"] >= len(rounds), "settings_ has too few members")
    rules = booster._rules | _SETTINGS_RULES
    for name, setting in booster.settings_.items():  # which a warm start hands to the kernels
        values = setting if isinstance(setting, list) else [setting]
        is_valid = all(value != "auto" and rules[name].accepts(value) for value in values)
        require(is_valid, f"the setting {name} is out of range")


def _check_classic(booster: ClassicBooster) -> None:
    model = booster._model
    require(model.trees.value.shape[1] == 1, "the leaves have several values")
    require(booster.n_estimators_ == model.n_rounds, "n_estimators_ is wrong")
    require(
        not booster._has_init or hasattr(booster.init_, "fit") or booster.init_ == "zero",
        "init_ is not an estimator",
    )
    check_array(booster._steps, "unshrunk_values", np.float64, [len(model.trees.count)])
    _check_members(len(model.trees), tree_templates=booster._templates)


def _check_meta(ensemble: Any) -> None:
    model, n_members = ensemble._model, len(ensemble._seeds)
    _check_seeds(ensemble._seeds)
    require(n_members, "there are no members")
    if model is None:
        _check_members(n_members, members=ensemble._foreign)
        require(all(hasattr(one, "predict") for one in ensemble._foreign), "a member is no model")
        require("_frame_library" in vars(ensemble), "frame_library is absent")
    else:
        require(isinstance(model, AveragedModel), "the model is of the wrong kind")
        _check_members(n_members, trees=model.trees, tree_templates=ensemble._templates)
    if model is not None:
        _check_classes(ensemble, model.widths)
    elif isinstance(ensemble, ClassifierMixin):
        _check_classes(ensemble, (ensemble.n_classes_,))


def _check_adaboost(ensemble: AdaBoost) -> None:
    model, weights = ensemble._model, ensemble._weights
    require(model is None or len(model.widths) == 1, "the members have several outputs")
    check_array(weights, "estimator_weights_", np.float64, [len(ensemble._seeds)])
    check_finite(weights, "a member's weight")


def _check_bagging(ensemble: Bagging) -> None:
    model, subspaces = ensemble._model, ensemble.estimators_features_
    _check_members(len(ensemble._seeds), samplings=ensemble._samplings, features=subspaces)
    require(model is None or model.widths == ensemble._widths, "widths is wrong")
    for number, features in enumerate(subspaces):
        check_array(features, "a member's features", "iu", [None])
        check_indices(features, "a member's feature", ensemble.n_features_in_)
        require(len(features) and (features[1:] >= features[:-1]).all(), "features are not sorted")
        if model is not None and len(np.unique(features)) < ensemble.n_features_in_:
            used = model.trees.feature[slice(*model.trees.split_start[number : number + 2])]
            require(np.isin(used, features).all(), "a member splits a feature that it lacks")


_CHECKS: dict[type, Callable[[Any], None]] = {
    Averaged: _check_averaged,
    DecisionTree: _check_tree,
    Forest: _check_forest,
    Boosted: _check_boosted,
    BoostedTrees: _check_boosted_trees,
    ClassicBooster: _check_classic,
    MetaEnsemble: _check_meta,
    AdaBoost: _check_adaboost,
    Bagging: _check_bagging,
}
