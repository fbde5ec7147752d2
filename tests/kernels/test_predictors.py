"""The walk, the replay and the sieve against a plain walk, on random trees."""

import numpy as np
import pytest
from kernels import reference
from numpy.testing import assert_array_equal

from ensembles._kernels.columns import Columns
from ensembles._kernels.outputs import Output
from ensembles.data import Column, Schema
from ensembles.model.additive import AdditiveModel
from ensembles.model.sieve import make_sieve
from ensembles.model.trees import Trees, starts

EXTREMES = [-np.inf, -1.7e308, -0.0, 0.0, 5e-324, np.float32(0.1), 0.1, np.inf]
LEVELS = {"numeric": [0] * 4, "mixed": [2, 0, 63, 0, 64, 900]}


def random_model(random, n_levels, n_trees, max_leaves, n_scores, n_thresholds, n_values):
    thresholds = np.concatenate([EXTREMES, random.normal(size=n_thresholds)])
    n_splits = random.choice([0, 1, max_leaves // 2, max_leaves - 1, max_leaves - 1], n_trees)
    children = []
    for size in n_splits:
        links, places = np.zeros((size, 2), np.int32), [None]
        for split in range(size):
            leaf = random.integers(len(places))
            if places[leaf]:
                links[places[leaf]] = split
            links[split] = ~leaf, ~len(places)
            places[leaf] = split, 0
            places.append((split, 1))
        children.append(links)
    left, right = np.concatenate(children).T.copy()
    feature = random.integers(0, len(n_levels), len(left), np.int32)
    sizes = np.array(n_levels)[feature]
    sets = [np.flatnonzero(random.random(size) < random.random()) for size in sizes[sizes > 0]]
    threshold = random.choice(thresholds, len(left))
    threshold[sizes > 0] = range(len(sets))
    n_leaves = len(left) + n_trees
    trees = Trees(
        split_start=starts(n_splits),
        feature=feature,
        threshold=threshold,
        missing_left=random.random(len(left)) < 0.5,
        left=left,
        right=right,
        gain=np.ones(len(left)),
        value=random.normal(size=(n_leaves, n_values)),
        count=np.ones(n_leaves, np.uint32),
        weight=np.ones(n_leaves),
        set_start=starts(np.array([len(levels) for levels in sets], int)),
        set_levels=np.concatenate([[], *sets]).astype(np.int32),
    )
    columns = [Column(levels=tuple(range(0, 3 * size, 3)) if size else None) for size in n_levels]
    return AdditiveModel(Schema(tuple(columns)), trees, random.normal(size=n_scores)), thresholds


def random_rows(random, n_levels, thresholds, n_rows):
    """Numbers on and beside thresholds; levels, unseen ones and NaN."""
    with np.errstate(over="ignore", under="ignore"):
        numbers = [thresholds, *(np.nextafter(thresholds, side) for side in (-np.inf, np.inf))]
    X = random.choice(np.concatenate(numbers), (n_rows, len(n_levels)))
    for feature in np.flatnonzero(n_levels):
        X[:, feature] = 3 * random.integers(-1, n_levels[feature] + 1, n_rows)
    X[random.random(X.shape) < 0.1] = np.nan
    return X


@pytest.mark.parametrize("has_vectors", [False, True])
@pytest.mark.parametrize("n_levels", LEVELS.values(), ids=LEVELS)
@pytest.mark.parametrize(
    ("n_trees", "max_leaves", "n_scores", "n_thresholds", "fits"),
    [
        (9, 32, 1, 50, {"sieve", "replay"}),
        (261, 4, 3, 5, {"sieve", "replay"}),
        (12, 33, 2, 50, {"replay"}),
        (14, 256, 1, 3000, {"replay"}),
        (8, 257, 2, 50, set()),
    ],
)
def test_all_predictors_equal_the_plain_walk(
    team, n_levels, n_trees, max_leaves, n_scores, n_thresholds, fits, has_vectors
):
    random = np.random.default_rng(n_trees)
    n_scores, n_values = (n_scores + 4,) * 2 if has_vectors else (n_scores, 1)
    fits = fits - {"sieve"} if has_vectors else fits
    sizes = n_trees, max_leaves, n_scores, n_thresholds, n_values
    model, thresholds = random_model(random, n_levels, *sizes)
    schema, trees = model.schema, model.trees
    engines = {
        "sieve": make_sieve(trees, schema.is_categorical, schema.n_levels),
        "replay": model._replayer,
    }
    assert {name for name, engine in engines.items() if engine} == fits

    X = random_rows(random, n_levels, thresholds, 300 if n_trees < 100 else 40)
    table, is_categorical = schema.encode(X, "model"), schema.is_categorical
    leaves = np.array(
        [
            [reference.leaf_of(trees, tree, row, is_categorical) for tree in range(n_trees)]
            for row in np.transpose(table.columns)
        ]
    )
    expected = np.tile(model.baseline, (len(X), 1))
    for tree, first in enumerate(trees.split_start[:-1]):
        outputs = slice(None) if has_vectors else [tree % n_scores]
        expected[:, outputs] += trees.value[first + tree + leaves[:, tree]]
    expected = expected.squeeze()

    assert_array_equal(model.apply(table, team.size), leaves)
    for replayer in [None, engines["replay"]]:
        for n_rows in [3, len(X)]:
            columns = Columns([column[:n_rows] for column in table.columns])
            scores = model.predictor.predict(team, columns, replayer, Output.RAW)
            assert_array_equal(scores, expected[:n_rows])
    few = [model.predictor.predict_few(X[i : i + 5], Output.RAW) for i in range(0, len(X), 5)]
    assert_array_equal(np.concatenate(few), expected)
    assert_array_equal(list(model.staged(table, Output.RAW, 1))[-1], expected)
