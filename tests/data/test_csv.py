"""CSV files as people save them: the same model, or an error that names the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ensembles import DecisionTreeClassifier, DecisionTreeRegressor
from ensembles.data import Schema

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "price": np.where(RNG.random(80) < 0.1, np.nan, RNG.normal(0, 3000, 80).round(2)),
        "age": RNG.integers(18, 90, 80),
        "city": RNG.choice(["Oslo", "Zürich", "New York", None], 80),
        "member": RNG.choice([True, False, None], 80),
        "day": pd.date_range("2024-01-01", periods=80, freq="5D"),
    }
)
Y = RNG.normal(size=80)
DAYS = TABLE["day"].dt.strftime
each_reader = pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])


def column(read_csv, cells):
    return read_csv(io.StringIO("price\n" + "".join(f'"{cell}"\n' for cell in cells)))


@pytest.mark.parametrize(
    ("saved", "for_pandas", "for_polars"),
    [
        ({}, {}, {}),
        ({"lineterminator": "\r\n", "float_format": "%.8E"}, {}, {}),
        ({"sep": "\t"}, {"sep": "\t"}, {"separator": "\t"}),
        ({"na_rep": "n/a"}, {}, {"null_values": "n/a"}),
        ({"na_rep": "-"}, {"na_values": "-"}, {"null_values": "-"}),
        (
            {"sep": ";", "decimal": ","},
            {"sep": ";", "decimal": ","},
            {"separator": ";", "decimal_comma": True},
        ),
    ],
)
def test_a_file_that_is_read_rightly_gives_the_same_model(saved, for_pandas, for_polars):
    text = TABLE.to_csv(index=False, **saved).replace("True", "TRUE").encode("utf-8-sig")
    frames = [
        pd.read_csv(io.BytesIO(text), parse_dates=["day"], **for_pandas),
        pl.read_csv(text, try_parse_dates=True, **for_polars),
    ]
    model = DecisionTreeRegressor(max_depth=6, random_state=0)
    expected = model.fit(TABLE, Y).predict(TABLE)
    for fitted in frames:
        model.fit(fitted, Y)
        for X in frames:
            assert_array_equal(model.predict(X), expected)
            assert_array_equal(model.predict(X[:9]), expected[:9])


@each_reader
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,5", "2,25", "-3,0"] * 5, "mostly numbers.*decimal"),
        (["1.5", "2.5", "unknown"] * 5, "mostly numbers.*'unknown'.*na_values"),
        (["1.234,50", "12.000,00", "1\u202f200"], "mostly numbers"),
        (["$3.20", "$1,000.00", "12%"], "mostly numbers"),
        (["(3.20)", "(4.10)", "7.5-", "<0.5"], "mostly numbers"),
        (["31", "45", "?", "52"], "mostly numbers"),
        ([*map(str, range(30)), *["?"] * 300], "mostly numbers"),
        ([f"{number} kg" for number in range(30)], "the unit 'kg'"),
        ([f"{number},5km/h" for number in range(30)], "the unit 'km/h'"),
        ([f"CHF {number}.50" for number in range(30)], "the unit 'CHF'"),
        *(
            (DAYS(form), "dates or times as text.*parse_dates")
            for form in ("%F", "%FT%TZ", "%d/%m/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y")
        ),
    ],
)
def test_text_that_was_not_parsed_is_refused(cells, cause, read_csv):
    X = column(read_csv, cells)
    with pytest.raises(ValueError, match=f"Column 'price' of X .*{cause}"):
        Schema.fit(X)
    assert Schema.fit(X, ["price"])[0].n_levels == [len(set(cells))]
    assert Schema.fit(pd.DataFrame(list(cells), dtype="category"))[0].n_levels == [len(set(cells))]


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "4", "5+"] * 5,
        ["A1", "B2", "3"],
        ["36 months", "60 months"],
        ["2020-01-01", "2021-01-01"],
        *(
            [form.format(a, b) for a in range(1, 30) for b in range(10, 13)]
            for form in ("shop {}{}", "10.0.{}.{}", "1.{}.{}", "{}-{}", "SKU {}{}", "{}x{}")
        ),
        [f"{row}{seat}" for row in range(40) for seat in "ABC"],
    ],
)
def test_labels_with_digits_are_categories(cells):
    assert Schema.fit([[cell] for cell in cells])[0].levels == (tuple(sorted(set(cells))),)


@each_reader
@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_another_separator_is_named(read_csv, separator):
    X = read_csv(io.StringIO(TABLE.to_csv(index=False, sep=separator)))
    with pytest.raises(ValueError, match="whole lines of a file") as caught:
        Schema.fit(X)
    assert repr(separator) in str(caught.value)


@each_reader
def test_the_cell_that_made_numbers_text_is_named(read_csv):
    cells = [*np.arange(60) / 4, "#DIV/0!"]
    model = DecisionTreeRegressor().fit(column(read_csv, cells[:-1]), Y[:60])
    X = column(read_csv, cells)
    with pytest.raises(ValueError, match=r"'price' of X holds text.*It has '#DIV/0!'\."):
        model.predict(X)
    with pytest.raises(ValueError, match=r"y must hold numbers.*It has '#DIV/0!'\."):
        model.fit(Y[:61, None], X["price"])
    with pytest.raises(ValueError, match=r"y holds text that is mostly numbers.*61 classes"):
        DecisionTreeClassifier().fit(Y[:61, None], X["price"])
