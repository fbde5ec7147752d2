"""What the three BoostedTrees estimators add to the histogram boosters' fit."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.callback import with_callbacks

from ensembles._kernels.outputs import Output, from_scores
from ensembles.boosting.effects import Fold
from ensembles.boosting.losses import MAX_TARGET
from ensembles.boosting.members import Outcome, Plan, separate, staged_scores
from ensembles.boosting.rows import Rows
from ensembles.boosting.settings import Interactions, TreeSettings
from ensembles.boosting.stopping import BestRound, Judge, SampledLoss, Stopping, negative_loss
from ensembles.boosting.survey import Findings, survey
from ensembles.data import Schema, Table
from ensembles.data.batches import Batches
from ensembles.data.derived import DerivedSchema
from ensembles.estimators import parameters as rule
from ensembles.estimators import policy
from ensembles.estimators.constraints import Constraints, extended, free_columns
from ensembles.estimators.explained import ExplainedOffset
from ensembles.estimators.foreign_names import refuse_foreign, refusing_foreign
from ensembles.estimators.histogram_fit import Given, HistogramBooster
from ensembles.estimators.offsets import (
    checked_offsets,
    offset_position,
    read_offsets,
    without_offsets,
)
from ensembles.estimators.splits import Split, group_codes, read_splits, warn_of_seen_rows
from ensembles.model.additive import AdditiveModel

Auto = Literal["auto"]


@dataclass(kw_only=True, repr=False, eq=False)
class BoostedTrees(ExplainedOffset, HistogramBooster):
    """The fields are the parameters that all three take."""

    n_estimators: int | Auto = "auto"
    learning_rate: float | Auto = "auto"
    max_leaf_nodes: int | Auto | None = "auto"
    max_depth: int | Auto | None = "auto"
    min_samples_leaf: int | Auto = "auto"
    min_child_weight: float | Auto | None = "auto"
    min_split_gain: float | Auto = "auto"
    max_bins: int | Auto = "auto"
    l1_regularization: float | Auto = "auto"
    l2_regularization: float | Auto = "auto"
    max_delta_step: float | Auto | None = "auto"
    subsample: float | Auto = "auto"
    sampling: str = "auto"
    max_features: float | Auto = "auto"
    max_features_per_tree: float | Auto = "auto"
    grow_policy: str = "auto"
    multi_strategy: str = "auto"
    monotonic_cst: Any = None
    interaction_cst: Any = None
    n_members: int | Auto = "auto"
    derived_columns: bool | Auto = "auto"
    offset_column: str | int | None = None
    early_stopping: bool | Auto = "auto"
    validation_fraction: float | Auto | None = "auto"
    n_iter_no_change: int | Auto = "auto"
    scoring: Any = "loss"
    cv: Any = None
    tol: float = 1e-7
    time_limit: float | None = None
    warm_start: bool = False
    categorical_features: Any = "from_dtype"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _rounds_parameter = "n_estimators"
    # Routed unasked, as to splitters: rows held out without regard to them would leak.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __new__(cls, *_: Any, **parameters: Any) -> Self:
        refuse_foreign(cls, parameters)
        return super().__new__(cls)

    @refusing_foreign
    def set_params(self, **parameters: Any) -> Self:
        """Set some parameters, and return the estimator."""
        super().set_params(**parameters)
        return self

    @refusing_foreign
    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        groups_val: Any = None,
    ) -> Self:
        """Fit the model. If this raises, an earlier fit stays usable.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a sparse matrix, a list of rows, or a pandas, Polars or PyArrow frame.
            For more than memory holds, an `np.memmap`, or `ensembles.Batches` and no `y`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            Rows of weight zero have no effect.
        X_val, y_val, sample_weight_val : default=None
            Rows for early stopping, in place of a share of `X`. With `early_stopping=False` they
            are only scored.
        groups : array-like of shape (n_samples,), default=None
            An id for each row, in any order. A group is held out whole, and `cv` gets the ids.
            The ranker requires them: they are its queries.
        groups_val : array-like, default=None
            The ids of the rows of `X_val`, for the ranker and for a scorer that takes `groups`.

        Returns
        -------
        self
        """
        rule.check_parameters(self, self._rules)
        given_val = Given(X_val, y_val, sample_weight_val, groups_val, "_val")
        if isinstance(self.cv, Iterator):  # which could be neither used again nor pickled
            self.cv = list(self.cv)
        earlier = vars(self).get("settings_") if self.warm_start else None
        self._fit(Given(X, y, sample_weight, groups), given_val, self.time_limit)
        if earlier and X_val is None and len(self.validation_score_):
            warn_of_seen_rows(earlier, self.settings_)
        return self

    def _learn_columns(self, schema: Schema, is_warm: bool) -> None:
        position = offset_position(self.offset_column, schema)
        if is_warm and position != self._offset:
            raise ValueError("offset_column differs from the earlier fit's. Set warm_start=False.")
        if position is not None and self._constraints(schema)[0][position]:
            raise ValueError(
                f"monotonic_cst constrains offset_column={self.offset_column!r}, which is added as "
                "it is and never split on. Set its entry to 0."
            )
        self._offset = position

    def _rows(
        self, table: Table, targets: np.ndarray, weights: np.ndarray | None, given: Given
    ) -> Rows:
        rows = super()._rows(table, targets, weights, given)
        if given.groups is not None:
            codes = group_codes(given.groups, table.n_rows, "groups" + given.suffix)
            rows = replace(rows, groups=rows.among(codes))
        if self._offset is None:
            return rows
        offsets = checked_offsets(rows.among(read_offsets(table, self._offset)), rows.numbers)
        return replace(rows, table=without_offsets(table, self._offset), offsets=offsets)

    def _plan(
        self, schema: Schema, rows: Rows, given: Given, has_validation: bool
    ) -> tuple[Plan, Iterable[Fold]]:
        splits = self._splits(rows, given, has_validation)
        sizes = [len(train) for train, _ in splits]
        earlier = vars(self)["settings_"] if self.warm_start and "_model" in vars(self) else {}
        if earlier:  # a callback may have stopped that fit before its last members
            earlier = earlier | {"n_members": len(self.member_rounds_)}
        facts = policy.Facts(schema, rows, self._loss, has_validation, sizes, earlier)
        explicit, constraints = self._explicit(), self._constraints(schema)
        findings = self._survey(explicit, facts, constraints)
        whole, members = policy.resolve(explicit, facts, findings)
        for member in members if earlier else ():  # which may have come from a damaged file
            for name in member.keys() & self._rules.keys():
                if not self._rules[name].accepts(member[name]):
                    raise ValueError(f"Cannot continue from settings_[{name!r}]={member[name]!r}.")
        hidden = policy.hidden_features(len(members), schema, findings.derived)
        self.settings_ = whole | {name: _shared(members, name) for name in members[0]}
        self.derived_columns_ = list(DerivedSchema.of(schema, findings.derived).labels)

        constraints, n_scores = extended(constraints, findings.derived), self._loss.n_scores
        settings = tuple(
            _tree_settings(member, *constraints, (self._seed + number) % 2**32, n_scores, unseen)
            for number, (member, unseen) in enumerate(zip(members, hidden, strict=True))
        )
        stops_early = bool(whole["early_stopping"])
        # Members that do not need their folds for stopping leave them out all the same, to differ.
        holds_out = len(members) > 1 or (stops_early and not has_validation)
        held_out = whole["validation_fraction"] if holds_out else None
        n_rounds, patience = int(whole["n_estimators"]), int(whole["n_iter_no_change"])
        n_followers, derived = whole["n_refitted_members"], findings.derived
        plan = Plan(settings, n_rounds, stops_early, held_out, patience, n_followers, derived)
        if not splits:
            return plan, self._random_folds(plan, rows)
        chosen = (splits[number % len(splits)] for number in range(-len(members), 0))
        return plan, ((rows.take(train), rows.take(held)) for train, held in chosen)

    def _survey(
        self, explicit: dict[str, Any], facts: policy.Facts, constraints: Constraints
    ) -> Findings:
        if facts.earlier:
            derived = getattr(self._model.schema, "derived", ())
            if derived and not self.derived_columns:
                raise ValueError("The earlier fit has derived columns. Set warm_start=False.")
            return Findings(derived=derived)
        allowance = policy.allowance(explicit, facts, free_columns(constraints))
        if allowance is None:
            return Findings()
        deadline = time.monotonic() + policy.PILOT_TIME_SHARE * (self.time_limit or math.inf)
        return survey(
            facts.schema, facts.loss, facts.rows, allowance, self._seed, deadline, self.n_jobs
        )

    def _explicit(self) -> dict[str, Any]:
        """The parameters that are not at their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in pairs
            if type(value) is not type(field.default) or value != field.default
        }

    def _splits(self, rows: Rows, given: Given, has_validation: bool) -> list[Split]:
        if self.cv is None:
            return []
        if has_validation or not self.early_stopping:
            reason = "X_val is given too" if has_validation else "early_stopping is False"
            raise ValueError(f"cv chooses the rows for early stopping, but {reason}. Set cv=None.")
        if self.validation_fraction != "auto":
            raise ValueError(
                "cv and validation_fraction both choose the validation rows. Give one."
            )
        is_classifier = hasattr(self, "classes_")
        return read_splits(self.cv, given.X, given.y, given.groups, rows, is_classifier)

    def _stopping(self, plan: Plan, judges: tuple[Judge, Judge], has_rows: bool) -> Stopping:
        if has_rows and judges[0] is negative_loss:  # the training rows' score is only a record
            judges = SampledLoss(), judges[1]
        return BestRound(*judges, plan.patience if plan.stops_early else None, self.tol)

    def _earlier_models(self, plan: Plan) -> list[AdditiveModel | None]:
        super()._earlier_models(plan)
        if len(plan.members) != len(self.member_rounds_):
            raise ValueError(
                f"A warm start needs the earlier fit's n_members={len(self.member_rounds_)}, not "
                f"{len(plan.members)}."
            )
        if plan.members[0].has_vector_leaves != (self._model.trees.value.shape[1] > 1):
            earlier = self.settings_["multi_strategy"]
            raise ValueError(f"A warm start needs the earlier fit's multi_strategy={earlier!r}.")
        return list(separate(self._model, self.member_rounds_, self._member_baselines))

    def _describe(self, models: list[AdditiveModel]) -> dict[str, Any]:
        return super()._describe(models) | {
            "member_rounds_": np.array([model.n_rounds for model in models]),
            "_member_baselines": np.array([model.baseline for model in models]),
        }

    def _adopt_outcomes(self, outcomes: list[Outcome], earlier: list[AdditiveModel | None]) -> None:
        continues = self._continues_record(bool(outcomes[0].validation_curve))
        curves = (self.train_score_, self.validation_score_) if continues else ([], [])
        outcomes = [
            replace(
                outcome,
                train_curve=_after(curves[0], model, outcome.train_curve),
                validation_curve=_after(curves[1], model, outcome.validation_curve),
            )
            for outcome, model in zip(outcomes, earlier, strict=False)
        ]
        super()._adopt_outcomes(outcomes, earlier)

    def _predict(self, X: Any, output: Output) -> np.ndarray:
        if self._offset is None or isinstance(X, Batches):
            return super()._predict(X, output)
        result = self._model.predictor.predict_few(X, output, self._offset, MAX_TARGET)
        if result is not None:
            return result
        table = self._encode(X)
        offsets = checked_offsets(read_offsets(table, self._offset))
        return from_scores(self._model.scores(table, self.n_jobs) + offsets[:, None], output)

    def _staged(self, X: Any, output: Output) -> Iterator[np.ndarray]:
        table = self._encode(X)
        offsets = np.zeros(1)
        if self._offset is not None:
            offsets = checked_offsets(read_offsets(table, self._offset))
        for scores in staged_scores(self._model, self.member_rounds_, table, self.n_jobs):
            yield from_scores(scores + offsets[:, None], output)


