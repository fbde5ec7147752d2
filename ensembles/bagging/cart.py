"""The CART grower: any number of trees on one ranked table."""

from dataclasses import dataclass

import numpy as np

from ensembles._kernels.cart import CartKernel
from ensembles._kernels.criteria import Criterion
from ensembles._kernels.ranks import Ranks
from ensembles._kernels.team import Team
from ensembles.data.ranks import RankedTable
from ensembles.model.trees import Trees


@dataclass(frozen=True, eq=False)
class CartSettings:
    criterion: Criterion
    n_outputs: int
    n_values: int  # in a leaf: the classes of all outputs, or the number of outputs
    monotone: np.ndarray  # -1, 0 or 1 for each feature of the table
    max_features: int
    is_random: bool = False  # one random cut for each feature, in place of a search
    is_exact: bool = True  # otherwise a large node is searched at up to 256 cuts a feature
    max_depth: int | None = None
    max_leaves: int | None = None
    min_split_rows: int = 2
    min_split_weight: float = 0.0
    min_rows: int = 1
    min_weight_share: float = 0.0
    min_decrease: float = 0.0
    ccp_alpha: float = 0.0


class CartGrower:
    """The memory for growing trees, one at a time. Threads share a table, but not a grower.

    Setting ``cancelled[0]`` from another thread makes `grow` raise `InterruptedError`.
    """

    def __init__(
        self, table: RankedTable, settings: CartSettings, cancelled: np.ndarray | None = None
    ) -> None:
        self._table, self._settings, self._has_scouts = table, settings, False
        flag = np.zeros(1, np.int64) if cancelled is None else cancelled
        self._kernel = CartKernel(Ranks(table), settings, flag)

    def enlist(self, team: Team) -> None:
        """Scout large nodes with the team, where the settings allow. No tree changes.

        From then on, `grow` takes no `features`.
        """
        settings, n_features = self._settings, len(self._table.is_categorical)
        is_exhaustive = settings.is_exact and settings.max_features >= n_features
        is_special = settings.is_random or settings.criterion == Criterion.ABSOLUTE_ERROR
        if is_exhaustive and not is_special:
            self._kernel.enlist(team, settings)
            self._has_scouts = True

    def rows_by_leaf(self) -> memoryview:
        """The last tree's rows of positive weight, leaf after leaf. The next tree overwrites it."""
        return self._kernel.rows_by_leaf()

    def grow(
        self,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        *,
        seed: int = 0,
        features: np.ndarray | None = None,
        leaves: np.ndarray | None = None,
    ) -> Trees:
        """Grow one tree.

        Parameters
        ----------
        targets : ndarray of shape (n_rows,) or (n_rows, n_outputs)
            Finite numbers, or classes numbered from 0 through all outputs. C-contiguous float64
            is read in place, as it is for `weights`.
        weights : ndarray of shape (n_rows,), optional
            Bootstrap counts or sample weights. Rows of weight zero take no part.
        seed : int
            For the order in which features are tried, and for random cuts.
        features : ndarray of int, optional
            The features that the tree may use. It keeps their numbers in the table.
        leaves : int32 ndarray of shape (n_rows,), optional
            Receives each row's leaf, whatever its weight.
        """
        n_rows, n_features = self._table.n_rows, len(self._table.is_categorical)
        targets = np.ascontiguousarray(targets, np.float64)
        targets = targets.reshape(n_rows, self._settings.n_outputs)
        if weights is not None:
            weights = np.ascontiguousarray(weights, np.float64).reshape(n_rows)
        if features is not None:
            if self._has_scouts:
                raise ValueError("scouts search all features")
            features = np.ascontiguousarray(features, np.int32)
            if len(features) > n_features or features.min() < 0 or features.max() >= n_features:
                raise ValueError(f"features must be some of the table's {n_features}")
        tree = Trees(**self._kernel.grow(targets, weights, features, seed))
        if leaves is not None:
            self._kernel.find_leaves(leaves.reshape(n_rows))
        return tree
