"""Run one histogram booster to its end, and average several into one model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from ensembles._kernels.team import Team
from ensembles.boosting.binning import Binning
from ensembles.boosting.leafwise import HistogramGrower
from ensembles.boosting.rounds import Booster, Problem
from ensembles.boosting.rows import Rows
from ensembles.boosting.settings import TreeSettings
from ensembles.boosting.stopping import Stopping
from ensembles.data import Table
from ensembles.data.derived import Derived
from ensembles.model.additive import AdditiveModel
from ensembles.model.trees import Trees, starts

MAX_LEAF_VALUE = 1e140  # far beyond any target, and sums of such still have a finite square


@dataclass(frozen=True, eq=False)
class Plan:
    """A fit's settings, with nothing left to decide."""

    members: tuple[TreeSettings, ...]  # all with the same `max_bins` and kind of leaves
    max_rounds: int
    stops_early: bool
    held_out: float | None  # the share or number of rows that each member holds out
    patience: int
    # The last members may train on all rows, each for as many rounds as one of the others kept.
    n_followers: int = 0
    derived: tuple[Derived, ...] = ()  # columns to append to the user's

    def leader_of(self, member: int) -> int | None:
        n_leaders = len(self.members) - self.n_followers
        return member % n_leaders if member >= n_leaders else None


@dataclass(frozen=True, eq=False)
class Member:
    problem: Problem
    settings: TreeSettings
    stopping: Stopping | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """A finished member. The curves end at the round that it kept."""

    model: AdditiveModel
    train_curve: list[float]
    validation_curve: list[float]
    held: tuple[Rows, np.ndarray] | None  # validation rows, and (n_rows, n_scores) raw scores then
    has_diverged: bool


# Adds a round to the booster, and says whether that was its last.
Step = Callable[[Booster[HistogramGrower], Stopping | None], bool]


def boost(
    team: Team,
    member: Member,
    binning: Binning | None,
    max_rounds: int,
    deadline: float,
    step: Step,
) -> Outcome:
    """`deadline` is by `time.monotonic`. The first round is made however late it is."""
    problem, stopping = member.problem, member.stopping
    grower = partial(HistogramGrower, team, problem.schema, member.settings, binning=binning)
    booster = Booster(team, problem, grower, stopping)
    held, is_over = booster.validation, False
    held_scores = held.values.copy() if held else np.empty(0)
    while booster.n_rounds < max_rounds and not is_over:
        is_over = step(booster, stopping) or problem.train.spread.is_past(deadline)
        if held and stopping and not stopping.n_surplus:
            held_scores[:] = held.values

    model, n_surplus = booster.model(), stopping.n_surplus if stopping else 0
    if n_surplus:
        model = replace(model, trees=_rounds(model, 0, booster.n_rounds - n_surplus))
    if not np.abs(model.trees.value).max() <= MAX_LEAF_VALUE:
        raise ValueError(f"The fit diverged. Lower learning_rate={member.settings.learning_rate}.")
    curves = (stopping.train_scores, stopping.validation_scores) if stopping else ([], [])
    train_curve, validation_curve = (curve[: len(curve) - n_surplus] for curve in curves)
    held_out = (held.rows, held_scores.T) if held else None
    has_diverged = booster.has_diverged(model if n_surplus else None)
    return Outcome(model, train_curve, validation_curve, held_out, has_diverged)


def average(models: Sequence[AdditiveModel]) -> AdditiveModel:
    """One model with the trees of each in turn, whose raw scores are the mean of theirs."""
    if len(models) == 1:
        return models[0]
    trees = Trees.join([model.trees for model in models], models[0].schema.is_categorical)
    baseline = np.add.reduce([model.baseline for model in models]) / len(models)
    trees = replace(trees, value=trees.value / len(models))
    return replace(models[0], trees=trees, baseline=baseline)


def separate(
    model: AdditiveModel, n_rounds: np.ndarray, baselines: np.ndarray
) -> list[AdditiveModel]:
    """Undo `average`, given each member's rounds and baseline."""
    if len(n_rounds) == 1:
        return [model]
    parts = [_rounds(model, start, stop) for start, stop in pairwise(starts(n_rounds).tolist())]
    return [
        replace(model, trees=replace(trees, value=trees.value * len(parts)), baseline=baseline)
        for trees, baseline in zip(parts, baselines, strict=True)
    ]


def staged_scores(
    model: AdditiveModel, n_rounds: np.ndarray, table: Table, n_jobs: int | None
) -> Iterator[np.ndarray]:
    """An average's raw scores after each round. A member that has stopped adds no more."""
    scores, firsts = np.tile(model.baseline, (table.n_rows, 1)), starts(n_rounds)[:-1]
    for stage in range(n_rounds.max()):
        parts = [_rounds(model, at, at + 1) for at in firsts[n_rounds > stage] + stage]
        trees = Trees.join(parts, model.schema.is_categorical)
        step = replace(model, trees=trees, baseline=np.zeros_like(model.baseline))
        scores = scores + step.scores(table, n_jobs)
        yield scores


def mean_curve(curves: Sequence[Sequence[float]]) -> np.ndarray:
    """A curve that ends early counts with its last value."""
    curves = [curve for curve in curves if len(curve)]
    if not curves:
        return np.array([])
    length = max(map(len, curves))
    padded = [np.pad(curve, (0, length - len(curve)), mode="edge") for curve in curves]
    return np.asarray(np.add.reduce(padded) / len(curves))


def _rounds(model: AdditiveModel, start: int, stop: int) -> Trees:
    per_round = len(model.trees) // model.n_rounds
    return model.trees.select(start * per_round, stop * per_round, model.schema.is_categorical)
