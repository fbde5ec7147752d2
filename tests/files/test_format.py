"""Files of every format keep loading, and the format changes only by decision."""

import json
import pickle
import re

import pytest
from numpy.testing import assert_allclose

import ensembles
from ensembles._kernels.gradients import LossKind
from ensembles.estimators.base import Estimator
from ensembles.estimators.stored.registry import FORMAT, LAYOUT, TYPES
from files.examples import (
    EXAMPLES,
    FIXTURES,
    FRAME,
    LAST_RELEASED_FORMAT,
    answers,
    contents,
    fitted,
)

CURRENT = FIXTURES / f"format-{FORMAT}"
SPECIFICATION = FIXTURES.parents[2] / "docs" / "model-files.md"
SAVED = sorted([*FIXTURES.glob("*/*.model"), *FIXTURES.glob("*/*.pickle")])


def names_in(value, place=""):
    """Each field of each stored type, such as ``Trees.left``."""
    if isinstance(value, list):
        return {name for item in value for name in names_in(item, place)}
    if not isinstance(value, dict):
        return set()
    ((kind, content),) = value.items()
    if kind != "fields" and kind not in TYPES.by_name:
        return names_in(content, place) if isinstance(content, list) else set()
    place = place if kind == "fields" else kind
    below = (names_in(item, f"{place}.{name}") for name, item in content.items())
    return {f"{place}.{name}" for name in content}.union(*below)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_fixture_predicts_as_when_it_was_saved(path):
    model = ensembles.load(path) if path.suffix == ".model" else pickle.loads(path.read_bytes())
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    found = answers(model, FRAME[:12])
    for method, values in expected.items():
        if found[method] != values:  # another platform may round differently
            assert_allclose(found[method], values, rtol=1e-12)


@pytest.fixture(scope="module")
def names_now(tmp_path_factory):
    path, names = tmp_path_factory.mktemp("format") / "model", {}
    for name in EXAMPLES:
        fitted(name).save(path)
        names[name] = names_in(contents(path)[0]["content"])
    return names


@pytest.mark.skipif(LAST_RELEASED_FORMAT < FORMAT, reason="this format may still change")
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_released_format_does_not_change(name, names_now):
    before = names_in(contents(CURRENT / f"{name}.model")[0]["content"])
    assert names_now[name] == before, "See 'Changing the format' in docs/model-files.md."


def test_examples_cover_the_format(names_now):
    names = set().union(*names_now.values())
    own_types = {name for name in TYPES.by_name if "." not in name}
    assert own_types <= {name.partition(".")[0] for name in names}
    assert set(LAYOUT.private) == {name.split(".")[2] for name in names if ".state." in name}


def test_the_specification_has_every_stored_name(names_now):
    specified = set(re.findall(r"`(\w+)`", SPECIFICATION.read_text(encoding="utf-8")))
    for name in set().union(*names_now.values()):
        kind, field, *below = name.split(".")
        if field == "state":
            assert set(below) <= specified, f"Add {name} to {SPECIFICATION.name}."
        elif kind not in (*ensembles.__all__, "sklearn", "numpy"):
            assert {kind, field} <= specified, f"Add {name} to {SPECIFICATION.name}."


def test_every_kind_of_loss_has_a_stored_name():
    stored = TYPES.by_class[LossKind]
    assert all(stored.from_fields(stored.to_fields(kind)) is kind for kind in LossKind)


def test_every_public_estimator_is_in_the_format():
    public = [getattr(ensembles, name) for name in ensembles.__all__]
    classes = {cls for cls in public if isinstance(cls, type) and issubclass(cls, Estimator)}
    assert classes == {type(example[0]) for example in EXAMPLES.values()}


def test_a_release_freezes_its_format():
    assert "dev" in ensembles.__version__ or LAST_RELEASED_FORMAT == FORMAT
    assert len(list(FIXTURES.iterdir())) == FORMAT
