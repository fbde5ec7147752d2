"""Callbacks and the progress bar, in all three families of boosters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.callback import FitCallback

from boosted_trees.problems import data, make
from ensembles import GradientBoostingRegressor, HistGradientBoostingRegressor
from estimators.catalog import each

X, y = data("squared").values()
each_family = each(
    [
        make("squared", n_estimators=6),
        HistGradientBoostingRegressor(max_iter=6),
        GradientBoostingRegressor(n_estimators=6, random_state=0),
    ]
)


class Notes(FitCallback):
    def __init__(self, last_round=None):
        self.events, self.predictions, self.last_round = [], [], last_round

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(context.task_name)

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.predictions.append(fitted_estimator.predict(X))
        return len(self.predictions) == self.last_round


@each_family
def test_callbacks_see_the_model_after_each_round(model):
    plain, notes = clone(model).fit(X, y), Notes()
    model.set_callbacks(notes).fit(X, y)
    assert notes.events == ["setup", "fit", *["iteration"] * 6, "teardown"]
    assert_allclose(notes.predictions, [*plain.staged_predict(X), model.predict(X)])


@each_family
def test_a_callback_ends_a_fit(model):
    notes = Notes(last_round=3)
    assert len(list(model.set_callbacks(notes).fit(X, y).staged_predict(X))) == 3
    assert_allclose(model.predict(X), notes.predictions[2])


@each_family
def test_a_callback_that_raises_leaves_the_earlier_fit(model):
    before, notes = model.fit(X, y).predict(X), Notes(last_round=np.arange(2))
    with pytest.raises(ValueError, match="ambiguous"):
        model.set_callbacks(notes).fit(X, -y)
    assert notes.events[-1] == "teardown"
    assert_allclose(model.predict(X), before)


def test_a_callback_ends_all_members():
    model = make("squared", n_estimators=6, n_members=3).set_callbacks(Notes(last_round=8))
    assert model.fit(X, y).member_rounds_.tolist() == [6, 2]


@each_family
def test_the_bar_is_drawn_only_when_asked(model, capsys):
    model.fit(X, y)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(X, y)
    assert "6/6" in capsys.readouterr().err


def test_the_bar_is_full_after_an_early_stop(capsys):
    settings = {"n_estimators": 999, "learning_rate": 0.5, "n_iter_no_change": 2, "n_members": 2}
    make("squared", verbose=2, **settings).fit(X, y)
    last = capsys.readouterr().err.rpartition("\r")[2]
    assert "100%" in last
    assert "score=" in last
