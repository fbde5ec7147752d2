"""The versioned document around an estimator, in a file and in a pickle."""

import json
import os
from typing import Any

import ensembles
from ensembles.estimators.base import Estimator
from ensembles.estimators.stored.registry import FORMAT, LAYOUT, TYPES
from ensembles.model.file.archive import read_archive, write_archive
from ensembles.model.file.arrays import ArrayReader, ArrayWriter
from ensembles.model.file.errors import DamagedError, UnsupportedModelError, require
from ensembles.model.file.values import MALFORMED, Decoder, Encoder, Registry

_PICKLED = "_ensembles_document"
# Pickle knows other libraries' objects best, and asks each nested estimator for its own document.
_PICKLED_TYPES = Registry(
    stored
    for stored in TYPES.by_class.values()
    if stored.cls.__module__.startswith("ensembles.") and not issubclass(stored.cls, Estimator)
)


class NewerFormatError(ValueError):
    """A later version of the package wrote this."""


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    arrays, name = ArrayWriter(), type(estimator).__name__
    try:
        document = _document(Encoder(TYPES, arrays).encode(estimator, name))
    except UnsupportedModelError as error:
        raise UnsupportedModelError(
            f"This {name} cannot be saved: {error}. A model file holds data and this package's "
            "own estimators, never code. Use pickle."
        ) from None
    write_archive(path, json.dumps(document, separators=(",", ":")).encode(), arrays.parts)


def load(path: str | os.PathLike[str]) -> Any:
    path = os.fspath(path)
    try:
        text, arrays = read_archive(path)
        content = _content(json.loads(text), path)
        estimator = Decoder(TYPES, ArrayReader(arrays)).decode(content)
        require(isinstance(estimator, Estimator), "it holds no estimator")
    except NewerFormatError:
        raise
    except MALFORMED as error:
        reason = error if isinstance(error, DamagedError) else f"it is malformed ({error!r:.200})"
        raise ValueError(f"{path} is damaged or is not a model file: {reason}.") from error
    return estimator


def pickled_state(estimator: Any) -> dict[str, Any]:
    """Parameters, and whatever a subclass adds, stay as they are beside the document."""
    fitted, state, rest = LAYOUT.split(estimator)
    content = Encoder(_PICKLED_TYPES, None).encode(state, "state")
    return {**rest, **fitted, _PICKLED: _document(content)}


def unpickle(estimator: Any, pickled: dict[str, Any]) -> None:
    attributes, state = dict(pickled), {}
    if document := attributes.pop(_PICKLED, None):
        state = Decoder(_PICKLED_TYPES, None).decode(_content(document, "This pickle"))
    LAYOUT.restore(estimator, attributes, state)


def _document(content: Any) -> dict[str, Any]:
    return {"format": FORMAT, "written_by": ensembles.__version__, "content": content}


def _content(document: dict[str, Any], source: str) -> Any:
    version = document["format"]
    require(type(version) is int and version >= 1, "it has no format version")
    if version > FORMAT:
        raise NewerFormatError(
            f"{source} has the newer format version {version}, from ensembles "
            f"{document.get('written_by')!s:.40}. Version {ensembles.__version__} reads formats "
            f"up to {FORMAT}. Upgrade ensembles."
        )
    return document["content"]
