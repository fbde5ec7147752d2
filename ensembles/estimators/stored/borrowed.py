"""The objects of NumPy and scikit-learn that a file can hold, through their public interfaces."""

from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn import dummy, model_selection, tree

from ensembles.model.file.checks import check_array
from ensembles.model.file.errors import UnsupportedModelError, require
from ensembles.model.file.values import StoredType

_SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)
_DUMMY_ATTRIBUTES = {"constant_", "classes_", "n_classes_", "class_prior_", "n_outputs_"}
_DUMMY_ATTRIBUTES |= {"n_features_in_", "feature_names_in_"}
_TWISTER_WORDS = 624


def _arguments(instance: Any) -> dict[str, Any]:
    """Only those that differ from their defaults, since other versions may lack the rest."""
    values = getattr(instance, "cvargs", {}) | vars(instance)  # a repeated splitter has `cvargs`
    return {
        name: values[name]
        for name, parameter in signature(type(instance)).parameters.items()
        if type(values[name]) is not type(parameter.default) or values[name] != parameter.default
    }


def _constructed(cls: type) -> StoredType:
    return StoredType(f"sklearn.{cls.__name__}", cls, _arguments, lambda fields: cls(**fields))


def _dummy_fields(estimator: Any) -> dict[str, Any]:
    fitted = {name: value for name, value in vars(estimator).items() if name in _DUMMY_ATTRIBUTES}
    return {"parameters": _arguments(estimator), "attributes": fitted}


def _dummy(cls: type, fields: dict[str, Any]) -> Any:
    """A fit on one row sets whatever is private; the attributes then say what was really learnt."""
    estimator, attributes = cls(**fields["parameters"]), fields["attributes"]
    require(set(attributes) <= _DUMMY_ATTRIBUTES, "a dummy has an unknown attribute")
    if attributes:
        constant = 0 if estimator.constant is None else estimator.constant
        (target,) = np.asarray(constant, object).flat
        estimator.fit(np.zeros((1, 1)), [target])
        require(attributes["n_outputs_"] == 1, "a dummy has several outputs")
        if cls is dummy.DummyRegressor:
            check_array(attributes["constant_"], "constant_", "iuf", [1, 1])
        else:
            for name, kinds in [("class_prior_", "f"), ("classes_", "biufUO")]:
                check_array(attributes[name], name, kinds, [attributes["n_classes_"]])
        vars(estimator).update(attributes)
    return estimator


def _generator_fields(generator: np.random.RandomState) -> dict[str, Any]:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise UnsupportedModelError(f"its random_state draws from {state['bit_generator']}")
    return {**state["state"], "has_gauss": state["has_gauss"], "gauss": state["gauss"]}


def _generator(fields: dict[str, Any]) -> np.random.RandomState:
    key, position = fields["key"], fields["pos"]
    check_array(key, "a random state's key", np.uint32, [_TWISTER_WORDS])
    require(0 <= position <= _TWISTER_WORDS, "a random state's position is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", key, position, fields["has_gauss"], fields["gauss"]))
    return generator


TYPES = [
    StoredType("numpy.RandomState", np.random.RandomState, _generator_fields, _generator),
    *(_constructed(getattr(model_selection, name)) for name in _SPLITTERS),
    # As a base for bagging and AdaBoost, which only read its parameters.
    *map(_constructed, (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)),
    *(
        StoredType(f"sklearn.{cls.__name__}", cls, _dummy_fields, partial(_dummy, cls))
        for cls in (dummy.DummyClassifier, dummy.DummyRegressor)
    ),
]
