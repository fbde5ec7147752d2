"""Repeat the measurements of one case, and keep them all."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.case import Case
from bench.families import FAMILIES
from bench.measure import Failure, Measurement, measure


@dataclass(frozen=True)
class Plan:
    family: str
    libraries: Sequence[str]
    threads: Sequence[int]
    repeats: int


@dataclass(frozen=True)
class Comparison:
    """The libraries that take a case, at one thread count. Each is in `runs` or in `failures`."""

    case: str
    description: str
    threads: int
    runs: dict[str, list[Measurement]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def compare(name: str, case: Case, plan: Plan) -> list[Comparison]:
    """Let the libraries take turns, so that a slow spell of the machine spoils only one repeat."""
    comparisons = [Comparison(name, case.describe(), threads) for threads in plan.threads]
    contenders = FAMILIES[plan.family].contenders
    libraries = [name for name in plan.libraries if contenders[name](case, 1).takes_case()]
    with TemporaryDirectory(prefix="bench-") as folder:
        case.save(Path(folder))
        for _ in range(plan.repeats):
            for comparison in comparisons:
                for library in libraries:
                    if library not in comparison.failures:
                        _add_run(comparison, plan.family, library, Path(folder))
    return comparisons


def _add_run(comparison: Comparison, family: str, library: str, folder: Path) -> None:
    outcome = measure(family, library, folder, comparison.threads)
    if isinstance(outcome, Failure):
        comparison.runs.pop(library, None)
        status = comparison.failures[library] = outcome.reason
    else:
        comparison.runs.setdefault(library, []).append(outcome)
        status = f"{outcome.fit_seconds:.2f} s"
    print(f"{comparison.case}, threads={comparison.threads}, {library}: {status}", file=sys.stderr)
