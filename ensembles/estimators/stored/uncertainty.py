"""The stored forms of a quantile forest's samples and of an interval's calibration."""

from typing import Any

import numpy as np

from ensembles.estimators.uncertain import BaggedIntervals, BoostedIntervals, Quantiles
from ensembles.model.file.checks import check_array, check_finite, check_indices
from ensembles.model.file.errors import require
from ensembles.model.file.values import record
from ensembles.uncertainty.conformal import Calibration, kept_ranks
from ensembles.uncertainty.noise import Inputs, NoiseModel
from ensembles.uncertainty.quantiles import LeafSamples
from ensembles.uncertainty.scatter import Scatter


def check_uncertainty(estimator: Any) -> None:
    """That this state agrees with the estimator's model."""
    samples, calibration = (vars(estimator).get(n) for n in ("_leaf_samples", "_calibration"))
    model = estimator._model
    if samples is not None:
        require(isinstance(estimator, Quantiles), "leaf_samples belong to a forest")
        trees = model.trees
        require(trees.value_row is None and trees.value.shape[1] == 1, "leaves are not numbers")
        check_array(samples.sizes, "sizes", "u", [len(trees)])
        check_array(samples.is_sampled, "is_sampled", np.uint8, [-(-len(trees.count) // 8)])
        counts = samples.counts(trees)
        check_indices(counts, "a leaf's sample size", len(samples.codes) + 1)
        require(counts.sum() == len(samples.codes), "leaf_samples do not match the leaves")
    if calibration is None:
        return
    scale = calibration.scale
    if isinstance(scale, Scatter):
        has_trees = isinstance(estimator, BaggedIntervals) and model is not None
        require(has_trees and model.trees.impurity is not None, "the scale needs bagged trees")
        require(model.trees.value_row is None, "leaves share their values")
    elif model is not None:
        require(isinstance(estimator, BoostedIntervals), "the scale needs a booster")
        check_indices(scale.inputs.positions, "a noise column", model.schema.n_features)
    else:
        n_features = scale.inputs.schema.n_features if scale.inputs.schema else 0
        check_indices(scale.inputs.positions, "a noise column", n_features)


def _check_samples(samples: LeafSamples) -> None:
    check_array(samples.targets, "targets", "f", [None])
    check_finite(samples.targets, "a sampled target")
    check_array(samples.codes, "codes", "u", [None])
    check_indices(samples.codes, "a sample's code", len(samples.targets))
    if samples.weights is not None:
        check_array(samples.weights, "weights", "uf", [len(samples.codes)])
        check_finite(samples.weights, "a sample's weight")
        require((samples.weights > 0).all(), "a sample's weight is not positive")


def _check_calibration(calibration: Calibration) -> None:
    require(0 < calibration.n_rows < 2**40, "n_rows is out of range")
    check_array(calibration.scores, "scores", np.float64, [len(kept_ranks(calibration.n_rows))])


def _check_inputs(inputs: Inputs) -> None:
    check_array(inputs.positions, "positions", "i", [None])
    check_array(inputs.is_categorical, "is_categorical", bool, [len(inputs.positions)])


def _check_noise(noise: NoiseModel) -> None:
    if noise.booster is not None:
        shape = noise.booster.schema.n_features, len(noise.booster.baseline)
        require(shape == (len(noise.inputs.positions) + 1, 1), "a noise model lacks its inputs")


TYPES = [
    record("LeafSamples", LeafSamples, _check_samples),
    record("Calibration", Calibration, _check_calibration),
    record("Scatter", Scatter),
    record("NoiseInputs", Inputs, _check_inputs),
    record("NoiseModel", NoiseModel, _check_noise),
]
