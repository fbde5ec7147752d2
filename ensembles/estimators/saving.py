"""Saving, loading, pickling and copying."""

import os
from types import ModuleType
from typing import Any, Self


class SaveMixin:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the estimator to one file, for `ensembles.load`.

        The file appears whole or not at all, so a failed save leaves an earlier one intact. Of a
        callable loss or scorer only the name is kept, since predictions do not need it.

        Parameters
        ----------
        path : str or path-like

        Raises
        ------
        TypeError
            Before anything is written, if the estimator holds another library's estimator or is
            of a subclass. Pickle can store those.
        """
        _documents().save(self, path)

    def __getstate__(self) -> dict[str, Any]:
        return _documents().pickled_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        _documents().unpickle(self, state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or has a newer format.
    """
    return _documents().load(path)


def _documents() -> ModuleType:
    from ensembles.estimators.stored import documents  # which imports every estimator

    return documents
