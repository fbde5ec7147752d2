"""`predict_interval`, `calibrate` and `predict_quantiles`, for the regressors that have them."""

from functools import partial
from typing import Any

import numpy as np

from ensembles._kernels.outputs import from_scores
from ensembles.bagging.left_out import Bag, was_grown_on
from ensembles.boosting.members import separate
from ensembles.boosting.rows import Rows
from ensembles.data import Schema, Table, numeric_target, take_rows
from ensembles.estimators.explained import UnsupportedError
from ensembles.estimators.offsets import checked_offsets, read_offsets
from ensembles.model.additive import AdditiveModel
from ensembles.model.averaged import AveragedModel
from ensembles.uncertainty import held_out
from ensembles.uncertainty.conformal import Calibration
from ensembles.uncertainty.noise import Inputs, NoiseModel
from ensembles.uncertainty.out_of_bag import calibrate_out_of_bag
from ensembles.uncertainty.quantiles import LeafSamples
from ensembles.uncertainty.scatter import Scatter, Votes


class Intervals:
    """Mixed into a regressor that has `_fitted_model`, `_encode` and `n_jobs`."""

    _calibration: Calibration | None = None

    def predict_interval(self: Any, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict a range that holds the target of about this share of new rows.

        It lies around `predict`, and is wider where the errors are larger. It is calibrated on
        the rows that `fit` left out of bag or held out, or on those given to `calibrate`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        coverage : float, default=0.9

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end.
        """
        self._check_one_output("predict_interval")
        calibration = self._calibration
        if calibration is None:
            raise UnsupportedError(
                f"predict_interval needs rows that this {type(self).__name__} did not learn from, "
                "and its fit set none aside. Call calibrate(X, y) with such rows first."
            )
        multiple = calibration.multiple(coverage)
        predictions, scales = self._with_scales(X, calibration.scale)
        return calibration.around(predictions, multiple * scales)

    def calibrate(self: Any, X: Any, y: Any) -> Any:
        """Calibrate `predict_interval` on rows that `fit` did not see. Predictions do not change.

        This replaces any earlier calibration, and the next `fit` replaces it in turn.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Like the rows that are to be predicted. A thousand fix 90% to within two points.
        y : array-like of shape (n_samples,)

        Returns
        -------
        self
        """
        self._check_one_output("calibrate")
        self._calibration = self._calibrated(X, y)
        return self

    def _check_one_output(self: Any, name: str) -> None:
        self._fitted_model()
        if (n_outputs := self._count_outputs()) > 1:
            raise UnsupportedError(
                f"{name} needs a model with one output, but this one has {n_outputs}."
            )


class BaggedIntervals(Intervals):
    """Forests and bagging, which also have `_bagged_criterion`."""

    def _count_outputs(self: Any) -> int:
        return len(self._widths if self._model is None else self._model.widths)

    def _with_scales(self: Any, X: Any, scale: Any) -> tuple[np.ndarray, np.ndarray]:
        if self._model is None:
            predictions = self.predict(X)
            return predictions, scale.of_own_input(X, predictions, type(self).__name__)
        votes = self._votes(X)
        return votes.means, scale.of(votes)

    def _calibrated(self: Any, X: Any, y: Any) -> Calibration:
        if self._model is None:
            predictions = self.predict(X)
            return _calibrate_foreign(X, numeric_target(y, len(predictions)), predictions)
        votes = self._votes(X)
        targets = numeric_target(y, len(votes.means))
        scatter = Scatter.learn(self._bagged_criterion(), votes, len(self._model.trees))
        scores = np.abs(targets - votes.means) / scatter.of(votes)
        return Calibration.of(scatter, scores, targets.min() >= 0)

    def _votes(self: Any, X: Any) -> Votes:
        trees = self._model.trees
        parts = self._model.map_leaves(
            self._encode(X), self.n_jobs, lambda at: Votes.of_all(trees, at)
        )
        return Votes.join(parts)

    def _calibrate_out_of_bag(
        self: Any, bags: list[Bag], n_earlier: int, table: Table, targets: np.ndarray
    ) -> None:
        """`targets` is (n_rows, n_outputs). `n_earlier` trees are from before a warm start."""
        model: AveragedModel = self._model
        is_same_table = all(sampling.n_rows == table.n_rows for sampling, _ in bags) and all(
            was_grown_on(model, number, bags[number], table)
            for number in ({0, n_earlier - 1} if n_earlier else ())
        )
        self._calibration = None
        if targets.shape[1] == 1 and is_same_table:
            self._calibration = calibrate_out_of_bag(
                model, bags, table, targets[:, 0], self._bagged_criterion(), self.n_jobs
            )

    def _calibrate_foreign_out_of_bag(
        self: Any, X: Any, targets: np.ndarray, kept: np.ndarray | None
    ) -> None:
        predictions = self.oob_prediction_
        rows = np.arange(len(predictions)) if kept is None else kept
        if predictions.ndim == 1 and len(rows := rows[~np.isnan(predictions[rows])]):
            self._calibration = _calibrate_foreign(
                take_rows(X, rows), targets[rows, 0], predictions[rows]
            )


def _calibrate_foreign(X: Any, targets: np.ndarray, predictions: np.ndarray) -> Calibration:
    """Other libraries' members take input that trees do not. Then widths follow the prediction."""
    try:
        schema, table = Schema.fit(X)
    except (TypeError, ValueError):
        inputs, table = Inputs.none(), Table(len(targets), [predictions])
    else:
        inputs = Inputs.choose(schema, np.zeros(schema.n_features), is_own=True)
    return held_out.calibrate_table(inputs, table, targets, predictions)


class Quantiles:
    """Mixed into a forest."""

    _leaf_samples: LeafSamples | None = None

    def predict_quantiles(self: Any, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Predict quantiles of the target, as a quantile regression forest.

        Each tree shares an equal weight among the training rows in a row's leaf. A quantile is
        the smallest of their targets at which the running weight reaches its share.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        quantiles : float or array-like of float, default=(0.05, 0.5, 0.95)
            From 0 to 1, in any order.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
        """
        self._check_one_output("predict_quantiles")
        shares = _checked_quantiles(quantiles)
        order = np.argsort(shares, kind="stable")
        pool, rising = self._leaf_samples.pool(self._model.trees), shares[order]
        parts = self._model.map_leaves(
            self._encode(X), self.n_jobs, lambda leaves: pool.quantiles(leaves, rising), pool.most
        )
        return np.concatenate(parts).take(np.argsort(order), axis=1)


def _checked_quantiles(quantiles: Any) -> np.ndarray:
    shares = np.atleast_1d(quantiles)
    is_list = shares.ndim == 1 and shares.size and shares.dtype.kind in "iuf"
    if not (is_list and ((shares >= 0) & (shares <= 1)).all()):
        raise ValueError(
            f"quantiles must be a number from 0 to 1, or a list of such. Got {quantiles!r}."
        )
    return shares.astype(float)


class BoostedIntervals(Intervals):
    """BoostedTreesRegressor."""

    def _count_outputs(self: Any) -> int:
        return len(self._model.baseline)

    def _with_scales(self: Any, X: Any, scale: NoiseModel) -> tuple[np.ndarray, np.ndarray]:
        table = self._encode(X)
        predictions = self._predict_table(self._model, table)
        return predictions, scale.of_table(table, predictions, self.n_jobs)

    def _calibrated(self: Any, X: Any, y: Any) -> Calibration:
        table = self._encode(X)
        targets, predictions = (
            numeric_target(y, table.n_rows),
            self._predict_table(self._model, table),
        )
        return held_out.calibrate_table(self._noise_inputs(), table, targets, predictions)

    def _predict_table(
        self: Any, model: AdditiveModel, table: Table, offsets: np.ndarray | None = None
    ) -> np.ndarray:
        if offsets is None and self._offset is not None:
            offsets = checked_offsets(read_offsets(table, self._offset))
        scores = model.scores(table, self.n_jobs)
        scores = scores if offsets is None else scores + offsets[:, np.newaxis]
        return from_scores(scores, self._output).ravel()

    def _noise_inputs(self: Any) -> Inputs:
        """In fit the offset column is blank, so it counts only through the prediction."""
        schema = self._model.schema
        merits = self._model.trees.importances(schema.n_features)
        return Inputs.choose(schema, merits, without=self._offset)

    def _calibrate_held_out(
        self: Any, rows: Rows, held: list[tuple[Rows, np.ndarray]], is_given: bool
    ) -> None:
        self._calibration = None
        if not held or self._count_outputs() > 1:
            return
        members = []
        if is_given:  # no member learnt from these rows
            held = [(held[0][0], np.mean([scores for _, scores in held], axis=0))]
        elif len(self.member_rounds_) > 1:
            members = separate(self._model, self.member_rounds_, self._member_baselines)[
                : len(held)
            ]
        answers = [(part, from_scores(raw, self._output).ravel()) for part, raw in held]
        whole, *parts = (partial(self._predict_table, model) for model in (self._model, *members))
        self._calibration = held_out.calibrate_fit(
            self._noise_inputs(), rows, answers, not is_given, whole, parts
        )
