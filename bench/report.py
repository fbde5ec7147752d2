"""Markdown tables of comparisons."""

from collections.abc import Sequence
from statistics import geometric_mean

from bench.contender import is_ours
from bench.measure import Measurement
from bench.run import Comparison

LEGEND = (
    "Each figure is the best of its repeats; spread is how much longer the slowest fit took. Fit "
    "includes binning, and memory is its peak above the input. A speed-up is the fastest peer's "
    "time over ours, so more is better; in the other ratios less is better."
)

# A field of Measurement, its heading, and the factor to the heading's unit.
TIMES = [
    ("fit_seconds", "fit", "s", 1),
    ("batch_seconds", "batch", "ms", 1e3),
    ("row_seconds", "one row", "us", 1e6),
]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Align the columns, so that the table also reads well in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
    lines = []
    for first, *others in (header, rule, *rows):
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _number(value: float | None, form: str, scale: float = 1) -> str:
    return "-" if value is None else format(value * scale, form)


def _best(comparison: Comparison, library: str, field: str) -> float | None:
    values = [getattr(run, field) for run in comparison.runs.get(library, [])]
    return min((value for value in values if value is not None), default=None)


def _ratio(comparison: Comparison, field: str, library: str, other: str) -> float | None:
    value, other_value = _best(comparison, library, field), _best(comparison, other, field)
    return value / other_value if value is not None and other_value else None


def _fastest_peer(comparison: Comparison, field: str) -> str | None:
    peers = [library for library in comparison.runs if not is_ours(library)]
    return min(peers, key=lambda peer: _best(comparison, peer, field) or 0, default=None)


def _speed_up(comparison: Comparison, field: str, ours: str) -> str:
    peer = _fastest_peer(comparison, field)
    ratio = peer and _ratio(comparison, field, peer, ours)
    return f"{ratio:.2f}x {peer}" if ratio else "-"


def _mean_speed_ups(comparisons: Sequence[Comparison]) -> str:
    ratios: dict[tuple[str, int], list[float]] = {}
    for each in comparisons:
        peer = _fastest_peer(each, "fit_seconds")
        for ours in filter(is_ours, each.runs):
            if ratio := peer and _ratio(each, "fit_seconds", peer, ours):
                ratios.setdefault((ours, each.threads), []).append(ratio)
    rows = [
        [ours, str(threads), str(len(some)), f"{geometric_mean(some):.2f}x", f"{min(some):.2f}x"]
        for (ours, threads), some in ratios.items()
    ]
    return _table(["fit speed-up", "threads", "cases", "geometric mean", "least"], rows)


def _against_reference(comparison: Comparison, library: str, reference: str) -> list[str]:
    return [
        _number(_ratio(comparison, "loss", library, reference), ".4f"),
        _number(_ratio(comparison, "peak_bytes", library, reference), ".2f"),
    ]


def _spread(runs: Sequence[Measurement]) -> float | None:
    seconds = [run.fit_seconds for run in runs]
    return max(seconds) / min(seconds) - 1 if len(runs) > 1 else None


def details(comparison: Comparison, reference: str) -> str:
    """Show every library's figures for one case and thread count."""
    header = ["library", *(f"{name}, {unit}" for _, name, unit, _ in TIMES), "one-row call"]
    header += ["spread", "leaves", "loss", "memory, MB"]
    header += [f"loss / {reference}", f"memory / {reference}"]
    rows = [
        [
            library,
            *(_number(_best(comparison, library, time), ".3f", scale) for time, *_, scale in TIMES),
            runs[0].row_call,
            _number(_spread(runs), ".0%"),
            _number(runs[0].leaves, ".1f"),
            _number(_best(comparison, library, "loss"), ".5f"),
            _number(_best(comparison, library, "peak_bytes"), ".0f", 1e-6),
            *_against_reference(comparison, library, reference),
        ]
        for library, runs in comparison.runs.items()
    ]
    notes = {library: runs[0].note for library, runs in comparison.runs.items()}
    notes |= comparison.failures
    for ours in filter(is_ours, comparison.runs):
        speed_ups = [f"{name} {_speed_up(comparison, time, ours)}" for time, name, *_ in TIMES]
        notes[f"**speed-up of {ours}**"] = "; ".join(speed_ups)
    threads = f"{comparison.threads} thread{'s' * (comparison.threads > 1)}"
    parts = [
        f"## {comparison.case}, {threads}",
        f"{comparison.description}.",
        _table(header, rows),
        "\n".join(f"- {subject}: {note}" for subject, note in notes.items() if note),
    ]
    return "\n\n".join(filter(None, parts))


def summary(comparisons: Sequence[Comparison], reference: str) -> str:
    """Show where we stand in each case, and which versions were measured."""
    header = ["case", "library", "threads", *(f"{name} speed-up" for _, name, *_ in TIMES)]
    header += [f"loss / {reference}", f"memory / {reference}", "did not run"]
    rows = [
        [
            comparison.case,
            ours,
            str(comparison.threads),
            *(_speed_up(comparison, time, ours) for time, *_ in TIMES),
            *_against_reference(comparison, ours, reference),
            ", ".join(comparison.failures),
        ]
        for comparison in comparisons
        for ours in filter(is_ours, [*comparison.runs, *comparison.failures])
    ]
    versions = {name: runs[0].version for each in comparisons for name, runs in each.runs.items()}
    measured = ", ".join(f"{library} {version}" for library, version in versions.items())
    tables = f"{_table(header, rows)}\n\n{_mean_speed_ups(comparisons)}"
    return f"## Summary\n\n{tables}\n\nMeasured: {measured or 'nothing'}."
