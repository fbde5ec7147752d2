"""The exact grower: a CART tree on the negative gradients, with each loss's own leaf values."""

from dataclasses import dataclass, replace

import numpy as np

from ensembles._kernels.exact_sum import exact_sum
from ensembles._kernels.gradients import LossKind
from ensembles._kernels.quantiles import quantile_of
from ensembles._kernels.subsets import choose
from ensembles._kernels.team import Team
from ensembles.bagging.cart import CartGrower, CartSettings
from ensembles.boosting.losses import MAX_TARGET, Units
from ensembles.boosting.scores import Scores
from ensembles.data import Schema
from ensembles.data.ranks import RankedTable
from ensembles.model.trees import Trees

WORK_PER_CELL = 10  # rough CPU cycles, for one shallow tree
MIN_HESSIAN = 1e-150  # a leaf with less takes no step, as in scikit-learn
MAX_STEP = 1e6 * MAX_TARGET  # no residual of a fit that converges comes near it


@dataclass(frozen=True, eq=False)
class ExactSettings:
    tree: CartSettings
    learning_rate: float
    subsample: float
    seed: int  # below 2^32


class ExactGrower:
    """Grows trees on the training rows, and keeps their scores and the validation rows' current.

    The validation rows are ranked after the others and have no weight, so a tree only routes them.
    """

    def __init__(
        self,
        team: Team,
        schema: Schema,
        settings: ExactSettings,
        _units: Units,
        train: Scores,
        validation: Scores | None,
    ) -> None:
        self.train, self.validation, self._settings = train, validation, settings
        self.steps: list[np.ndarray] = []  # each tree's leaf values, before the learning rate
        self._grown: list[Trees] = []
        self._is_categorical = schema.is_categorical
        rows, numbers = train.rows, train.rows.numbers
        if validation is not None:
            numbers = np.concatenate(
                [part.numbers_at(np.arange(len(part))) for part in (rows, validation.rows)]
            )
        table = RankedTable.of(team, rows.table, self._is_categorical, numbers)
        self._cart = CartGrower(table, settings.tree)
        self._cart.enlist(team)
        self._leaves = np.empty(table.n_rows, np.int32)
        self._residuals, self._weights = np.zeros((2, table.n_rows))
        self._weights[: len(rows)] = rows.all_weights

    def bag_weights(self, round_number: int) -> np.ndarray:
        """The training rows' weights in a round: zero for those that it leaves out."""
        weights = self.train.rows.all_weights
        n_chosen = max(1, int(self._settings.subsample * len(weights)))
        return weights * choose(self._key(round_number), n_chosen, len(weights))

    def add_round(self, number: int, gradients: np.ndarray) -> None:
        if self._settings.subsample < 1:
            self._weights[: len(self.train.rows)] = self.bag_weights(number)
        for output, pairs in enumerate(gradients):
            self._add_tree(number * len(gradients) + output, output, pairs)

    def _add_tree(self, number: int, output: int, gradients: np.ndarray) -> None:
        """Fit tree `number` of the model to `gradients`, and add it to score `output`."""
        loss, n_rows = self.train.loss, len(self.train.rows)
        np.multiply(gradients[0], loss.multiplier, out=self._residuals[:n_rows])
        seed = self._key(number)
        tree = self._cart.grow(self._residuals, self._weights, seed=seed, leaves=self._leaves)

        leaves = self._leaves[:n_rows]
        if loss.kind == LossKind.SQUARED:
            steps = tree.value[:, 0]
        elif loss.centre is not None:
            steps = self._robust_steps(leaves, len(tree.count), loss.centre)
        else:
            steps = self._newton_steps(tree, leaves, gradients[1])
        values = steps * self._settings.learning_rate
        if not np.abs(values).max() <= MAX_STEP:
            raise ValueError(
                f"The fit diverged. Lower learning_rate={self._settings.learning_rate}."
            )
        self.train.values[output] += values.take(leaves)
        if self.validation is not None:
            self.validation.values[output] += values.take(self._leaves[n_rows:])
        self.steps.append(steps)
        self._grown.append(replace(tree, value=values[:, np.newaxis]))

    def trees(self) -> Trees:
        trees, unit = Trees.join(self._grown, self._is_categorical), self.train.rows.typical_weight
        self._grown = [trees]
        return replace(trees, weight=trees.weight * unit, gain=trees.gain * unit)

    def _key(self, number: int) -> int:
        return self._settings.seed << 32 | number

    def _newton_steps(self, tree: Trees, leaves: np.ndarray, hessians: np.ndarray) -> np.ndarray:
        loss, rate = self.train.loss, self._settings.learning_rate
        curvatures = np.bincount(leaves, hessians * self._weights[: len(leaves)], len(tree.count))
        slopes = tree.value[:, 0] * tree.weight
        if loss.n_scores > 1:
            slopes *= (loss.n_scores - 1) / loss.n_scores  # the classes' scores add up to zero
        steps = slopes / np.where(curvatures > MIN_HESSIAN, curvatures, np.inf)
        return np.clip(steps, -loss.max_step / rate, loss.max_step / rate) if rate else steps

    def _robust_steps(self, leaves: np.ndarray, n_leaves: int, quantile: float) -> np.ndarray:
        """Each leaf's quantile; for the Huber loss, plus the mean clipped deviation from it."""
        rows, delta = self.train.rows, self.train.objective.huber_delta
        in_bag = np.flatnonzero(self._weights)
        leaves = leaves[in_bag].astype(np.min_scalar_type(n_leaves))  # narrow types sort by radix
        order = in_bag[np.argsort(leaves, kind="stable")]
        cuts = np.cumsum(np.bincount(leaves))[:-1]
        all_residuals = np.split((rows.targets - self.train.values[0])[order], cuts)
        steps = []
        for residuals, weights in zip(
            all_residuals, np.split(self._weights[order], cuts), strict=True
        ):
            step = quantile_of(residuals, weights, rows.weight_step, quantile)
            if self.train.loss.kind == LossKind.HUBER:
                deviations = np.clip(residuals - step, -delta, delta)
                step += exact_sum(deviations, weights) / exact_sum(weights)
            steps.append(step)
        return np.array(steps)
