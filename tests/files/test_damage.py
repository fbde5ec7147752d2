"""A damaged or forged file is a ValueError: never a crash, a hang or a great claim on memory."""

import copy
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

import ensembles
from ensembles._kernels.verify import are_trees
from ensembles.model.file.archive import write_archive
from files import fuzz
from files.examples import fitted


def assert_refused(path, reason=""):
    with pytest.raises(ValueError, match=f"model is damaged or is not a model file: .*{reason}"):
        ensembles.load(path)


def test_any_changed_byte_and_any_other_length_are_noticed(path):
    fitted("tree_regressor").save(path)
    whole = path.read_bytes()
    places = [*range(60), *range(60, len(whole) - 160, 53), *range(len(whole) - 160, len(whole))]
    for place in places:
        changed = bytes([whole[place] ^ 1 << place % 8])
        for content in (whole[:place], whole[:place] + changed + whole[place + 1 :]):
            path.write_bytes(content)
            assert_refused(path)
    for content in (whole + b"\n", b"\n" + whole, whole * 2, whole.replace(b"\0", b"\0\0", 1)):
        path.write_bytes(content)
        assert_refused(path)


def test_files_of_other_kinds(path):
    path.write_bytes(pickle.dumps(fitted("tree_regressor")))
    assert_refused(path, "of another kind")
    with path.open("wb") as file:
        np.savez(file, [1])
    assert_refused(path, "of another kind")
    for text in (b"", b"\xff", b"[]", b"{}", b'{"format": 1, "content": 3}', b"[" * 100_000):
        write_archive(path, text, [])
        assert_refused(path)


def test_a_compressed_member_is_never_inflated(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"ensembles 00000000"
        archive.writestr("model.json", "{}")
        archive.writestr("arrays.bin", bytes(10**6))
    assert_refused(path, "compressed")


@pytest.mark.parametrize(
    "content",
    [
        '{"array": {"dtype": "<f8", "shape": [1000000000], "offset": 0}}',
        '{"array": {"dtype": "<f8", "shape": [1000000000, 0], "offset": 0}}',
        '{"array": {"dtype": "<U99999999", "shape": [8], "offset": 0}}',
        '{"array": {"dtype": "|O", "shape": [1], "offset": 0}}',
        '{"objects": {"shape": [1000000000, 0], "items": []}}',
        '{"tuple": 1000000000}',
        '{"os.system": {"command": "true"}}',
    ],
)
def test_a_small_file_claims_little_memory_and_builds_only_known_types(content, path):
    write_archive(path, b'{"format": 1, "content": %s}' % content.encode(), [bytes(64)])
    tracemalloc.start()
    try:
        assert_refused(path)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def put(place, value):
    def change(array):
        array.reshape(-1)[place] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "field", "change", "reason"),
    [
        ("hist_classifier", "feature", put(0, 5), "feature is out of range"),
        ("hist_classifier", "feature", put(0, -1), "feature is out of range"),
        ("hist_classifier", "left", put(0, 0), "form no trees"),
        ("hist_classifier", "right", put(0, -99), "form no trees"),
        ("hist_classifier", "split_start", put(1, 10**9), "does not rise"),
        ("hist_classifier", "set_levels", put(-1, 5), "level is out of range"),
        ("hist_classifier", "threshold", lambda array: array + 1, "sets of levels do not match"),
        ("hist_classifier", "value", lambda array: array[1:], "value has the shape"),
        ("hist_classifier", "baseline", lambda array: array[1:], "number of scores"),
        ("hist_classifier", "classes_", lambda array: array[1:], "does not match the scores"),
        ("extra_classifier", "value_row", put(0, 255), "value_row is out of range"),
        ("forest_regressor", "kept", put(0, 90), "kept is out of range"),
        ("boosted_classifier", "member_rounds_", put(0, 9), "does not match the trees"),
        ("boosted_derived", "keys", put(0, -1), "keys do not rise"),
    ],
)
def test_an_index_that_leaves_its_array_is_named(name, field, change, reason, path):
    document = copy.deepcopy(fuzz.original(name))
    holder = next(owner[key] for owner, key in fuzz.places(document) if key == field)
    holder["array"] = change(holder["array"])
    fuzz.pack(document, path)
    assert_refused(path, reason)


def test_settings_that_a_warm_start_keeps_are_checked(path):
    document = copy.deepcopy(fuzz.original("boosted_classifier"))
    attributes = document["content"]["BoostedTreesClassifier"]["attributes"]["fields"]
    attributes["settings_"]["fields"]["max_bins"] = 0
    fuzz.pack(document, path)
    assert_refused(path, "max_bins is out of range")


def test_a_file_cannot_replace_a_method(path):
    fitted("tree_regressor").save(path)
    document = fuzz.unpack(path)
    document["content"]["DecisionTreeRegressor"]["attributes"]["fields"]["predict"] = 1
    fuzz.pack(document, path)
    assert_refused(path, "cannot have the attribute 'predict'")


def test_the_check_of_children_agrees_with_a_plain_one():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(2000):
        n = rng.integers(1, 4)
        wanted = [*range(-n - 1, 0), *range(1, n)]
        children = rng.permutation(wanted).astype(rng.choice(["i1", "i2", "i4", "i8"]))
        if rng.random() < 0.3:
            children[rng.integers(2 * n)] = rng.integers(-n - 3, n + 3)
        left, right = children.reshape(2, n)
        is_later = (children < 0) | (children > np.tile(np.arange(n), 2))
        expected = sorted(children) == wanted and is_later.all()
        assert are_trees(np.array([0, 0, n]), left, right) == expected
        verdicts.add(expected)
    assert verdicts == {False, True}


def test_fuzzed_files_are_refused_or_safe_to_use(path):
    n_loaded = sum(fuzz.run(seed, path) for seed in range(300))
    assert 30 < n_loaded < 200
