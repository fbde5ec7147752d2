import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from boosted_trees.problems import data, fitted, held, make, raw, squared
from ensembles import BoostedTreesRanker

X, y, groups = data("ranking").values()


class OneQuery(BoostedTreesRanker):
    """scikit-learn's checks pass no groups."""

    def fit(self, X, y=None, sample_weight=None):
        return super().fit(X, y, sample_weight, groups=np.zeros(np.shape(np.asarray(y))[:1]))

    def score(self, X, y):
        return super().score(X, y, np.zeros(len(y)))


@parametrize_with_checks(
    [OneQuery(n_estimators=3)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "Its cv cuts the one query in two."
        for form in ("dense", "sparse")
    },
)
def test_conventions(estimator, check):
    check(estimator)


def test_only_the_order_within_a_query_is_learnt():
    easy = groups % 2  # such queries have higher labels throughout
    table, labels = np.c_[X, easy], y + 3 * easy
    ranker = make("ranking").fit(table, labels, groups=groups)
    assert ranker.feature_importances_[-1] < 0.1
    assert make("squared").fit(table, labels).feature_importances_[-1] > 0.5


def test_queries_may_have_any_ids_and_lie_anywhere():
    order, names = np.argsort(groups, kind="stable"), [f"query {code}" for code in groups]
    grouped = make("ranking").fit(X[order], y[order], groups=groups[order] * 10**12)
    assert_allclose(raw(make("ranking").fit(X, y, groups=names)), raw(grouped))


@pytest.mark.parametrize("settings", [{}, {"scoring": None}, {"loss": squared}])
@pytest.mark.parametrize("ndcg_at", [1, 10])
def test_early_stopping_watches_ndcg(settings, ndcg_at):
    model = make("ranking", ndcg_at=ndcg_at, **settings).fit(**data("ranking"), **held("ranking"))
    assert model.validation_score_[-1] == pytest.approx(model.score(*held("ranking").values()))
    assert model.train_score_[-1] == pytest.approx(model.score(X, y, groups))
    assert model.score(X, y, groups) != model.set_params(ndcg_at=3).score(X, y, groups)


def test_a_callable_gets_the_queries_of_its_rows():
    def centred(y, raw, groups):
        error = raw - y
        means = np.bincount(groups, error) / np.bincount(groups).clip(1)
        return error - means[groups], np.ones_like(raw)

    model = fitted("ranking", loss=centred, early_stopping=True)
    assert model.score(*held("ranking").values()) > 0.85


def test_rows_of_no_weight_are_left_out():
    kept = np.arange(600) % 3 > 0
    model = make("ranking").fit(X, y, kept, groups=groups)
    assert_array_equal(raw(model), raw(make("ranking").fit(X[kept], y[kept], groups=groups[kept])))
    assert model.score(X, y, groups, kept) == model.score(X[kept], y[kept], groups[kept])


@sklearn.config_context(enable_metadata_routing=True)
def test_a_search_routes_the_queries():
    search = GridSearchCV(make("ranking"), {"max_depth": [1, 3]}, cv=GroupKFold(2))
    assert search.fit(X, y, groups=groups).score(X, y, groups=groups) > search.best_score_ > 0.8


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({}, {"groups": None}, "requires groups:"),
        ({}, {"groups": np.where(groups, groups, np.nan)}, "groups has a missing value"),
        ({}, {"y": y - 1}, "relevances from 0 to 31"),
        ({}, {"X_val": X, "y_val": y}, "requires groups_val"),
        ({"cv": list(KFold(2).split(X))}, {}, "cuts a query"),
    ],
)
def test_faulty_queries_are_refused(settings, changes, message):
    with pytest.raises(ValueError, match=message):
        make("ranking", **settings).fit(**data("ranking") | changes)
