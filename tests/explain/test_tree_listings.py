import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor as ForeignForest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import ensembles as e
from ensembles.data.derived import DerivedSchema, Formula
from ensembles.inspection import export_text, trees_to_frame
from estimators.catalog import each_estimator, mixed_table, numbers


def leaf_by_frame(nodes, row):
    node = nodes[0]
    while node["left"] >= 0:
        value = row[node["feature"]]
        if pd.isna(value):
            goes_left = node["missing_left"]
        elif node["levels"] is None:
            goes_left = value <= node["threshold"]
        else:
            goes_left = (value in node["levels"]) != node["missing_left"]
        node = nodes[node["left" if goes_left else "right"]]
    return node["leaf"]


def holds(rule, row):
    name, test, rest = re.fullmatch(r"(\w+) (<=|>|in|not in|is) (.*)", rule).groups()
    value, operand = row[name], rest.removesuffix(" or missing")
    if test == "is":
        return pd.isna(value) == (rest == "missing")
    if pd.isna(value):
        return rest != operand
    if "in" in test:
        return (value in operand[1:-1].split(", ")) == (test == "in")
    return (value <= float(operand)) == (test == "<=")


def value_by_text(text, row):
    depth = 0
    for line in text.splitlines():
        indent, _, rule = line.partition("|--- ")
        if len(indent) == 4 * depth and rule.startswith("value: "):
            return float(rule.split()[1])
        depth += len(indent) == 4 * depth and holds(rule, row)
    raise AssertionError("no rule holds")


@each_estimator
def test_the_frame_leads_to_the_leaves_of_apply(model):
    X, signal = mixed_table(200)
    model.fit(X, np.digitize(signal, [-0.5, 0.7]))
    rows, frame = mixed_table(15, n_levels=15, seed=1)[0], trees_to_frame(model)
    leaves = model.apply(rows).reshape(len(rows), -1)
    assert frame.tree.nunique() == leaves.shape[1]
    for tree in {0, leaves.shape[1] - 1}:
        nodes = frame[frame.tree == tree].to_dict("records")
        found = [leaf_by_frame(nodes, row) for row in rows.to_dict("records")]
        assert found == leaves[:, tree].tolist()
    assert export_text(model).count("(rows: ") == (frame.left < 0).sum()


def test_the_text_leads_to_the_prediction_even_at_thresholds():
    X, y = mixed_table(150)
    model = e.DecisionTreeRegressor(max_leaf_nodes=40, random_state=0).fit(X, y)
    cuts = model.tree_.threshold[model.tree_.feature == 0]
    near = np.concatenate([cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf)])
    rows = mixed_table(400, n_levels=14, seed=1)[0].assign(smooth=np.resize(near, 400))
    text = export_text(model, digits=None)
    found = [value_by_text(text, row) for row in rows.to_dict("records")]
    assert found == model.predict(rows).tolist()


def test_names_levels_and_dates_are_shown_as_they_are():
    y = ["$no$", "$no$", "yes", "yes"]
    columns = {
        "cost\n$_{x}$": ["a, b", "a, b", "\\c", None],
        "day": pd.to_datetime(["2020-01-01", "2020-01-01", "2020-01-03", "2020-01-03"]),
        "gap": [1, 2, np.nan, np.nan],
    }
    texts = [
        export_text(e.DecisionTreeClassifier().fit(pd.DataFrame({name: values}), y))
        for name, values in columns.items()
    ]
    assert 'cost\\n$_{x}$ in {"a, b"}\n|   |--- class: $no$, shares: [1, 0] (rows: 2)' in texts[0]
    assert "day <= 2020-01-02" in texts[1]
    assert "gap is missing" in texts[2]


def test_one_tree_to_a_depth_and_in_any_library():
    X, signal = mixed_table(200)
    y = np.array(["a", "b", "c"])[np.digitize(signal, [-0.5, 0.7])]
    model = e.HistGradientBoostingClassifier(max_iter=2).fit(X, y)
    lines = export_text(model, -1, max_depth=1).splitlines()
    assert (lines[0], len(lines)) == ("tree 5 of 6, for class c", 5)
    frame = trees_to_frame(model, 4)
    assert set(frame.output) == {"b"}
    assert trees_to_frame(model, 4, backend="polars")["gain"].len() == len(frame)
    assert trees_to_frame(model, 4, backend="pyarrow").column_names == list(frame)


def test_derived_columns_are_named_and_credit_their_sources():
    X = pd.DataFrame(numbers(300)[0], columns=list("abcd"))
    wide = X.assign(ratio=X.a / X.b)
    model = e.BoostedTreesRegressor(n_estimators=2).fit(wide, wide.ratio > 1)
    source = e.DecisionTreeRegressor().fit(X, X.a)._model.schema
    schema = DerivedSchema.of(source, [Formula("ratio", (0, 1))])
    model._adopt(source, _model=replace(model._model, schema=schema))
    assert "|--- a / b <= " in export_text(model)
    np.testing.assert_allclose(model.feature_importances_, [0.5, 0.5, 0, 0], atol=0.02)
    values = model.shap_values(X)
    assert values.shape == X.shape
    np.testing.assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X))


@pytest.mark.parametrize("listing", [export_text, trees_to_frame])
def test_bad_requests_are_refused(listing):
    X, y = numbers(50)
    with pytest.raises(NotFittedError):
        listing(e.RandomForestRegressor())
    with pytest.raises(TypeError, match=r"sklearn\.RandomForestRegressor"):
        listing(ForeignForest())
    with pytest.raises(ValueError, match="Ridge"):
        listing(e.BaggingRegressor(Ridge()).fit(X, y))
    with pytest.raises(ValueError, match="from 0 to 1"):
        listing(e.RandomForestRegressor(2).fit(X, y), 2)
