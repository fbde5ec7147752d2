"""Let a scikit-learn scorer judge a fit in progress."""

import math
from copy import copy
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import get_routing_for_object

from ensembles._kernels.outputs import Output, from_scores
from ensembles.boosting.custom import takes
from ensembles.boosting.rows import Rows
from ensembles.boosting.scores import Scores
from ensembles.boosting.stopping import ModelSoFar
from ensembles.data import take_rows
from ensembles.estimators.boosted import Boosted
from ensembles.estimators.given import StandIn

MAX_SCORED_TRAINING_ROWS = 10_000


class ScorerJudge:
    """Scores some of `rows`, which come from the user's `X` and `weights`.

    `estimator` is a private copy that has every fitted attribute but the model. The scorer's calls
    on these rows are answered from the running scores, without predicting.
    """

    def __init__(
        self,
        estimator: Boosted,
        scoring: Any,
        X: Any,
        weights: np.ndarray | None,
        rows: Rows,
        max_rows: int,
    ) -> None:
        self._estimator, self._scorer = estimator, check_scoring(estimator, scoring)
        by_group = rows.groups is not None and _takes_groups(estimator, scoring)
        self._places = _whole_groups(rows, max_rows) if by_group else rows.sample(max_rows)
        classes = getattr(estimator, "classes_", None)
        if classes is not None and rows.targets.ndim == 2:
            classes = vars(estimator)["_labels"]
        elif classes is not None:  # scorers of probabilities need to see every class
            self._places = np.union1d(self._places, _first_of_each_class(rows))
        self._spread, self._gather = rows.spread, partial(rows.spread.gather, places=self._places)
        numbers, targets = rows.numbers_at(self._places), self._gather(rows.targets[self._places])
        if isinstance(X, StandIn):
            X = StandIn((len(targets), X.shape[1]))
        elif len(numbers) < rows.table.n_rows:
            X = take_rows(X, numbers)
        self._X = X
        self._y = targets if classes is None else classes[targets]
        self._keywords = {}
        if weights is not None and _takes_weights(self._scorer):
            self._keywords["sample_weight"] = self._gather(weights[numbers])
        if by_group:
            self._keywords["groups"] = np.asarray(rows.groups)[self._places]

    def __call__(self, scores: Scores, model: ModelSoFar) -> float:
        estimator, known = copy(self._estimator), self._gather(scores.values.T[self._places])
        estimator.__dict__.update(_model=model, n_iter_=model.n_rounds)
        plain = copy(estimator)

        def predict(X: Any, output: Output) -> np.ndarray:
            return from_scores(known, output) if X is self._X else plain._predict(X, output)

        estimator.__dict__["_predict"] = predict
        score = float(self._scorer(estimator, self._X, self._y, **self._keywords))
        return self._spread.combine(score, min)  # workers must agree, even if a scorer is random


def _first_of_each_class(rows: Rows) -> np.ndarray:
    spread, places = rows.spread, np.sort(np.unique(rows.targets, return_index=True)[1])
    firsts = np.unique(spread.gather(rows.targets[places], places), return_index=True)[1]
    return spread.places_of(spread.gather(spread.numbers_at(places), places)[firsts])


def _whole_groups(rows: Rows, max_rows: int) -> np.ndarray:
    """The places of the rows of every so-manyth group."""
    ranks = np.unique(np.asarray(rows.groups), return_inverse=True)[1]
    return np.flatnonzero(ranks % math.ceil(len(rows) / max_rows) == 0)


def _takes_weights(scorer: Any) -> bool:
    kinds = [parameter.kind for parameter in signature(scorer).parameters.values()]
    return takes(scorer, "sample_weight") or Parameter.VAR_KEYWORD in kinds


def _takes_groups(estimator: Any, scoring: Any) -> bool:
    if scoring is None:
        return takes(estimator.score, "groups")
    is_requested = bool(get_routing_for_object(scoring).consumes("score", ["groups"]))
    return is_requested or (callable(scoring) and takes(scoring, "groups"))
