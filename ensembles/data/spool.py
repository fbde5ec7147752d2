"""The scratch files of a fit on more data than memory holds."""

import errno
import gc
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ensembles._kernels.mapped import Allocator, set_handler
from ensembles.data.errors import Origin

# Smaller arrays are histograms, samples and the like, whose size does not follow the table's.
MIN_MAPPED_BYTES = 1 << 22


class Spool:
    """Nameless files in `folder`, or in the system's temporary folder."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = os.path.abspath(tempfile.gettempdir() if folder is None else folder)
        self._allocator = Allocator(self.folder, MIN_MAPPED_BYTES)
        try:
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise self._failure(error.errno or errno.EIO, "a file") from None

    def run(self, work: Callable[[], object]) -> None:
        """Call `work` with its large arrays in files. If it raises, they go at once."""
        try:
            with self.mapping():
                work()
            return
        except BaseException as caught:
            error, origin = self._allocator.interruption or caught, Origin.of(caught)
        if isinstance(error, MemoryError) and self._allocator.error_number:
            wanted = f"{self._allocator.failed_bytes:,} more bytes"
            error = self._failure(self._allocator.error_number, wanted)
        # A traceback would keep the arrays, and so their files, as long as anyone keeps it.
        error.__traceback__ = error.__context__ = error.__cause__ = None
        gc.collect()
        raise error from origin

    def is_in_use(self) -> bool:
        """Whether any array that can still be reached is in a file."""
        if self._allocator.mapped_bytes:
            gc.collect()
        return bool(self._allocator.mapped_bytes)

    @contextmanager
    def mapping(self, everything: bool = False) -> Iterator[None]:
        """Meanwhile this thread's large new arrays, or all of them, are mapped to files."""
        least_bytes = self._allocator.least_bytes
        self._allocator.least_bytes = 1 if everything else least_bytes
        before = set_handler(self._allocator.capsule())
        try:
            yield
        finally:
            set_handler(before)
            self._allocator.least_bytes = least_bytes

    def _failure(self, number: int, wanted: str) -> OSError:
        return OSError(
            number,
            f"Cannot write {wanted} to the scratch folder {self.folder!r}: {os.strerror(number)}. "
            "Make room on its disk, or choose another with Batches(..., folder=) or TMPDIR.",
        )
