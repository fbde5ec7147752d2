"""The BoostedTrees estimator for ranking."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from ensembles._kernels.gradients import LossKind
from ensembles._kernels.outputs import Output
from ensembles._kernels.ranking import LambdaRank
from ensembles._kernels.team import Team
from ensembles.boosting.losses import Loss
from ensembles.boosting.rows import Rows
from ensembles.data import (
    Table,
    numeric_target,
    row_weights,
)
from ensembles.estimators import parameters as rule
from ensembles.estimators.boosted_trees_docs import SHARED_DOC
from ensembles.estimators.boosted_trees_fit import BoostedTrees
from ensembles.estimators.boosted_trees_rules import RULES
from ensembles.estimators.histogram_fit import Given
from ensembles.estimators.splits import Split, group_codes

MAX_RELEVANCE = 31


@dataclass(repr=False, eq=False)
class BoostedTreesRanker(BoostedTrees):
    __doc__ = f"""Gradient-boosted trees that put the rows of each query in order of relevance.

    `y` is the relevance, from 0 to {MAX_RELEVANCE}, and `groups` holds each row's query.

    Parameters
    ----------
    loss : "lambdarank" or callable, default="lambdarank"
        A callable takes `(y, raw)` or `(y, raw, groups)`, with the queries as codes, and returns
        `(gradient, hessian)`, without weights.
    ndcg_at : int, default=10
        The ranks that count in `score` and for early stopping. Training looks at 30 at least.
    {SHARED_DOC}
    """

    loss: Any = "lambdarank"
    _: KW_ONLY
    ndcg_at: int = 10

    _rules: ClassVar = {
        **RULES,
        "loss": rule.one_of("lambdarank") | rule.CALLABLE,
        "ndcg_at": rule.integer(1),
    }
    __metadata_request__score: ClassVar = {"groups": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Score each row. Within a query, higher scores rank first.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict(X, Output.RAW)

    predict_raw = predict

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` as it would be after each round."""
        yield from self._staged(X, Output.RAW)

    def score(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> float:
        """The queries' mean NDCG at `ndcg_at`, with gains of ``2**y - 1``.

        Tied rows share their ranks, and a query with no relevant row counts as 1.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        groups : array-like of shape (n_samples,)
            Each row's query. Required.
        sample_weight : array-like of shape (n_samples,), default=None
            A query counts with the mean weight of its rows. Rows of weight zero are left out.

        Returns
        -------
        float
        """
        scores = self.predict(X)
        _require_queries(groups, "groups")
        labels, codes = _relevance(y, len(scores), "y"), group_codes(groups, len(scores), "groups")
        weights = row_weights(sample_weight, len(scores))
        if weights is not None:
            labels, codes, scores, weights = (
                array[weights > 0] for array in (labels, codes, scores, weights)
            )
        return LambdaRank(Team(), labels, codes, weights, scores, self.ndcg_at).mean_ndcg()

    def _learn_targets(
        self, y: Any, n_rows: int, weights: np.ndarray | None, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        loss = Loss("lambdarank", LossKind.LAMBDARANK, ndcg_at=int(self.ndcg_at))
        is_own = callable(self.loss)
        self._loss = replace(loss, name="callable", function=self.loss) if is_own else loss
        return _relevance(y, n_rows, "y"), weights

    def _validation_targets(self, y_val: Any, n_rows: int) -> np.ndarray:
        return _relevance(y_val, n_rows, "y_val")

    def _rows(
        self, table: Table, targets: np.ndarray, weights: np.ndarray | None, given: Given
    ) -> Rows:
        _require_queries(given.groups, "groups" + given.suffix)
        return super()._rows(table, targets, weights, given)

    def _splits(self, rows: Rows, given: Given, has_validation: bool) -> list[Split]:
        splits, queries = super()._splits(rows, given, has_validation), np.asarray(rows.groups)
        if any(np.isin(queries[held], queries[train]).any() for train, held in splits):
            raise ValueError(
                "cv cuts a query in two. Use a splitter by groups, such as GroupKFold."
            )
        return splits


def _relevance(y: Any, n_rows: int, name: str) -> np.ndarray:
    labels = numeric_target(y, n_rows, name)
    if labels.min() < 0 or labels.max() > MAX_RELEVANCE:
        raise ValueError(
            f"{name} must hold relevances from 0 to {MAX_RELEVANCE}, since a row's gain is "
            f"2**y - 1. Found values from {labels.min():g} to {labels.max():g}."
        )
    return labels


def _require_queries(groups: Any, name: str) -> None:
    if groups is None:
        raise ValueError(
            f"BoostedTreesRanker requires {name}: the id of each row's query. A search or a "
            "cross-validation passes it on only after sklearn.set_config(enable_metadata_routing"
            "=True)."
        )
