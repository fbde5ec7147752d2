"""Small fitted models that between them use every part of the file format.

Run this file, or `make fixtures`, to save them as the fixtures of the current format.
"""

import json
import pickle
import shutil
import sys
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import tree as sklearn_tree
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold

import ensembles as e
from ensembles.data import Schema
from ensembles.data.derived import DerivedSchema, Formula, Lookup
from ensembles.estimators.stored.registry import FORMAT

LAST_RELEASED_FORMAT = 1  # raise it to FORMAT in every release; its fixtures are then final
FIXTURES = Path(__file__).parent / "fixtures"
METHODS = ("predict", "predict_proba", "decision_function", "predict_raw")
PICKLED = ("hist_classifier", "forest_regressor", "boosted_derived")

_STEPS = np.arange(90)  # not random, since a generator's stream may change with NumPy's version
FRAME = pd.DataFrame(
    {
        "size": _STEPS * 37 % 101 / 8,
        "gappy": np.where(_STEPS % 7 == 0, np.nan, _STEPS * 11 % 13),
        "colour": np.array(["red", "grün", "blue", None], object)[_STEPS * 5 % 17 % 4],
        "floor": pd.Categorical(_STEPS * 3 % 11 % 5 - 1),
        "floor area": _STEPS % 6 / 4,
    }
)
MATRIX = FRAME.drop(columns="colour").to_numpy(float)
NUMBER = MATRIX[:, 0] + 5 * (FRAME["colour"] == "red").to_numpy() + 3 * (MATRIX[:, 2] % 2) + 1
TARGETS = {
    "number": NUMBER,
    "numbers": np.column_stack([NUMBER, _STEPS % 5]),
    "flag": NUMBER > 9,
    "word": np.array(["low", "mid", "top"])[np.digitize(NUMBER, [7, 12])],
    "flags": np.column_stack([NUMBER > 9, _STEPS % 3 == 0]),
    "grade": np.digitize(NUMBER, [7, 12]),
    "codes": np.column_stack([NUMBER > 9, _STEPS % 3]).astype(int),
}
# Put into one example by hand, since a fit derives nothing from so few rows.
DERIVED = (
    Formula("sum", (0, 1, 4), (1.0, -0.1, 0.3)),
    Formula("product", (0, 4)),
    Formula("ratio", (0, 1)),
    Lookup((2, 3), 0, np.array([2, 7, 8, 19, 20, 21, 23]), np.array([1, 3, 0, 8, 5, 8, 8.5]), 0.5),
)
WEIGHTS = _STEPS % 4 / 2

_HIST = {"max_iter": 3, "min_samples_leaf": 5, "max_leaf_nodes": 5}
_BOOSTED = {"n_estimators": 3, "min_samples_leaf": 5, "max_leaf_nodes": 4, "learning_rate": 0.5}
_SMALL = {"n_estimators": 3, "max_depth": 3}
_TREE = sklearn_tree.DecisionTreeClassifier(max_depth=3)


def residuals(y, raw):
    return raw - y, np.ones(len(y))


