"""Run a histogram booster's ordinary fit on batches or a memory map, with its arrays in files."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier

from ensembles.boosting.spread import Spread
from ensembles.data import Schema, row_weights
from ensembles.data.batches import Batches, join_batches
from ensembles.data.derived import source_of
from ensembles.data.pieces import PieceReader
from ensembles.data.spool import MIN_MAPPED_BYTES, Spool
from ensembles.data.survey import Joined
from ensembles.estimators.given import Encoded, Given

Fit = TypeVar("Fit", bound=Callable[..., Any])


def spooling(fit: Fit) -> Fit:
    """For a method that takes the training and the validation `Given`, and fits in place."""

    @wraps(fit)
    def spooled(estimator: Any, given: Given, given_val: Given, *others: Any) -> Any:
        batches = [each.X for each in (given, given_val) if isinstance(each.X, Batches)]
        if not batches and not _is_large_map(given.X):
            return fit(estimator, given, given_val, *others)
        spool = Spool(next((each.folder for each in batches if each.folder is not None), None))
        spool.run(
            lambda: fit(estimator, *_read_batches(estimator, given, given_val, spool), *others)
        )
        if spool.is_in_use():  # by the arrays of a large model
            vars(estimator).update(deepcopy(fitted_attributes(estimator)))
        return estimator

    return cast(Fit, spooled)


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    unfitted = {*estimator.get_params(deep=False), "_metadata_request"}
    return {
        name: value
        for name, value in vars(estimator).items()
        if name not in unfitted and "callback" not in name
    }


def piece_reader(estimator: Any, schema: Schema | None = None) -> PieceReader:
    """For training rows, or for the validation rows that go with a `schema`."""
    if schema is None and estimator.warm_start and "_model" in vars(estimator):
        schema = source_of(estimator._model.schema)
    owner = type(estimator).__name__
    return PieceReader(owner, is_classifier(estimator), estimator.categorical_features, schema)


def as_arguments(joined: Joined, spread: Spread) -> tuple[Encoded, Any, np.ndarray | None]:
    """What `fit` takes for X, y and the weights."""
    shape = spread.n_here, joined.schema.n_features
    y = replace(joined.target, add=spread.add)
    return Encoded(shape, joined.schema, joined.table(), spread), y, joined.weights


def _is_large_map(X: Any) -> bool:
    # A copy of some of a map's rows has its type, but no file.
    return isinstance(X, np.memmap) and X.filename is not None and X.nbytes >= MIN_MAPPED_BYTES


def _read_batches(estimator: Any, given: Given, given_val: Given, spool: Spool) -> list[Given]:
    for each in (given, given_val):
        if isinstance(each.X, Batches) and each.y is not None:
            raise ValueError(f"Batches bring their own targets. Leave y{each.suffix} out.")
    reader = piece_reader(estimator)
    if isinstance(given.X, Batches):
        given = _joined(given, reader, spool)
    if isinstance(given_val.X, Batches):
        schema = reader.schema or given.learn_schema(estimator.categorical_features)[0]
        given_val = _joined(given_val, piece_reader(estimator, schema), spool)
    return [given, given_val]


def _joined(given: Given, reader: PieceReader, spool: Spool) -> Given:
    joined, name = join_batches(given.X, reader, spool), "sample_weight" + given.suffix
    X, y, weights = as_arguments(joined, Spread.whole(len(joined.target)))
    if weights is None:
        weights = row_weights(given.sample_weight, len(X), name)
    elif given.sample_weight is not None:
        raise ValueError(f"The batches bring their own weights. Leave {name} out.")
    return replace(given, X=X, y=y, sample_weight=weights)
