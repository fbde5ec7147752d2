import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import ensembles as e
from ensembles import inspection, plot
from estimators.catalog import each, mixed_table, numbers

matplotlib.use("Agg")

NAME, LEVEL, CLASS = r"$\frac{$ cost", "$^$", r"_$\no$"  # matplotlib cannot parse these as formulas


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def marked():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({NAME: rng.normal(size=300), "shop": rng.choice([LEVEL, "b", None], 300)})
    y = np.where(X.shop == LEVEL, CLASS, np.where(X[NAME] > 0, "high", "low"))
    return e.RandomForestClassifier(25, max_features=None, random_state=0).fit(X, y), X, y


def drawn_text(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


def test_a_tree_shows_markup_as_text(marked):
    text = drawn_text(plot.tree(marked[0]))
    assert all(word in text for word in (NAME, LEVEL, CLASS))


def test_a_tree_with_long_names_has_no_text_on_top_of_other_text():
    X, y = mixed_table(400)
    X = X.assign(shop=X.shop + " of a long name").add_prefix("the column with a name this long: ")
    ax = plot.tree(e.DecisionTreeRegressor(random_state=0).fit(X, y), max_depth=4)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 50
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_bars_show_the_largest_importances_in_given_axes():
    X = np.random.default_rng(0).normal(size=(200, 100))
    model = e.RandomForestRegressor(5, random_state=0).fit(X, X[:, 70])
    ax = pyplot.subplots()[1]
    assert plot.importance(model, ax) is ax
    assert ax.get_yticklabels()[0].get_text() == "x70"
    assert [bar.get_width() for bar in ax.patches] == sorted(model.feature_importances_)[:-21:-1]


def test_importances_and_shap_values_show_markup_as_text(marked):
    model, X, y = marked
    found = inspection.oob_permutation_importance(model, X, y)
    assert NAME in drawn_text(plot.importance(model, permutation=found))
    assert CLASS in drawn_text(plot.shap_summary(model, X))
    ax = plot.shap_summary(model, X, output=0)
    assert CLASS in drawn_text(ax)
    place = list(X).index(ax.get_yticklabels()[0].get_text())
    dots = ax.collections[0].get_offsets()[:, 0]
    np.testing.assert_array_equal(np.sort(dots), np.sort(model.shap_values(X)[:, place, 0]))


@each([e.RandomForestClassifier(30), e.BaggingRegressor(n_estimators=30)])
def test_an_out_of_bag_curve_ends_at_the_score(model):
    X, y = numbers(200)
    with pytest.raises(ValueError, match="oob_score=True"):
        plot.learning_curve(model.fit(X, y))
    model.set_params(oob_score=True, random_state=0).fit(X, y)
    curve = plot.learning_curve(model).lines[0].get_xydata()
    np.testing.assert_allclose(curve[-1], [30, model.oob_score_])
    with pytest.warns(UserWarning, match="OOB"):
        model.set_params(n_estimators=4).fit(X, y)
    np.testing.assert_allclose(curve[3], [4, model.oob_score_])


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (e.BoostedTreesClassifier(n_estimators=5, early_stopping=True), ["training", "validation"]),
        (e.BoostedTreesClassifier(n_estimators=5, n_members=2), ["training"]),
        (e.GradientBoostingRegressor(n_estimators=5, subsample=0.5), ["training", "out of bag"]),
        (e.AdaBoostClassifier(n_estimators=5), ["training"]),
    ],
    indirect=["model"],
)
def test_a_boosters_curves_have_a_point_for_each_round(model, names):
    lines = plot.learning_curve(model.set_params(random_state=0).fit(*numbers(300))).lines
    assert [line.get_label() for line in lines] == names
    assert lines[0].get_xdata()[-1] == 5
    falls = lines[0].get_ydata()[-1] < lines[0].get_ydata()[0]
    assert falls != isinstance(model, e.AdaBoostClassifier)


@pytest.mark.filterwarnings("ignore:::shap", "ignore:::numba")
def test_an_explanation_feeds_the_shap_package():
    import shap

    X, signal = mixed_table(100)
    model = e.RandomForestClassifier(3, random_state=0).fit(X, np.where(signal > 0, "up", "down"))
    explanation = inspection.explanation(model, X)
    assert (explanation.feature_names, explanation.output_names) == (list(X), ["down", "up"])
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, model.predict_proba(X), atol=1e-12)
    assert X.shop[1] in drawn_text(shap.plots.waterfall(explanation[1, :, 1], show=False))
    assert "gappy" in drawn_text(shap.plots.beeswarm(explanation[:, :, 1], show=False))
