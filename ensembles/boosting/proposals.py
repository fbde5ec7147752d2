"""Choose derived columns by what a pilot found: formulas of numbers, and combinations of levels."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.exact_sum import exact_sum
from ensembles.boosting.effects import Cells, Sources, keys_of, leading_scores, learn_lookups
from ensembles.boosting.pilot import Flight, Pilot
from ensembles.data.derived import MAX_KEY, Derived, Formula

MAX_NUMERIC_SOURCES = 10  # the candidates grow with its square
MAX_CATEGORICAL_SOURCES = 10
# In standard deviations. A column of noise must not get into a formula, and share its credit.
MIN_RELIANCE = 2.0
N_EXTENDED_PAIRS = 5  # to triples
MIN_CORRELATION = 0.3  # below it, what one column leaves of another is nearly that column
RACE_ROWS = 6_000
N_TRIED = 12
# Changes in the held-out loss. Between these a short pilot cannot tell, and a few formulas do
# more good where they help than harm where they do not.
CLEAR_HELP, CLEAR_HARM = -0.015, 0.025
HELP_OF_COMBINATIONS = -0.003
SURE_AGREEMENT = 4.0  # standard deviations; such combinations are kept whatever a trial shows


def choose_formulas(pilot: Pilot, flight: Flight, is_free: np.ndarray, limit: int) -> list[Derived]:
    """The best first. Only columns that `is_free` marks are sources."""
    scaled = _numeric_sources(pilot, flight, is_free) if limit else {}
    candidates: list[Derived] = []
    for (a, (scale_a, of_a)), (b, (scale_b, of_b)) in combinations(scaled.items(), 2):
        candidates += _formulas(a, b, scale_a / scale_b, exact_sum(of_a * of_b) / len(of_a))
    if not candidates:
        return []
    gains = pilot.gains(flight, candidates, RACE_ROWS)
    best = [candidates[place] for place in _ranked(gains)[:limit]]
    # Gains on training rows flatter formulas, so held-out rows decide how many are kept.
    change = pilot.fly([*flight.schema.derived, *best[:N_TRIED]]).change_from(flight)
    return best if change < CLEAR_HELP else best[:N_TRIED] if change < CLEAR_HARM else []


def _numeric_sources(
    pilot: Pilot, flight: Flight, is_free: np.ndarray
) -> dict[int, tuple[float, np.ndarray]]:
    """The columns that the pilot's held-out rows rely on most, standardised."""
    table, everyone = Columns(pilot.rows.table.columns), np.arange(len(pilot.rows))
    shares = _gain_shares(flight) * (is_free & ~pilot.schema.is_categorical)
    scaled = {
        source: found
        for source in _ranked(shares)[: 3 * MAX_NUMERIC_SOURCES]
        if (found := _standardised(table.take(source, everyone)))
    }
    totals = np.zeros(len(shares))
    for source, rises in zip(scaled, pilot.reliance(flight, list(scaled)), strict=True):
        total = exact_sum(rises)
        totals[source] = total * (total > MIN_RELIANCE * math.sqrt(exact_sum(rises * rises)))
    return {source: scaled[source] for source in _ranked(totals)[:MAX_NUMERIC_SOURCES]}


def _formulas(a: int, b: int, ratio: float, correlation: float) -> Iterator[Formula]:
    """`ratio` is that of the columns' scales."""
    yield from (Formula("product", (a, b)), Formula("ratio", (a, b)))
    sums = [(a, b, ratio), (a, b, -ratio)]
    if 1.25 < max(ratio, 1 / ratio) < 10:  # perhaps in the same unit
        sums.append((a, b, -1.0))
    if abs(correlation) > MIN_CORRELATION:
        sums += [(a, b, -correlation * ratio), (b, a, -correlation / ratio)]
    yield from (Formula("sum", (first, second), (1.0, weight)) for first, second, weight in sums)


