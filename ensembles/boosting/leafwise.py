"""The histogram grower: it bins the rows, and has each round's trees made."""

from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from ensembles._kernels.layout import Layout
from ensembles._kernels.panels import Panels
from ensembles._kernels.small import MAX_EXACT_ROWS
from ensembles._kernels.team import Team
from ensembles.boosting.binning import Binning, GrownTree
from ensembles.boosting.growth import growth_for
from ensembles.boosting.losses import Units
from ensembles.boosting.sampling import Sampling
from ensembles.boosting.scores import Scores
from ensembles.boosting.settings import TreeSettings
from ensembles.boosting.tree_maker import Site, TreeMaker
from ensembles.data import Schema
from ensembles.model.trees import Trees

# With fewer rows a thread, threads do better with a tree each than with shares of every node.
MAKER_ROWS = 50_000


class HistogramGrower:
    """Grows trees on the training rows, and keeps their scores and the validation rows' current."""

    def __init__(
        self,
        team: Team,
        schema: Schema,
        settings: TreeSettings,
        units: Units,
        train: Scores,
        validation: Scores | None,
        binning: Binning | None = None,
    ) -> None:
        rows, n_scores, spread = train.rows, train.loss.n_scores, train.rows.spread
        self._team, self._spread = team, spread
        self._grown: list[GrownTree] = []
        self._n_values = n_scores if settings.has_vector_leaves else 1
        self._sampling = Sampling(team, spread, settings) if settings.row_share < 1 else None
        n_makers = min(team.size, n_scores // self._n_values)
        if self._sampling or spread.link is not None or spread.n_rows > MAKER_ROWS * n_makers:
            n_makers = 1

        binning = binning or Binning.fit(team, rows, schema, settings.max_bins, settings.min_rows)
        self._binning = binning = binning.without(settings.hidden)
        bins = binning.apply(team, rows)
        has_missing = spread.combine(bins.has_missing, np.logical_or)
        growth = growth_for(settings, binning, has_missing, train, units)
        layout = Layout(growth.n_bins, has_missing, bins.zero_bins)
        is_small = spread.n_rows <= MAX_EXACT_ROWS and layout.n_dense_slots == layout.n_narrow_slots
        site = Site(
            settings=settings,
            growth=replace(growth, pool_bytes=growth.pool_bytes // n_makers),
            units=units,
            train=train,
            validation=validation,
            features=binning.features,
            bins=bins,
            held_bins=None if validation is None else binning.apply(team, validation.rows),
            layout=layout,
            panels=None if is_small else Panels(team, bins, layout),
            sampling=self._sampling,
        )
        self._makers = [
            TreeMaker(team if n_makers == 1 else Team(), site, range(first, n_scores, n_makers))
            for first in range(n_makers)
        ]

    def add_round(self, number: int, gradients: np.ndarray) -> None:
        n_rows = self._sampling.draw(number, gradients) if self._sampling else self._spread.n_rows
        if len(self._makers) == 1:
            self._grown += self._makers[0].make_trees(number, gradients, n_rows)
            return
        parts = self._team.map(lambda one: one.make_trees(number, gradients, n_rows), self._makers)
        self._grown += filter(None, chain.from_iterable(zip_longest(*parts)))

    def trees(self) -> Trees:
        return self._binning.to_trees(self._grown, self._n_values)
