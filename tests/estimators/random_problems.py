"""Seeded draws of awkward tables, targets, weights and parameters for any estimator."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier

import ensembles

KINDS = ["HistGradientBoosting", "GradientBoosting", "RandomForest", "ExtraTrees", "DecisionTree"]
KINDS += ["Bagging", "AdaBoost", "BoostedTrees", "BoostedTrees", "BoostedTrees"]
NAMES = [kind + task for kind in KINDS for task in ("Classifier", "Regressor")]
NAMES += ["BoostedTreesRanker"]
# On either side of a vector, of a byte, and of the sizes at which kernels change their method.
SIZES = [1, 2, 3, 5, 8, 9, 24, 25, 31, 33, 64, 65, 200, 255, 256, 257, 700, 4_097, 9_000]
EXTREMES = [-np.inf, -1.7e308, -1e-310, -0.0, 0.0, 5e-324, 1.0, 3.5e38, 1.7e308, np.inf]

CHOICES = {
    "bootstrap": [False, True],
    "bootstrap_features": [True],
    "ccp_alpha": [1e-3, 1e9],
    "class_weight": ["balanced"],
    "derived_columns": [True],
    "early_stopping": [False, True],
    "grow_policy": ["depthwise"],
    "interaction_cst": ["pairwise", "no_interactions", [[0]]],
    "l1_regularization": [0.5, 1e30],
    "l2_regularization": [1.0, 1e30],
    "learning_rate": [1e-9, 0.3, 1.0],
    "max_bins": [2, 3, 17, 255],
    "max_delta_step": [1e-3, 1.0],
    "max_depth": [1, 2, 7, 10**6],
    "max_features": [1e-3, 0.5, 1.0],
    "max_features_per_tree": [1e-3, 0.5],
    "max_leaf_samples": [1, None],
    "max_leaf_nodes": [2, 3, 33, 257, None],
    "min_child_weight": [0.0, 1.0, 1e30],
    "min_impurity_decrease": [1e-3],
    "min_samples_leaf": [1, 1, 1, 2, 10**6],
    "min_samples_split": [5, 1.0],
    "min_split_gain": [0.1],
    "min_weight_fraction_leaf": [0.01, 0.5],
    "multi_strategy": ["multi_output_tree"],
    "n_iter_no_change": [1],
    "n_members": [2, 3],
    "sampling": ["goss", "mvs"],
    "splitter": ["random"],
    "subsample": [1e-3, 0.5, 0.999],
    "validation_fraction": [1e-3, 0.5],
}
_LOSSES = ["absolute_error", "quantile"]
OWN_CHOICES = {
    "AdaBoostRegressor": {"loss": ["square", "exponential"]},
    "BoostedTreesClassifier": {"max_bins": [2, 255, 256, 65_535]},
    "BoostedTreesRegressor": {
        "loss": [*_LOSSES, "huber", "poisson", "gamma", "tweedie"],
        "max_bins": [2, 255, 256, 65_535],
    },
    "GradientBoostingRegressor": {"loss": [*_LOSSES, "huber"], "init": ["zero"]},
    "HistGradientBoostingRegressor": {"loss": [*_LOSSES, "poisson", "gamma"]},
}


@dataclass
class Problem:
    model: object
    X: np.ndarray
    y: np.ndarray
    arguments: dict  # of `fit`

    @property
    def categorical(self):
        declared = self.model.categorical_features
        return [] if isinstance(declared, str) else declared


def pick(rng, options):
    return options[rng.integers(len(options))]


def column(rng, n_rows):
    values = pick(
        rng,
        [
            lambda: rng.normal(size=n_rows),
            lambda: rng.normal(size=n_rows).astype(np.float32),
            lambda: rng.integers(pick(rng, [1, 2, 3, 40, 255, 256, 257]), size=n_rows),
            lambda: rng.choice(EXTREMES, n_rows),
            lambda: rng.normal(size=n_rows) * (rng.random(n_rows) < 0.04),
            lambda: 1 + np.spacing(1) * rng.integers(4, size=n_rows),
            lambda: 1_700_000_000 + np.arange(n_rows),
        ],
    )()
    return np.where(rng.random(n_rows) < pick(rng, [0, 0, 0, 0.1, 0.95, 1]), np.nan, values)


def weights(rng, n_rows):
    drawn = pick(
        rng,
        [
            lambda: rng.integers(3, size=n_rows).astype(float),
            lambda: rng.random(n_rows) * pick(rng, [1e-30, 1, 1e30]),
            lambda: np.exp(rng.normal(0, 10, n_rows)),
            lambda: np.zeros(n_rows),
        ],
    )()
    drawn[rng.integers(n_rows)] = drawn.max() or 1
    return drawn


def estimator(rng, name, n_features):
    model = getattr(ensembles, name)(random_state=int(rng.integers(2**32)), n_jobs=1)
    names, choices = model.get_params(), CHOICES | OWN_CHOICES.get(name, {})
    choices["criterion"] = ["entropy"] if is_classifier(model) else ["absolute_error", "poisson"]
    settings = {
        key: pick(rng, options)
        for key, options in choices.items()
        if rng.random() < (0.7 if key in ("loss", "min_samples_leaf") else 0.2) and key in names
    }
    settings |= {key: pick(rng, [1, 2, 5]) for key in ("n_estimators", "max_iter") if key in names}
    if name.startswith("BoostedTrees") and rng.random() < 0.3:  # the default fit, but brief
        settings |= {"n_estimators": "auto", "learning_rate": 0.5, "n_iter_no_change": 1}
        settings |= {"early_stopping": "auto", "tol": 1e-3}
    if settings.get("loss") == "quantile" and "quantile" in names:
        settings["quantile"] = pick(rng, [0.01, 0.5, 0.9])
    if rng.random() < 0.4:
        settings["categorical_features"] = sorted(set(rng.integers(n_features, size=3).tolist()))
    if "estimator" in names and rng.random() < 0.5:
        tree = "DecisionTreeClassifier" if is_classifier(model) else "DecisionTreeRegressor"
        settings["estimator"] = estimator(rng, tree, n_features)
    return model.set_params(**settings)


def problem(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_features = pick(rng, SIZES), pick(rng, [1, 2, 3, 9, 34])
    X = np.column_stack([column(rng, n_rows) for _ in range(n_features)])
    model = estimator(rng, NAMES[seed % len(NAMES)], n_features)
    signal = np.argsort(np.argsort(X[:, 0])) / n_rows + rng.random(n_rows) * pick(rng, [0, 0.5, 9])
    arguments = {"sample_weight": weights(rng, n_rows) if rng.random() < 0.5 else None}
    y = np.floor(signal / (signal.max() + 1e-9) * pick(rng, [1, 2, 2, 2, 3, 9])).astype(int)
    if type(model).__name__ == "BoostedTreesRanker":
        arguments["groups"] = rng.integers(pick(rng, [1, 3, n_rows]), size=n_rows) * 7
    elif not is_classifier(model):
        y = pick(rng, [signal, y, np.exp(signal * 2)]) + 1.0
        y *= pick(rng, [1, 1, 1e-12, 1e20])
    return Problem(model, X, y, arguments)