def _standardised(values: np.ndarray) -> tuple[float, np.ndarray] | None:
    """A column's scale, and its deviations in that unit; None if it is hardly more than a flag."""
    finite = np.sort(values[np.isfinite(values)])
    if not len(finite):
        return None
    finite = np.clip(finite, finite[len(finite) // 100], finite[~(len(finite) // 100)])
    if np.count_nonzero(finite[1:] != finite[:-1]) < 2 or not 1e-100 < np.ptp(finite / 2) < 1e100:
        return None
    mean = exact_sum(finite) / len(finite)
    scale = math.sqrt(exact_sum((finite - mean) * (finite - mean)) / len(finite))
    return scale, np.nan_to_num(np.clip(values, finite[0], finite[-1]) - mean) / scale


def _gain_shares(flight: Flight) -> np.ndarray:
    """By the user's columns. A derived column's share goes to its first source."""
    schema = flight.schema
    owners = [*range(schema.source.n_features), *(each.sources[0] for each in schema.derived)]
    return np.bincount(owners, np.nan_to_num(flight.model.trees.importances(schema.n_features)))


def choose_combinations(
    pilot: Pilot, flight: Flight, limit: int, n_effects: int
) -> tuple[list[Sources], Flight]:
    """Pairs and triples of categorical columns, and the better of the pilots with and without."""
    evidence = _test_combinations(pilot, flight, n_effects) if limit else {}
    best = sorted(evidence, key=evidence.__getitem__, reverse=True)[:limit]
    if not best:
        return [], flight
    cells = [Cells(pilot.rows, pilot.schema.n_levels, sources) for sources in best]
    lookups = learn_lookups(pilot.rows, pilot.loss, cells, n_effects)
    trial = pilot.fly([*flight.schema.derived, *lookups])
    if trial.change_from(flight) < HELP_OF_COMBINATIONS:
        return best, trial
    return [sources for sources in best if evidence[sources] > SURE_AGREEMENT], flight


def _test_combinations(pilot: Pilot, flight: Flight, n_effects: int) -> dict[Sources, float]:
    """How well the pilot's errors agree within the cells of each."""
    n_levels, rows = pilot.schema.n_levels, pilot.rows
    shares = np.where(n_levels > 2, _gain_shares(flight) + 1e-9, 0)
    for place in np.flatnonzero(shares):  # levels that only weightless rows have must not count
        shares[place] *= len(np.unique(rows.table.columns[place])) > 2
    columns = sorted(_ranked(shares)[:MAX_CATEGORICAL_SOURCES])
    if len(columns) < 2:
        return {}
    gradients = pilot.gradients(flight)[leading_scores(rows, pilot.loss, n_effects)]

    def tested(candidates: Iterable[Sources]) -> dict[Sources, float]:
        return {
            sources: _agreement(keys_of(rows, sources, n_levels), gradients)
            for sources in candidates
            if math.prod(int(n_levels[source]) + 1 for source in sources) < MAX_KEY
        }

    found = tested(combinations(columns, 2))
    best = sorted(found, key=found.__getitem__, reverse=True)[:N_EXTENDED_PAIRS]
    triples = {tuple(sorted({*pair, column})) for pair in best for column in columns}
    return found | tested(sorted(triples - found.keys()))


def _agreement(keys: np.ndarray, gradients: np.ndarray) -> float:
    """The sum of the products of gradients that share a key, in its own standard deviations."""
    cells, total, variance = np.unique(keys, return_inverse=True)[1], 0.0, 0.0
    for values in gradients:
        squares = values * values
        sums, of_squares = np.bincount(cells, values), np.bincount(cells, squares)
        total += exact_sum(sums * sums - of_squares)
        variance += 2 * exact_sum(of_squares * of_squares - np.bincount(cells, squares * squares))
    return total / math.sqrt(variance) if variance > 0 else 0.0


def _ranked(amounts: np.ndarray) -> list[int]:
    """The places of the positive amounts, from the largest down."""
    order = np.argsort(-amounts, kind="stable")
    return list(order[amounts[order] > 0].tolist())
