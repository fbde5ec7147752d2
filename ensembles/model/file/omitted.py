"""What stands in a loaded estimator for code that only its fit needed."""

from dataclasses import dataclass
from typing import Any, NoReturn


@dataclass(frozen=True)
class Omitted:
    """In the place of a loss, a scorer or a splitter, so that no refit goes on without it."""

    name: str

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            f"This estimator was loaded from a model file, which holds no code and so lacks "
            f"{self.name!r}. To fit again, first pass it to set_params."
        )

    split = get_n_splits = __call__
