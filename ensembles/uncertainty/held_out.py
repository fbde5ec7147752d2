"""Calibrate on rows that a model did not learn from, with a noise model for the local scale.

No row is scored by a noise model that saw its error.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ensembles.boosting.rows import Rows
from ensembles.boosting.spread import Spread
from ensembles.data import Table
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.noise import MIN_ROWS, Errors, Inputs, NoiseModel

MAX_ROWS = 8192  # that a fit calibrates on
MAX_GIVEN_ROWS = 100_000  # that `calibrate` reads
MAX_TRAINING_ROWS = 4096  # that a fit's noise model learns from
TRAINING_SHARE = 0.4  # where the noise model and the calibration share their rows
MIN_COMPARED_ROWS = 500
_HIGHEST_COMPARED = 0.98  # share of the rows: above it, too few are left to compare

Predict = Callable[[Table, np.ndarray | None], np.ndarray]  # from a table and its offsets


def calibrate_table(
    inputs: Inputs, table: Table, targets: np.ndarray, predictions: np.ndarray
) -> Calibration:
    """Some rows teach the noise model, if there are enough, and the others are scored."""
    rows = Spread.whole(table.n_rows).sample(MAX_GIVEN_ROWS)
    errors = Errors(
        inputs.matrix(table, rows, predictions[rows]), np.abs(targets - predictions)[rows]
    )
    n_training, teaches = int(TRAINING_SHARE * len(rows)), np.zeros(len(rows), bool)
    if n_training >= MIN_ROWS:
        teaches = Spread.whole(len(rows)).hold_out(n_training, seed=0)
    noise = NoiseModel.learn(inputs, errors.at(teaches))
    return Calibration.of(noise, noise.scores(errors.at(~teaches)), targets.min() >= 0)


def calibrate_fit(
    inputs: Inputs,
    rows: Rows,
    held: list[tuple[Rows, np.ndarray]],
    is_shared: bool,
    predict: Predict,
    held_members: Sequence[Predict],
) -> Calibration:
    """`held` has validation rows, which are among `rows` if `is_shared`, and predictions for them.

    These come from `held_members` or, if there are none, from the whole model. The noise model
    learns from other rows: their errors are too small, but only their shape counts.
    """
    most = int((1 - TRAINING_SHARE) * rows.spread.n_rows) if is_shared else MAX_ROWS
    places, parts = rows.sample(MAX_TRAINING_ROWS * (2 if held_members else 1)), []
    for part, predictions in held:
        scored = part.sample(-(-min(most, MAX_ROWS) // len(held)))
        parts.append(_errors(inputs, part, scored, predictions[scored]))
        if is_shared:
            places = places[~np.isin(rows.numbers_at(places), part.numbers_at(scored))]

    # Members are compared with the whole on rows that the noise model has not seen either.
    is_compared = (rows.spread.numbers_at(places) % 2 == 1) & bool(held_members)
    noise = NoiseModel.learn(inputs, _training_errors(inputs, rows, places[~is_compared], predict))
    scores, places = [noise.scores(errors) for errors in parts], places[is_compared]
    for number, member in enumerate(held_members):
        seen = places[~np.isin(rows.numbers_at(places), np.asarray(held[number][0].numbers))]
        own, whole = (
            noise.scores(_training_errors(inputs, rows, seen, each)) for each in (member, predict)
        )
        if len(own) >= MIN_COMPARED_ROWS:
            scores[number] = _as_of_whole(scores[number], np.sort(own), np.sort(whole))
    lowest = min(part.spread.extremes(part.targets)[0] for part in (rows, held[0][0]))
    return Calibration.of(noise, np.concatenate(scores), lowest >= 0)


def _as_of_whole(scores: np.ndarray, own: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Convert a member's scores to those of the mean of all members, which usually errs less.

    `own` and `whole` are their rising scores on the same training rows. A score changes as the one
    of its size does there; but less so, the more the member has learnt those rows by heart.
    """
    ranks = np.minimum(np.searchsorted(own, scores), int(_HIGHEST_COMPARED * len(own)))
    trust = min(np.median(own) / (np.median(scores) or 1.0), 1.0)
    return np.maximum(scores + trust * trust * (whole[ranks] - own[ranks]), 0)


def _training_errors(inputs: Inputs, rows: Rows, places: np.ndarray, predict: Predict) -> Errors:
    table = _some_rows(rows.table, rows.numbers_at(places))
    offsets = None if rows.offsets is None else rows.offsets[places]
    return _errors(inputs, rows, places, predict(table, offsets) if len(places) else np.empty(0))


def _errors(inputs: Inputs, rows: Rows, places: np.ndarray, predictions: np.ndarray) -> Errors:
    """Those of all workers."""
    matrix = inputs.matrix(rows.table, rows.numbers_at(places), predictions)
    sizes = np.abs(rows.targets[places] - predictions)
    return Errors(rows.spread.gather(matrix, places), rows.spread.gather(sizes, places))


def _some_rows(table: Table, rows: np.ndarray) -> Table:
    columns = table.columns
    if isinstance(columns, list):
        return Table(len(rows), [column[rows] for column in columns])
    return Table(len(rows), columns[:, rows])
