"""One measurement of one library on one case, in a process of its own.

A fresh process makes the peak memory real, and leaves no other library's threads spinning.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

from bench import memory
from bench.case import Case
from bench.contender import Call
from bench.families import FAMILIES

# Enough to import the library and load its code, too little to leave buffers behind.
WARM_UP_ROWS = 2_000
WARM_UP_SIZE = 2

# A fit that is quicker than this is repeated for this long.
FIT_SECONDS = 0.3
# Each way to predict is repeated for this long.
PREDICT_SECONDS = 0.2
# Single rows are timed in groups, to hide the clock's cost. There are too many different rows
# for the branch predictor to learn their paths.
ROWS_PER_GROUP = 100
DISTINCT_ROWS = 10_000


@dataclass(frozen=True)
class Measurement:
    version: str
    fit_seconds: float
    fit_cpu_seconds: float
    peak_bytes: int | None
    loss: float
    leaves: float | None
    batch_seconds: float
    batch_call: str
    row_seconds: float
    row_call: str
    note: str


@dataclass(frozen=True)
class Failure:
    reason: str


def measure(family: str, library: str, folder: Path, threads: int) -> Measurement | Failure:
    """Measure a library on the case saved in `folder`."""
    limits = {
        "OMP_NUM_THREADS": str(threads),
        "RAYON_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": "1",  # nobody needs it, and its idle threads spin
    }
    process = subprocess.run(
        [sys.executable, "-m", __name__, family, library, str(folder), str(threads)],
        env=os.environ | limits,
        capture_output=True,
        text=True,
    )
    if process.returncode == 0:
        return Measurement(**json.loads(process.stdout.splitlines()[-1]))
    print(process.stderr, file=sys.stderr)
    last_line = process.stderr.strip().rpartition("\n")[2]
    if last_line.startswith("ModuleNotFoundError"):
        return Failure(f"not installed ({last_line.partition(': ')[2]})")
    return Failure(f"failed with status {process.returncode} ({last_line})")


def _seconds_per_call(call: Call, groups: Sequence[Sequence[np.ndarray]]) -> float:
    """Time groups of inputs in turn, and take the median group."""
    function = call.function
    timings: list[float] = []
    deadline = perf_counter() + PREDICT_SECONDS
    while perf_counter() < deadline:
        group = groups[len(timings) % len(groups)]
        start = perf_counter()
        for X in group:
            function(X)
        timings.append((perf_counter() - start) / len(group))
    return float(np.median(timings))


def _row_groups(call: Call, X: np.ndarray) -> list[list[np.ndarray]]:
    n_rows = min(X.shape[0], DISTINCT_ROWS if isinstance(X, np.ndarray) else 5 * ROWS_PER_GROUP)
    rows = [X[row] if call.flat_row else X[row : row + 1] for row in range(n_rows)]
    return [rows[start : start + ROWS_PER_GROUP] for start in range(0, len(rows), ROWS_PER_GROUP)]


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "unknown version"


def _measure_here(family_name: str, library: str, folder: Path, threads: int) -> Measurement:
    family, case = FAMILIES[family_name], Case.load(folder)
    contender = family.contenders[library](case, threads)
    train, X_test = contender.convert(case.train), contender.convert_test(case.test.X)
    contender.fit(train[:WARM_UP_ROWS], WARM_UP_SIZE)
    del contender.model

    baseline = memory.reset_peak()
    start, cpu_start = perf_counter(), process_time()
    contender.fit(train, family.size)
    fit_seconds, fit_cpu_seconds = perf_counter() - start, process_time() - cpu_start
    peak_bytes = memory.peak_above(baseline)
    deadline = start + FIT_SECONDS
    while perf_counter() < deadline:
        start, cpu_start = perf_counter(), process_time()
        contender.fit(train, family.size)
        fit_seconds = min(fit_seconds, perf_counter() - start)
        fit_cpu_seconds = min(fit_cpu_seconds, process_time() - cpu_start)

    calls = contender.calls()
    loss = case.loss(calls[0].function(X_test))  # also builds any lazy predictor, untimed
    batch_seconds, batch_call = min(
        (_seconds_per_call(call, [[X_test]]), call.name) for call in calls if not call.flat_row
    )
    row_seconds, row_call = min(
        (_seconds_per_call(call, _row_groups(call, X_test)), call.name) for call in calls
    )
    return Measurement(
        version=_version(contender.distribution),
        fit_seconds=fit_seconds,
        fit_cpu_seconds=fit_cpu_seconds,
        peak_bytes=peak_bytes,
        loss=loss,
        leaves=contender.leaves_per_tree(),
        batch_seconds=batch_seconds,
        batch_call=batch_call,
        row_seconds=row_seconds,
        row_call=row_call,
        note=contender.note(),
    )


if __name__ == "__main__":
    family, library, folder, threads = sys.argv[1:]
    print(json.dumps(asdict(_measure_here(family, library, Path(folder), int(threads)))))
