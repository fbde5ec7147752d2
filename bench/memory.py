"""Peak resident memory over a stretch of code. Linux only."""

import ctypes
import gc
from pathlib import Path


def _status_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def reset_peak() -> int | None:
    """Forget the peak so far and return the bytes now resident, or None where we cannot."""
    gc.collect()
    try:
        # Freed heap stays resident, and would hide the allocations that reuse it.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _status_bytes("VmRSS")


def peak_above(baseline: int | None) -> int | None:
    return None if baseline is None else _status_bytes("VmHWM") - baseline
