import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from ensembles.data import Schema
from ensembles.data.derived import COUNT, DerivedSchema, Formula, Lookup

FORMULAS = [
    Formula("sum", (0, 2, 1), (1.0, -0.3, 7.1)),
    Formula("product", (0, 1)),
    Formula("ratio", (2, 1)),
]


def awkward_numbers(seed, n_rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    is_odd = random.random(X.shape) < 0.3
    X[is_odd] = random.choice([0, np.nan, np.inf, -np.inf, 1e300], is_odd.sum())
    return X


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, csr_array])
def test_formulas_are_plain_arithmetic(container):
    X = awkward_numbers(0, 700)
    schema = DerivedSchema.of(Schema.fit(X)[0], FORMULAS)
    columns = schema.encode(container(X), "Model").columns
    a, b, c = X.T
    with np.errstate(all="ignore"):
        expected = [a, b, c, a + -0.3 * c + 7.1 * b, a * b, c / b]
    assert_array_equal(columns.toarray() if container is csr_array else columns, expected)
    assert schema.labels == ("x0 - 0.3 * x2 + 7.1 * x1", "x0 * x1", "x2 / x1")


@pytest.mark.parametrize("n_keys", [0, 1, 40, 400])
def test_lookups_agree_with_a_dict(n_keys):
    random = np.random.default_rng(n_keys)
    levels = np.array([None, *(f"level {number:02}" for number in range(30))])
    codes = random.integers(-1, 30, (2, 2000))
    frame = pd.DataFrame({"a": levels[codes[0] + 1], "b": levels[codes[1] + 1]})
    keys, values = np.sort(random.choice(31 * 31, n_keys, replace=False)), random.random(n_keys)
    schema = DerivedSchema.of(Schema.fit(frame)[0], [Lookup((1, 0), COUNT, keys, values, -5.0)])
    known = dict(zip(keys, values, strict=True))
    expected = [known.get((b + 1) * 31 + a + 1, -5.0) for a, b in codes.T]
    assert_array_equal(pickle.loads(pickle.dumps(schema)).encode(frame, "M").columns[2], expected)
    assert schema.names == ("a", "b", "count(b, a)")
