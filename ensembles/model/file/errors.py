"""What goes wrong in saving, loading and exporting."""

from typing import Any


class DamagedError(ValueError):
    """Stored state is not what this package writes. The message is a clause about it."""


class UnsupportedModelError(TypeError, ValueError):
    """A model holds something that a file, or an exported graph, cannot."""


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise DamagedError(otherwise)
