"""Rules for constructor parameters, and the check that applies them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


@dataclass(frozen=True)
class Rule:
    """`a | b` accepts what either accepts."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def check_parameters(estimator: Any, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not rule.accepts(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{rule.description}. Got {value!r} instead."
            )


def integer(least: int, most: float = math.inf) -> Rule:
    return Rule(
        f"an int of at least {least}" if most == math.inf else f"an int from {least} to {most}",
        lambda value: isinstance(value, Integral) and least <= int(value) <= most,
    )


def number(low: float, high: float = math.inf, ends: str = "[)", allow_int: bool = True) -> Rule:
    """`ends` are the brackets of the interval."""

    def accepts(value: Any) -> bool:
        if not isinstance(value, Real) or (isinstance(value, Integral) and not allow_int):
            return False
        is_end = (value == low and ends[0] == "[") or (value == high and ends[1] == "]")
        return is_end or low < float(value) < high

    return Rule(f"a float in the range {ends[0]}{low}, {high}{ends[1]}", accepts)


def rising(each: Rule) -> Rule:
    def accepts(values: Any) -> bool:
        if not (ARRAY_LIKE.accepts(values) and np.ndim(values) == 1 and len(values)):
            return False
        return all(map(each.accepts, values)) and all(a < b for a, b in pairwise(values))

    return Rule("a rising list of such", accepts)


def one_of(*options: str) -> Rule:
    return Rule(
        " or ".join(repr(option) for option in sorted(options)),
        lambda value: isinstance(value, str) and value in options,
    )


def instance_of(description: str, *types: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, types))


def with_methods(*names: str) -> Rule:
    return Rule(
        f"an object with {' and '.join(map(repr, names))}",
        lambda value: all(callable(getattr(value, name, None)) for name in names),
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance_of("a bool", bool, np.bool_)
CALLABLE = Rule("a callable", callable)
MAPPING = instance_of("a dict", Mapping)
ARRAY_LIKE = Rule(
    "an array-like", lambda value: hasattr(value, "__len__") and not isinstance(value, str | bytes)
)

# For the parameters that all estimators share.
COMMON_RULES = {
    "categorical_features": ARRAY_LIKE | one_of("from_dtype") | NONE,
    "n_jobs": Rule("a non-zero int", lambda n: isinstance(n, Integral) and n != 0) | NONE,
    "random_state": (
        integer(0, 2**32 - 1) | instance_of("a numpy RandomState", np.random.RandomState) | NONE
    ),
}
VERBOSE = integer(0) | BOOLEAN
