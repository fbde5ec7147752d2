"""Choose derived columns by what a pilot found: formulas of numbers, and combinations of levels."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ensembles._kernels.columns import Columns
from ensembles._kernels.exact_sum import exact_sum
from ensembles.boosting.effects import Sources, keys_of, leading_scores
from ensembles.boosting.pilot import Flight, Pilot
from ensembles.data.derived import MAX_KEY, Derived, Formula

MAX_NUMERIC_SOURCES = 10  # the candidates grow with its square
MAX_CATEGORICAL_SOURCES = 10
MIN_SHARE = 0.002  # of the gain beyond noise: a column of noise must not share a formula's credit
NOISE_MARGIN = 3.0
N_EXTENDED_PAIRS = 5  # to triples
MIN_CORRELATION = 0.3  # below it, what one column leaves of another is nearly that column
RACE_ROWS = 6_000
N_TRIED = 12
# Changes in the held-out loss. Between these a short pilot cannot tell, and a few formulas do
# more good where they help than harm where they do not.
CLEAR_HELP, CLEAR_HARM = -0.015, 0.025
MIN_EVIDENCE = 3.0  # standard deviations


def choose_formulas(pilot: Pilot, flight: Flight, is_free: np.ndarray, limit: int) -> list[Derived]:
    """The best first. Only columns that `is_free` marks are sources."""
    table, everyone = Columns(pilot.rows.table.columns), np.arange(len(pilot.rows))
    shares = _gain_shares(flight) * (is_free & ~pilot.schema.is_categorical)
    scaled: dict[int, tuple[float, np.ndarray]] = {}
    for source in _ranked(shares, MIN_SHARE)[: 4 * MAX_NUMERIC_SOURCES]:
        found = _standardised(table.take(source, everyone))
        if found is not None and len(scaled) < MAX_NUMERIC_SOURCES:
            scaled[source] = found
    candidates: list[Derived] = []
    for (a, (scale_a, of_a)), (b, (scale_b, of_b)) in combinations(scaled.items(), 2):
        candidates += _formulas(a, b, scale_a / scale_b, exact_sum(of_a * of_b) / len(of_a))
    if not candidates or not limit:
        return []
    gains = pilot.gains(flight, candidates, RACE_ROWS)
    best = [candidates[place] for place in _ranked(gains, 0)[:limit]]
    # Gains on training rows flatter formulas, so held-out rows decide how many are kept.
    trial = pilot.fly([*flight.schema.derived, *best[:N_TRIED]])
    change = (trial.held_loss - flight.held_loss) / (abs(flight.held_loss) or 1)
    return best if change < CLEAR_HELP else best[:N_TRIED] if change < CLEAR_HARM else []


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
    """Each of the user's columns' share of the gain that noise does not explain.

    A pilot's last trees fit little else than noise, and so show how much that gains. In earlier
    trees it gains more, but hardly more than their middling splits do.
    """
    trees, schema = flight.model.trees, flight.schema
    by_tree = [np.sort(gains) for gains in np.split(trees.gain, trees.split_start[1:-1])]
    medians = [gains[len(gains) // 2] if len(gains) else 0.0 for gains in by_tree]
    late = np.sort(trees.gain[-len(trees.gain) // 8 :])
    floor = np.repeat(medians, np.diff(trees.split_start))
    floor = NOISE_MARGIN * np.maximum(floor, late[len(late) * 9 // 10] if len(late) else 0.0)
    gains = np.bincount(trees.feature, np.maximum(trees.gain - floor, 0), schema.n_features)
    owners = [*range(schema.source.n_features), *(each.sources[0] for each in schema.derived)]
    gains = np.bincount(owners, np.nan_to_num(gains, posinf=0))
    return gains / (exact_sum(gains) or 1)


def choose_combinations(pilot: Pilot, flight: Flight, limit: int) -> list[Sources]:
    """Pairs and triples of categorical columns in whose cells the pilot's errors agree."""
    n_levels, rows = pilot.schema.n_levels, pilot.rows
    shares = np.where(n_levels > 2, _gain_shares(flight) + 1e-9, 0)
    for place in np.flatnonzero(shares):  # levels that only weightless rows have must not count
        shares[place] *= len(np.unique(rows.table.columns[place])) > 2
    columns = sorted(_ranked(shares, 0)[:MAX_CATEGORICAL_SOURCES])
    if len(columns) < 2 or not limit:
        return []
    gradients = pilot.gradients(flight)[leading_scores(rows, pilot.loss, 4)]

    def tested(candidates: list[Sources]) -> dict[Sources, float]:
        evidence = {
            sources: _agreement(keys_of(rows, sources, n_levels), gradients)
            for sources in candidates
            if math.prod(int(n_levels[source]) + 1 for source in sources) < MAX_KEY
        }
        return {sources: each for sources, each in evidence.items() if each > MIN_EVIDENCE}

    found = tested(list(combinations(columns, 2)))
    best = sorted(found, key=found.__getitem__, reverse=True)[:N_EXTENDED_PAIRS]
    triples = {tuple(sorted({*pair, column})) for pair in best for column in columns}
    found |= tested(sorted(triples - found.keys()))
    return sorted(found, key=found.__getitem__, reverse=True)[:limit]


def _agreement(keys: np.ndarray, gradients: np.ndarray) -> float:
    """The sum of the products of gradients that share a key, in its own standard deviations."""
    cells, total, variance = np.unique(keys, return_inverse=True)[1], 0.0, 0.0
    for values in gradients:
        squares = values * values
        sums, of_squares = np.bincount(cells, values), np.bincount(cells, squares)
        total += exact_sum(sums * sums - of_squares)
        variance += 2 * exact_sum(of_squares * of_squares - np.bincount(cells, squares * squares))
    return total / math.sqrt(variance) if variance > 0 else 0.0


def _ranked(amounts: np.ndarray, least: float) -> list[int]:
    order = np.argsort(-amounts, kind="stable")
    return list(order[amounts[order] > least].tolist())
