"""The container: an uncompressed ZIP archive of one JSON document and the bytes of its arrays.

ZIP has a CRC-32 for each member, but none for its own headers. The archive's comment is therefore a
seal, which ends in the CRC-32 of every byte that is in no member.
"""

import os
import secrets
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from ensembles.model.file.errors import DamagedError, require

MEMBERS = ("model.json", "arrays.bin")
_SEAL = b"ensembles "
_SEAL_DIGITS = 8
_LOCAL_HEADER = struct.Struct("<26x2H")  # which ends in the lengths of a name and an extra field
_CHUNK = 1 << 18  # stays in the cache between being checksummed and being copied
_SYNCED_BYTES = 1 << 21  # the least that is worth a trip to the disk

Span = tuple[int, int]


def write_archive(path: str | os.PathLike[str], document: bytes, arrays: Sequence[Any]) -> None:
    """`arrays` are flat buffers of bytes."""
    with _replacing(Path(os.path.realpath(path))) as file:
        with zipfile.ZipFile(file, "w") as archive, _syncing(file) as sync_soon:
            archive.comment = _SEAL + bytes(_SEAL_DIGITS)
            for name, parts in zip(MEMBERS, ([document], arrays), strict=True):
                entry = zipfile.ZipInfo(name)  # with a fixed date, so equal models give equal files
                entry.file_size = sum(map(len, parts))
                with archive.open(entry, "w") as member:
                    for part in parts:
                        for start in range(0, len(part), _CHUNK):
                            member.write(part[start : start + _CHUNK])
                            sync_soon()
        seal = _seal(file, [_span(file, entry) for entry in archive.infolist()])
        file.write(seal)


def read_archive(path: str | os.PathLike[str]) -> tuple[bytes, np.ndarray]:
    """The document and the bytes of the arrays, which together are smaller than the file."""
    with open(os.fspath(path), "rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - len(_SEAL) - _SEAL_DIGITS, 0))
        require(
            file.read(len(_SEAL)) == _SEAL,
            "it does not end as a model file does, so it is cut short or of another kind",
        )
        try:
            entries = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError) as error:
            raise DamagedError(f"its ZIP directory cannot be read ({error})") from error
        require(
            tuple(entry.filename for entry in entries) == MEMBERS,
            f"its members are not {' and '.join(MEMBERS)}",
        )
        for entry in entries:
            require(entry.compress_type == zipfile.ZIP_STORED, "a member is compressed")
            require(0 <= entry.header_offset < size - _LOCAL_HEADER.size, "a member is outside it")
        spans = [_span(file, entry) for entry in entries]
        require(
            spans[0][1] <= spans[1][0] and spans[1][1] <= size - _SEAL_DIGITS,
            "its members overlap or do not fit in it",
        )
        require(_seal(file, spans) == file.read(), "the checksum of its headers is wrong")
        document, arrays = (_read(file, *pair) for pair in zip(entries, spans, strict=True))
    return document.tobytes(), arrays


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` once all of it is on the disk."""
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file, so a model cannot replace it.")
    draft = path.with_name(f".ensembles-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x+b") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _syncing(file: IO[bytes]) -> Iterator[Callable[[], None]]:
    """Let the disk take a large file's start while the rest is written. That saves a quarter."""
    syncs: list[Future[None]] = []

    def sync_soon() -> None:
        if file.tell() > (len(syncs) + 1) * _SYNCED_BYTES and (not syncs or syncs[-1].done()):
            with suppress(RuntimeError):  # no thread can start while Python exits
                syncs.append(helper.submit(os.fsync, file.fileno()))

    with ThreadPoolExecutor(1) as helper:
        yield sync_soon
    for sync in syncs:
        sync.result()  # the system reports a failed write only once


def _span(file: IO[bytes], entry: zipfile.ZipInfo) -> Span:
    """Where a member's bytes start and stop."""
    file.seek(entry.header_offset)
    lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    start = file.tell() + sum(lengths)
    return start, start + entry.file_size


def _seal(file: IO[bytes], spans: list[Span]) -> bytes:
    """The digits that the file should end in. It is left at their place."""
    end = file.seek(-_SEAL_DIGITS, os.SEEK_END)
    checksum = place = 0
    for start, stop in [*spans, (end, end)]:
        file.seek(place)
        checksum, place = zlib.crc32(file.read(start - place), checksum), stop
    return b"%08x" % checksum


def _read(file: Any, entry: zipfile.ZipInfo, span: Span) -> np.ndarray:
    content, checksum = np.empty(entry.file_size, np.uint8), 0
    file.seek(span[0])
    for start in range(0, len(content), _CHUNK):
        chunk = content[start : start + _CHUNK].data
        file.readinto(chunk)
        checksum = zlib.crc32(chunk, checksum)
    require(checksum == entry.CRC, f"the checksum of {entry.filename} is wrong")
    return content