def _tree_settings(
    chosen: dict[str, Any],
    monotone: np.ndarray,
    groups: Interactions,
    seed: int,
    n_scores: int,
    hidden: tuple[int, ...],
) -> TreeSettings:
    child_weight = chosen["min_child_weight"]
    return TreeSettings(
        learning_rate=float(chosen["learning_rate"]),
        max_leaves=chosen["max_leaf_nodes"] and int(chosen["max_leaf_nodes"]),
        max_depth=chosen["max_depth"] and int(chosen["max_depth"]),
        min_rows=int(chosen["min_samples_leaf"]),
        l2=float(chosen["l2_regularization"]),
        feature_share=float(chosen["max_features"]),
        max_bins=int(chosen["max_bins"]),
        monotone=monotone,
        interactions=groups,
        seed=seed,
        l1=float(chosen["l1_regularization"]),
        min_child_weight=None if child_weight is None else float(child_weight),
        min_gain=float(chosen["min_split_gain"]),
        max_step=float(chosen["max_delta_step"] or 0) or None,
        is_depthwise=chosen["grow_policy"] == "depthwise",
        tree_feature_share=float(chosen["max_features_per_tree"]),
        row_share=float(chosen["subsample"]),
        sampling=chosen["sampling"],
        has_vector_leaves=n_scores > 1 and chosen["multi_strategy"] == "multi_output_tree",
        n_random_cuts=chosen["n_random_cuts"],
        path_smoothing=chosen["path_smoothing"],
        hidden=hidden,
    )


def _shared(members: list[dict[str, Any]], name: str) -> Any:
    """A setting's value, or a list of each member's if they differ."""
    values = [member[name] for member in members]
    return values[0] if len(set(values)) == 1 else values


def _after(before: Any, earlier: AdditiveModel | None, curve: list[float]) -> list[float]:
    """A warm start's curve, led by the earlier rounds' scores, or NaN where there are none."""
    if earlier is None or not curve:
        return curve
    known = list(before[: earlier.n_rounds])
    return [*known, *[np.nan] * (earlier.n_rounds - len(known)), *curve]
