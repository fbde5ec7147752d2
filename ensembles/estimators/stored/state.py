"""An estimator's attributes, sorted into the groups that are stored."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn import config_context

from ensembles.estimators.stored.agreement import check_agreement, rebuild
from ensembles.model.file.errors import UnsupportedModelError, require
from ensembles.model.file.values import MALFORMED, StoredType, conforms

# scikit-learn keeps these on an estimator. Callbacks belong to the program that runs a fit.
_REQUESTS = "_metadata_request"
_CALLBACKS = ("_skl_callbacks", "_callback_fit_ctx", "_parent_callback_ctx")


@dataclass(frozen=True)
class Layout:
    private: dict[str, tuple[str, Any]]  # from a stored name to an attribute and its type
    skipped: frozenset[str]  # attributes that `rebuild` makes, or that serve a fit in progress

    @cached_property
    def _stored_names(self) -> dict[str, str]:
        return {attribute: name for name, (attribute, _) in self.private.items()}

    def split(self, estimator: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The public fitted attributes, the private ones by their stored names, and the rest."""
        fitted, state, rest = {}, {}, {}
        for name, value in vars(estimator).items():
            if name in self._stored_names:
                state[self._stored_names[name]] = value
            elif name in self.skipped or _is_cache(type(estimator), name):
                continue
            elif name.endswith("_") and not name.startswith("_"):
                fitted[name] = value
            else:
                rest[name] = value
        return fitted, state, rest

    def restore(self, estimator: Any, fitted: dict[str, Any], state: dict[str, Any]) -> None:
        vars(estimator).update(fitted)
        vars(estimator).update({self.private[name][0]: value for name, value in state.items()})
        rebuild(estimator)

    def stored_type(self, cls: type, is_shared: bool) -> StoredType:
        from_fields = partial(self._from_fields, cls)
        return StoredType(cls.__name__, cls, self._to_fields, from_fields, is_shared)

    def _to_fields(self, estimator: Any) -> dict[str, Any]:
        try:
            check_agreement(estimator)  # or the file would not load
        except MALFORMED as error:
            raise UnsupportedModelError(f"its attributes disagree ({error})") from error
        attributes, state, rest = self.split(estimator)
        parameters = estimator.get_params(deep=False)
        for name, value in rest.items():
            if name in parameters or name == _REQUESTS or name.startswith(_CALLBACKS):
                continue
            if not _is_free(type(estimator), name):
                raise UnsupportedModelError(f"its attribute {name} is not part of the format")
            attributes[name] = value
        for name, value in attributes.items():
            if hasattr(value, "__array__") and not isinstance(value, np.ndarray | np.generic):
                raise UnsupportedModelError(f"its attribute {name} would lose its labels")
        fields = {"parameters": parameters, "attributes": attributes, "state": state}
        if _REQUESTS in rest:
            fields["requests"] = _requests(estimator, rest[_REQUESTS])
        return fields

    def _from_fields(self, cls: type, fields: dict[str, Any]) -> Any:
        estimator, attributes = cls(**fields["parameters"]), fields["attributes"]
        for name in attributes:
            is_free = _is_free(cls, name) and name not in vars(estimator)
            require(is_free, f"an estimator cannot have the attribute {name!r}")
        for name, value in fields["state"].items():
            require(name in self.private, f"an estimator has the unknown state {name!r}")
            require(conforms(value, self.private[name][1]), f"{name} has the wrong type")
        self.restore(estimator, attributes, fields["state"])
        check_agreement(estimator)
        with config_context(enable_metadata_routing=True):
            for method, requests in fields.get("requests", {}).items():
                getattr(estimator, f"set_{method}_request")(**requests)
        return estimator


def _is_cache(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), cached_property)


def _is_free(cls: type, name: str) -> bool:
    """Whether an attribute of this name is public, and hides nothing of the class."""
    return not name.startswith("_") and not hasattr(cls, name)


def _requests(estimator: Any, request: Any) -> dict[str, dict[str, Any]]:
    """The arguments of the calls to ``set_fit_request`` and its like that were made."""
    calls = {}
    for name in dir(type(estimator)):
        if name.startswith("set_") and name.endswith("_request"):
            method = name.removeprefix("set_").removesuffix("_request")
            aliases = getattr(request, method).requests.items()
            calls[method] = {key: alias for key, alias in aliases if alias is not None}
    return calls
