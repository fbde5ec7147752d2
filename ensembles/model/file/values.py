"""Python values to and from a document of JSON's types.

Strings, finite numbers, booleans, None and lists stand for themselves. Anything else is an object
with one key, which says what it is. Only the types of a `Registry` are ever constructed.
"""

import enum
import math
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, Set
from dataclasses import dataclass, fields
from functools import cache, partial
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ensembles.model.file.arrays import ArrayReader, ArrayWriter, check_shape, is_storable
from ensembles.model.file.errors import DamagedError, UnsupportedModelError, require
from ensembles.model.file.omitted import Omitted

_PLAIN = frozenset({str, int, bool, NoneType})
_SEQUENCES = {"tuple": tuple, "set": set, "frozenset": frozenset}


@dataclass(frozen=True)
class StoredType:
    """How the objects of exactly one class become named fields, and come back from them."""

    name: str
    cls: type
    to_fields: Callable[[Any], dict[str, Any]]
    from_fields: Callable[[dict[str, Any]], Any]
    is_shared: bool = False  # whether an object that occurs again is stored as a reference


class Registry:
    def __init__(self, types: Iterable[StoredType]) -> None:
        self.by_class = {stored.cls: stored for stored in types}
        self.by_name = {stored.name: stored for stored in self.by_class.values()}


def record(
    name: str, cls: type, check: Callable[[Any], None] | None = None, is_shared: bool = False
) -> StoredType:
    """A dataclass. Its fields must match their annotations, and then pass `check`."""

    def from_fields(values: dict[str, Any]) -> Any:
        for field, value in values.items():
            require(field in _hints(cls), f"{name} has no field {field!r}")
            require(conforms(value, _hints(cls)[field]), f"{name}.{field} has the wrong type")
        result = cls(**values)
        if check:
            check(result)
        return result

    return StoredType(name, cls, partial(fields_of, cls), from_fields, is_shared)


def fields_of(cls: type, instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(cls) if field.init}


def choice(name: str, members: Mapping[str, enum.Enum]) -> StoredType:
    """Some members of an enumeration, by names that are the format's."""
    names = {member: key for key, member in members.items()}
    cls = type(next(iter(names)))
    return StoredType(name, cls, lambda one: {"name": names[one]}, lambda one: members[one["name"]])


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)


