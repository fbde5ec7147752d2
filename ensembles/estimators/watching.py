"""Show a fit's progress to the bar of `verbose` and to the callbacks of `sklearn.callback`.

An estimator that uses this has `CallbackSupportMixin` as a base and `with_callbacks` on its `fit`.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metadata_routing import process_routing

from ensembles.estimators.base import progress

Attributes = Callable[[], dict[str, Any]]  # those that make a copy of the estimator a fitted one


class Watcher:
    """Call `begin` and `end` around each round or member, from one thread."""

    def __init__(
        self, estimator: Any, bar: Any, n_steps: int, X: Any, y: Any, metadata: Any
    ) -> None:
        self.has_callbacks = hasattr(estimator, "_skl_callbacks")
        self.is_stopped = False  # by a callback
        self._bar, self._shows_score = bar, estimator.verbose > 1
        self._root = self._task = estimator._init_callback_context(max_subtasks=n_steps)
        at_begin = at_end = metadata if self.has_callbacks else None
        if at_end and get_config()["enable_metadata_routing"]:
            # scikit-learn 1.9 does not route to callbacks, but hands them everything.
            routed = process_routing(estimator, "fit", **metadata).get("callback")
            if routed is not None:
                at_begin, at_end = routed.on_fit_task_begin, routed.on_fit_task_end
        self._at_begin = {"estimator": estimator, "X": X, "y": y, "metadata": at_begin}
        self._at_end = self._at_begin | {"metadata": at_end}

    def begin(self, name: str = "iteration") -> None:
        if self.has_callbacks:
            self._task = self._root.subcontext(task_name=name)
            self._task.call_on_fit_task_begin(**self._at_begin)

    def end(self, attributes: Attributes | None = None, score: float | None = None) -> bool:
        """Says whether a callback has asked to end the fit."""
        if self._bar is not None:
            if self._shows_score and score is not None:
                self._bar.set_postfix(score=score, refresh=False)
            self._bar.update()
        if self.has_callbacks:
            self.is_stopped |= self._task.call_on_fit_task_end(
                **self._at_end, reconstruction_attributes=attributes
            )
        return self.is_stopped

    def expect(self, n_steps: int) -> None:
        """Shorten the bar, since at most this many steps are left."""
        if self._bar is not None:
            self._bar.total = min(self._bar.total, self._bar.n + n_steps)


@contextmanager
def watching(
    estimator: Any, total: int, done: int, X: Any, y: Any, **metadata: Any
) -> Iterator[Watcher]:
    """Watch steps `done` to `total` of a fit. The estimator must be fitted when the block ends."""
    metadata = {name: value for name, value in metadata.items() if value is not None}
    with progress(estimator.verbose, estimator, total, done) as bar:
        watcher = Watcher(estimator, bar, total - done, X, y, metadata)
        watcher._root.call_on_fit_task_begin(**watcher._at_begin)
        yield watcher
    watcher._root.call_on_fit_task_end(**watcher._at_end, reconstruction_attributes={})


def warn_of_divergence(estimator: Any) -> None:
    warnings.warn(
        f"The fit of {type(estimator).__name__} diverged: the training loss is higher than before "
        f"the first round. Lower learning_rate={estimator.learning_rate!r}, or regularise more.",
        ConvergenceWarning,
        stacklevel=2,
    )
