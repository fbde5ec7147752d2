"""An ensemble's ``estimators_``, where those are views of one model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn


class ReadOnlyList(list[Any]):
    """Changing the list would not change what the ensemble predicts, so it is an error."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "estimators_ is a read-only view of the model. To add trees, use warm_start=True."
        )

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class MemberSequence:
    """As in scikit-learn, an ensemble can be measured, indexed and iterated."""

    @property
    def estimators_(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)


class MemberCache:
    """Makes the list on first use, and leaves it out of a pickle."""

    _members: ReadOnlyList | None = None

    def get(self, make: Callable[[], Iterable[Any]]) -> list[Any]:
        if self._members is None:
            self._members = ReadOnlyList(make())
        return self._members

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()
