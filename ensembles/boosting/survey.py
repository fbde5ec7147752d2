"""Look at a table before a default fit: how much there is to learn, and which columns to derive."""

from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

import numpy as np

from ensembles.boosting.effects import Cells, learn_lookups
from ensembles.boosting.losses import Loss
from ensembles.boosting.pilot import Pilot
from ensembles.boosting.proposals import choose_combinations, choose_formulas
from ensembles.boosting.rows import Rows
from ensembles.data import Schema
from ensembles.data.derived import Derived
from ensembles.threads import thread_team

MAX_KEY_SHARE = 0.9  # with more levels than this share of the rows, a column is an identifier


@dataclass(frozen=True, eq=False)
class Allowance:
    """What may be derived."""

    n_columns: int  # in all
    n_formulas: int
    n_combinations: int  # with one score; fewer with more
    n_effects: int  # of one column or combination, where there are several scores; 0 for no lookups
    min_levels: int  # of a column that gets statistics by itself
    is_free: np.ndarray  # for each column, whether it may be combined with others


@dataclass(frozen=True, eq=False)
class Findings:
    """The defaults stand for no survey."""

    n_rounds: int = 0  # that the pilot kept
    n_rows: int = 0  # in its sample
    hessian: float = 0.0  # of an average row before the first round
    derived: tuple[Derived, ...] = ()  # lookups, then formulas from the best down


def survey(
    schema: Schema,
    loss: Loss,
    rows: Rows,
    allowance: Allowance,
    seed: int,
    deadline: float,
    n_jobs: int | None,
) -> Findings:
    """Pilots stop at `deadline`, which is by `time.monotonic`."""
    with thread_team(n_jobs, 400 * schema.n_features * rows.spread.n_rows) as team:
        return _survey(Pilot(team, schema, loss, rows, seed, deadline), rows, allowance)


def _survey(pilot: Pilot, rows: Rows, allowance: Allowance) -> Findings:
    n_levels, loss = pilot.schema.n_levels, pilot.loss
    # A column or combination of columns gets its count, and its effects on some scores.
    per_key = 1 + min(allowance.n_effects, 1 if loss.quantiles else loss.n_scores)
    room = allowance.n_columns // per_key if allowance.n_effects else 0
    many = sorted(np.flatnonzero(n_levels >= allowance.min_levels), key=lambda at: -n_levels[at])
    singles = (Cells(rows, n_levels, (int(source),)) for source in many)
    most = MAX_KEY_SHARE * rows.spread.n_rows
    useful = (each for each in singles if allowance.min_levels <= len(each.keys) <= most)
    cells = sorted(islice(useful, room), key=attrgetter("sources"))
    lookups: list[Derived] = [*learn_lookups(rows, loss, cells, allowance.n_effects)]
    first = pilot.fly(lookups)

    limit = min(allowance.n_combinations * 2 // per_key, room - len(cells))
    limit = limit if allowance.is_free.any() else 0
    chosen, flight = choose_combinations(pilot, first, limit, allowance.n_effects)
    cells = [Cells(rows, n_levels, sources) for sources in chosen]
    lookups += learn_lookups(rows, loss, cells, allowance.n_effects)
    limit = min(allowance.n_formulas, allowance.n_columns - len(lookups))
    formulas = choose_formulas(pilot, flight, allowance.is_free, limit)
    n_rounds = max(first.model.n_rounds, flight.model.n_rounds)
    return Findings(n_rounds, len(pilot.rows), pilot.hessian, (*lookups, *formulas))
