"""Alter model files below their checksums, and use whatever still loads.

For a longer run than the tests make: python -m files.fuzz FIRST_SEED N_SEEDS, in the tests folder.
"""

import contextlib
import copy
import json
import math
import random
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import ensembles
from ensembles.model.file.archive import write_archive
from files.examples import EXAMPLES, FRAME, METHODS, TARGETS, contents, fitted

_NUMBERS = (0, 1, -1, 2, 3, 7, 63, 64, 127, 255, -128, 2**31 - 1, -(2**31), 2**32, 2**62, 10**400)
_ODDITIES = (
    None,
    True,
    "",
    "text",
    0.5,
    1e308,
    [],
    {},
    {"float": "nan"},
    {"tuple": []},
    {"same": 0},
)
_DTYPES = (
    "|b1",
    "|i1",
    "|u1",
    "<i2",
    "<u2",
    "<i4",
    "<u4",
    "<i8",
    "<u8",
    "<f2",
    "<f4",
    "<f8",
    "<U1",
)
_ROWS = pd.concat([FRAME, FRAME])
_OTHER_METHODS = ("apply", "shap_values", "decision_path", "predict_interval")


def unpack(path):
    """The document, with each array in the place of its description."""
    document, content = contents(path)

    def visit(value):
        if isinstance(value, dict) and value.keys() == {"dtype", "shape", "offset"}:
            count = math.prod(value["shape"])
            flat = np.frombuffer(content, value["dtype"], count, value["offset"])
            return flat.reshape(value["shape"]).copy()
        if isinstance(value, dict):
            return {key: visit(item) for key, item in value.items()}
        return [visit(item) for item in value] if isinstance(value, list) else value

    return visit(document)


def pack(document, path):
    """The reverse of `unpack`, with right checksums."""
    content = bytearray()

    def describe(array):
        offset = len(content)
        content.extend(array.tobytes() + bytes(-array.nbytes % 8))
        return {"dtype": array.dtype.str, "shape": array.shape, "offset": offset}

    write_archive(path, json.dumps(document, default=describe).encode(), [content])


def places(value, with_parameters=False):
    """Each container and key. Most parameters only steer a later fit, which checks them."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list) and (key != "parameters" or with_parameters):
            yield from places(item, with_parameters)


def altered_array(array, rng):
    kind, array = rng.randrange(8), array.copy()
    if kind == 0 and array.dtype.kind in "biuf":
        return array.astype(rng.choice(_DTYPES))
    if kind == 1 and array.ndim:
        return rng.choice(
            [array[1:], array[:-1], array[:0], array[::-1], np.concatenate([array] * 2)]
        )
    if kind == 2:
        return rng.choice([array.ravel(), array.T, array[..., np.newaxis], array.reshape(-1)[:1]])
    if not array.size or array.dtype.kind not in "biuf":
        return np.zeros(rng.randrange(4), rng.choice(_DTYPES))
    flat = array.reshape(-1)
    one, other = rng.randrange(flat.size), rng.randrange(flat.size)
    if kind == 3:
        flat[[one, other]] = flat[[other, one]]
    elif kind == 4:
        flat.view(np.uint8)[rng.randrange(flat.nbytes)] ^= 1 << rng.randrange(8)
    else:
        values = [*_NUMBERS[:-1], flat[other], flat[one] + 1.0, flat[one] - 1.0, np.nan, np.inf]
        flat[one if kind < 7 else slice(None)] = np.array(rng.choice(values)).astype(flat.dtype)
    return array


def alter(document, donor, rng):
    """Change one thing. `donor` is another model's document, to take parts from."""
    everywhere = list(places(document["content"], rng.random() < 0.1))
    arrays = [(owner, key) for owner, key in everywhere if isinstance(owner[key], np.ndarray)]
    owner, key = rng.choice(arrays if arrays and rng.random() < 0.5 else everywhere)
    value, kind = owner[key], rng.randrange(5)
    if isinstance(value, np.ndarray):
        owner[key] = altered_array(value, rng)
    elif kind == 0:
        del owner[key]
    elif kind == 1:
        owner[key] = copy.deepcopy(rng.choice(_ODDITIES))
    elif isinstance(value, int | float):
        owner[key] = rng.choice([*_NUMBERS, value + 1, value - 1, -value])
    elif kind == 2 and isinstance(value, list) and value:
        value.append(copy.deepcopy(rng.choice(value)))
    else:
        parts = [other[name] for other, name in places(donor) if name == key]
        owner[key] = copy.deepcopy(rng.choice(parts or _ODDITIES))


def warm_start(model, name):
    size = "max_iter" if name.startswith("hist") else "n_estimators"
    _, target, *arguments = EXAMPLES[name]
    model.set_params(warm_start=True, verbose=0, **{size: 7})
    model.fit(FRAME, TARGETS[target], **dict(*arguments)).predict(FRAME)


def use(model, example):
    """A model that loads may answer nonsense or raise, but must stay within its arrays."""
    calls = [
        lambda name=name, X=X: getattr(model, name)(X)
        for name in (*METHODS, *_OTHER_METHODS)
        for X in (_ROWS, FRAME[:1])[: 1 + (name == "predict")]
    ]
    calls += [
        lambda: list(model.staged_predict(FRAME[:30])),
        lambda: model.predict_quantiles(FRAME, [0.1, 0.9]),
        lambda: model.feature_importances_,
        lambda: np.ravel(getattr(model, "estimators_", model))[0].tree_.value,
        lambda: ensembles.export.to_onnx(model),
        lambda: warm_start(model, example),
    ]
    for call in calls:
        try:
            call()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if "Out of bounds on buffer access" in str(error):  # a crash, but for bounds checks
                raise


@cache
def original(name):
    with tempfile.TemporaryDirectory() as folder:
        fitted(name).save(Path(folder) / "model")
        return unpack(Path(folder) / "model")


def run(seed, path):
    """Whether the altered file of this seed loaded. Only a ValueError may say that it did not."""
    rng = random.Random(seed)
    name, donor = rng.sample(sorted(EXAMPLES), 2)
    document = copy.deepcopy(original(name))
    with warnings.catch_warnings(action="ignore"):
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            if document["content"]:
                alter(document, original(donor), rng)
        pack(document, path)
        model = None
        with contextlib.suppress(ValueError):
            model = ensembles.load(path)
        if model is not None:
            use(model, name)
    return model is not None


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        n_loaded = 0
        for seed in range(first, first + count):
            print(f"\rseed {seed}, {n_loaded} loaded ", end="", flush=True)
            n_loaded += run(seed, Path(folder) / "model")