def conforms(value: Any, hint: Any) -> bool:
    """Whether a value is of the type that an annotation describes."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is None:
        return hint is Any or isinstance(value, _WIDER.get(hint, hint))
    if origin in (Union, UnionType):
        return any(conforms(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if not isinstance(value, origin):
        return False
    if origin is tuple and arguments[-1] is not Ellipsis:
        return len(value) == len(arguments) and all(map(conforms, value, arguments))
    if origin in (list, tuple):
        # Long lists are of plain values, and one of each type then speaks for the rest.
        is_flat = not any(map(get_origin, get_args(arguments[0]) or arguments[:1]))
        if is_flat and get_origin(arguments[0]) in (None, Union, UnionType):
            value = dict(zip(map(type, value), value, strict=True)).values()
        return all(conforms(item, arguments[0]) for item in value)
    return True


_WIDER: dict[Any, Any] = {int: Integral, float: Real, bool: (bool, np.bool_), None: NoneType}


OMITTED = record("Omitted", Omitted)


class Encoder:
    """Without `arrays` the document is for pickle: arrays and unknown objects stay as they are."""

    def __init__(self, registry: Registry, arrays: ArrayWriter | None) -> None:
        self._types, self._arrays = registry.by_class, arrays
        self._shared: dict[int, tuple[int, Any]] = {}  # holds each object, so its id stays its own

    def encode(self, value: Any, where: str) -> Any:
        """`where` is the value's place, for messages."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return self._items(value, where)
        if kind is tuple:
            return {"tuple": self._items(value, where)}
        if kind is dict and all(type(key) is str for key in value):
            return {"fields": self._fields(value, where)}
        if kind is dict:
            return {"dict": [self._items(pair, where) for pair in value.items()]}
        if kind in self._types:
            return self._object(value, self._types[kind], where)
        return value if self._arrays is None else self._for_file(value, self._arrays, where)

    def _items(self, items: Any, where: str) -> list[Any]:
        if _PLAIN.issuperset(map(type, items)):
            return list(items)
        return [self.encode(item, where) for item in items]

    def _fields(self, values: dict[str, Any], where: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{where}.{name}") for name, value in values.items()}

    def _object(self, value: Any, stored: StoredType, where: str) -> dict[str, Any]:
        if id(value) in self._shared:
            return {"same": self._shared[id(value)][0]}
        encoded = self._fields(stored.to_fields(value), where)
        if stored.is_shared:
            self._shared[id(value)] = len(self._shared), value
        return {stored.name: encoded}

    def _for_file(self, value: Any, arrays: ArrayWriter, where: str) -> Any:
        """Other libraries' containers become the standard ones that mean the same."""
        if isinstance(value, np.generic) and is_storable(value.dtype):
            return {"scalar": arrays.add(np.asarray(value))}
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, Mapping):
            return self.encode(dict(value), where)
        if isinstance(value, list | tuple | range | KeysView):
            return self.encode(tuple(value) if isinstance(value, tuple) else list(value), where)
        if isinstance(value, Set):
            name = "frozenset" if isinstance(value, frozenset) else "set"
            return {name: self._items(sorted(value, key=repr), where)}
        if hasattr(type(value), "__array__"):
            array = np.asarray(value)
            if is_storable(array.dtype):
                return {"array": arrays.add(array)}
            if array.dtype.kind in "OT":
                items = self._items(array.ravel().tolist(), where)
                return {"objects": {"shape": list(array.shape), "items": items}}
        kind = type(value)
        if _serves_fitting(value):
            return self.encode(Omitted(str(getattr(value, "__name__", kind.__name__))), where)
        library = kind.__module__.partition(".")[0]
        raise UnsupportedModelError(f"{where} is of type {library}.{kind.__name__}")


def _serves_fitting(value: Any) -> bool:
    """A loss, a scorer, a splitter or a generator of splits, as opposed to a member."""
    is_code = callable(value) or hasattr(value, "get_n_splits") or isinstance(value, Iterator)
    return is_code and not hasattr(value, "fit")


class Decoder:
    """The reverse of `Encoder`. A malformed document raises one of `MALFORMED`."""

    def __init__(self, registry: Registry, arrays: ArrayReader | None) -> None:
        self._types, self._arrays = registry.by_name, arrays
        self._shared: list[Any] = []
        self._is_in_shared = False

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            is_plain = _PLAIN.issuperset(map(type, value))
            return list(value) if is_plain else list(map(self.decode, value))
        if type(value) is not dict:
            return value
        ((name, content),) = value.items()
        if name in self._types:
            return self._object(self._types[name], content)
        if name in _SEQUENCES:
            return _SEQUENCES[name](self.decode(content))
        if name == "fields":
            return self._fields(content)
        if name == "dict":
            return dict(self.decode(content))
        if name == "float":
            return float(content)
        if name == "same":
            # References within what is itself referred to could double a model at each level.
            require(not self._is_in_shared or self._arrays is None, "references are nested")
            require(content >= 0, "a reference is negative")
            return self._shared[content]
        if name == "objects":
            items = self.decode(content["items"])
            check_shape(content["shape"], len(items))
            return np.fromiter(items, object).reshape(content["shape"])
        if name in ("array", "scalar") and self._arrays:
            array = self._arrays.take(**content)
            return array if name == "array" else array.reshape(())[()]
        raise DamagedError(f"it holds an object of the unknown type {name!r}")

    def _fields(self, content: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in content.items()}

    def _object(self, stored: StoredType, content: dict[str, Any]) -> Any:
        was_in_shared = self._is_in_shared
        self._is_in_shared |= stored.is_shared
        result = stored.from_fields(self._fields(content))
        self._is_in_shared = was_in_shared
        if stored.is_shared:
            self._shared.append(result)
        return result


# What plain Python and NumPy raise when a document has one kind of value in the place of another.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