# A name, an estimator, its target, and further arguments of fit.
EXAMPLES = {
    "hist_classifier": (e.HistGradientBoostingClassifier(**_HIST, early_stopping=True), "word"),
    "hist_regressor": (e.HistGradientBoostingRegressor("poisson", **_HIST), "number"),
    "boosted_classifier": (e.BoostedTreesClassifier(**_BOOSTED, n_members=2), "word"),
    "boosted_vector_leaves": (
        e.BoostedTreesClassifier(**_BOOSTED, multi_strategy="multi_output_tree"),
        "word",
    ),
    "boosted_labels": (e.BoostedTreesClassifier(**_BOOSTED), "flags"),
    "boosted_offset": (
        e.BoostedTreesRegressor("tweedie", **_BOOSTED, offset_column="floor area"),
        "number",
    ),
    "boosted_quantiles": (
        e.BoostedTreesRegressor("quantile", **_BOOSTED, quantile=[0.4, 0.5, 0.6]),
        "number",
    ),
    "boosted_own_loss": (e.BoostedTreesRegressor(residuals, **_BOOSTED, cv=KFold(3)), "number"),
    "boosted_derived": (e.BoostedTreesRegressor(**_BOOSTED | {"max_leaf_nodes": 12}), "number"),
    "boosted_ranker": (e.BoostedTreesRanker(**_BOOSTED), "grade", {"groups": _STEPS // 9}),
    "tree_classifier": (e.DecisionTreeClassifier(max_depth=4), "codes"),
    "tree_regressor": (e.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), "number"),
    "forest_classifier": (e.RandomForestClassifier(**_SMALL, class_weight={True: 2}), "flag"),
    "forest_regressor": (
        e.RandomForestRegressor(n_estimators=6, max_depth=2, max_samples=9, oob_score=True),
        "number",
        {"sample_weight": WEIGHTS},
    ),
    "extra_classifier": (e.ExtraTreesClassifier(**_SMALL), "word"),
    "extra_regressor": (e.ExtraTreesRegressor(**_SMALL), "numbers"),
    "classic_classifier": (e.GradientBoostingClassifier(**_SMALL, subsample=0.8), "word"),
    "classic_regressor": (e.GradientBoostingRegressor(**_SMALL, loss="huber"), "number"),
    "classic_with_init": (
        e.GradientBoostingRegressor(**_SMALL, init=e.DecisionTreeRegressor(max_depth=1)),
        "number",
    ),
    "adaboost_classifier": (e.AdaBoostClassifier(_TREE, n_estimators=3), "word"),
    "adaboost_regressor": (e.AdaBoostRegressor(n_estimators=3), "number"),
    "bagging_classifier": (e.BaggingClassifier(_TREE, 3, max_features=3), "word"),
    "bagging_regressor": (
        e.BaggingRegressor(n_estimators=2, max_samples=9, bootstrap=False),
        "number",
    ),
    "bagged_boosters": (e.BaggingRegressor(e.HistGradientBoostingRegressor(**_HIST), 2), "number"),
}


@cache
def fitted(name):
    """Shared between tests, so not to be changed."""
    estimator, target, *arguments = EXAMPLES[name]
    estimator = clone(estimator).set_params(random_state=0)
    if name != "boosted_derived":
        return estimator.fit(FRAME, TARGETS[target], **dict(*arguments))
    schema = DerivedSchema.of(Schema.fit(FRAME)[0], DERIVED)
    columns = schema.encode(FRAME, name).columns[-len(DERIVED) :]
    estimator.fit(FRAME.assign(**dict(zip(schema.labels, columns, strict=True))), TARGETS[target])
    estimator._adopt(schema.source, _model=replace(estimator._model, schema=schema))
    return estimator


def answers(model, X=FRAME):
    """What each method returns, as lists."""
    results = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if getattr(model, "_calibration", None):
        results["predict_interval"] = model.predict_interval(X, 0.5)
    if getattr(model, "_leaf_samples", None):
        results["predict_quantiles"] = model.predict_quantiles(X)
    if is_classifier(model) and isinstance(results["predict_proba"], list):
        results["predict_proba"] = np.hstack(results["predict_proba"])
    return {name: result.tolist() for name, result in results.items()}


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json")), archive.read("arrays.bin")


def write_fixtures():
    if FORMAT <= LAST_RELEASED_FORMAT:
        sys.exit(f"Format {FORMAT} is released. Raise FORMAT, and keep its fixtures loading.")
    folder = FIXTURES / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in EXAMPLES:
        fitted(name).save(folder / f"{name}.model")
    for name in PICKLED:
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(fitted(name), protocol=4))
    lines = [f'"{name}": {json.dumps(answers(fitted(name), FRAME[:12]))}' for name in EXAMPLES]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_fixtures()
