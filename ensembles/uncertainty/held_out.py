"""Calibrate on rows that a model did not learn from, with a noise model for the local scale.

No row is scored by a noise model that saw its error.
"""

from collections.abc import Callable

import numpy as np

from ensembles.boosting.rows import Rows
from ensembles.boosting.spread import Spread
from ensembles.data import Table
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.noise import Errors, Inputs, NoiseModel

MAX_ROWS = 8192  # that a fit calibrates on
MAX_GIVEN_ROWS = 100_000  # that `calibrate` does
MAX_TRAINING_ROWS = 4096


def calibrate_table(
    inputs: Inputs, table: Table, targets: np.ndarray, predictions: np.ndarray
) -> Calibration:
    rows = Spread.whole(table.n_rows).sample(MAX_GIVEN_ROWS)
    matrix = inputs.matrix(table, rows, predictions[rows])
    errors = Errors(matrix, np.abs(targets - predictions)[rows])
    return Calibration.of(*_cross_fitted(inputs, errors), targets.min() >= 0)


def calibrate_fit(
    inputs: Inputs,
    rows: Rows,
    held: list[tuple[Rows, np.ndarray]],
    predict: Callable[[Table, np.ndarray | None], np.ndarray],
) -> Calibration:
    """`held` has each member's validation rows and its predictions for them.

    Where these are few, the noise model learns from training rows: their errors are too small, but
    it is their shape that counts.
    """
    samples = [part.sample(-(-MAX_ROWS // len(held))) for part, _ in held]
    errors = Errors.join(
        [
            _errors(inputs, part, places, predictions[places])
            for (part, predictions), places in zip(held, samples, strict=True)
        ]
    )
    is_never_negative = all(
        part.spread.extremes(part.targets)[0] >= 0 for part in (rows, held[0][0])
    )
    if len(errors.sizes) >= min(MAX_TRAINING_ROWS, rows.spread.n_rows // 2):
        return Calibration.of(*_cross_fitted(inputs, errors), is_never_negative)

    places = rows.sample(MAX_TRAINING_ROWS)
    for part, _ in held:
        if part.table is rows.table:
            places = places[~np.isin(rows.numbers_at(places), np.asarray(part.numbers))]
    offsets = None if rows.offsets is None else rows.offsets[places]
    table = _some_rows(rows.table, rows.numbers_at(places))
    predictions = predict(table, offsets) if len(places) else np.empty(0)
    noise = NoiseModel.learn(inputs, _errors(inputs, rows, places, predictions))
    return Calibration.of(noise, errors.sizes / noise.of(errors.matrix, 1), is_never_negative)


def _cross_fitted(inputs: Inputs, errors: Errors) -> tuple[NoiseModel, np.ndarray]:
    """A noise model from each half of the rows scores the other half. New rows get both."""
    folds = Spread.whole(len(errors.sizes)).folds(2, seed=0)
    first, second = (errors.at(np.flatnonzero(folds == fold)) for fold in (0, 1))
    models = NoiseModel.learn(inputs, first), NoiseModel.learn(inputs, second)
    if not all(model.boosters for model in models):
        return NoiseModel(inputs, []), errors.sizes
    scores = (
        second.sizes / models[0].of(second.matrix, 1),
        first.sizes / models[1].of(first.matrix, 1),
    )
    return NoiseModel(inputs, models[0].boosters + models[1].boosters), np.concatenate(scores)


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
