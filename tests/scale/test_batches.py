import errno
import resource
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scale.cases import N_ROWS, assert_same_model, cut, each_case, sparse_table, table
from sklearn.base import clone

from ensembles import (
    Batches,
    BoostedTreesClassifier,
    BoostedTreesRanker,
    BoostedTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from ensembles.data import spool
from ensembles.estimators import out_of_core

X, TARGETS, WEIGHTS = table()
y = TARGETS["number"]


def batches(*arrays, **keywords):
    return Batches(lambda: zip(*map(cut, arrays), strict=True), **keywords)


def quick(**parameters):
    return HistGradientBoostingRegressor(max_iter=3, random_state=0, **parameters)


def mapped_bytes(folder):
    """Scratch files have no names, so only the process's own list shows them."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs /proc")
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if f"{folder}/ensembles-" in line]
    return sum(int(stop, 16) - int(start, 16) for start, stop in spans)


@pytest.fixture(autouse=True)
def small_arrays_are_mapped(monkeypatch):
    for module in (spool, out_of_core):
        monkeypatch.setattr(module, "MIN_MAPPED_BYTES", N_ROWS // 2)


@each_case
def test_batches_give_the_model_of_the_whole_table(model, target, weighted):
    arrays = [X, TARGETS[target]] + [WEIGHTS] * weighted
    assert_same_model(clone(model).fit(batches(*arrays)), model.fit(*arrays), X)


def test_default_settings():
    X, targets, _ = table(300)
    model, y = BoostedTreesClassifier(random_state=0), targets["binary"]
    halves = Batches(lambda: [(X[:100], y[:100]), (X[100:], y[100:])])
    assert_same_model(clone(model).fit(halves), model.fit(X, y), X)


def test_batches_may_differ_in_library_and_in_type():
    frames = cut(X, [0, 1000, 3000, N_ROWS])
    frames[0] = frames[0].astype({"count": np.int8}).assign(late=np.nan)
    frames[1] = pa.Table.from_pandas(frames[1].astype({"count": float}), preserve_index=False)
    frames[2] = pl.from_pandas(frames[2])
    source = Batches(lambda: zip(frames, cut(y, [0, 1000, 3000, N_ROWS]), strict=True))
    model = quick(categorical_features=["text", "many", "late"])
    assert_same_model(clone(model).fit(source), model.fit(X, y), X)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("categorical", [None, [1]])
def test_matrices(order, categorical):
    matrix = np.array(X[["z", "count"]], np.float32, order=order)
    model = quick(categorical_features=categorical)
    assert_same_model(clone(model).fit(batches(matrix, y)), model.fit(matrix, y), matrix)


def test_sparse_batches():
    X, y = sparse_table()
    assert_same_model(quick().fit(batches(X, y)), quick().fit(X, y), X)
    with pytest.raises(ValueError, match="sparse for only some of the rows"):
        quick().fit(Batches(lambda: [(X, y), (X.toarray(), y)]))


def test_validation_rows_in_memory_or_in_batches():
    X_val, targets, weights = table(seed=1)
    whole = {"X_val": X_val, "y_val": targets["number"], "sample_weight_val": weights}
    expected, held = quick().fit(X, y, **whole), batches(*whole.values())
    assert_same_model(quick().fit(batches(X, y), **whole), expected, X)
    assert_same_model(quick().fit(batches(X, y), X_val=held), expected, X)
    assert_same_model(quick().fit(X, y, X_val=held), expected, X)


def test_weights_groups_and_splitters_beside_batches():
    model = BoostedTreesClassifier(n_estimators=2, cv=2, random_state=0)
    labels, source = TARGETS["class"], batches(X, TARGETS["class"])
    fitted = clone(model).fit(source, sample_weight=WEIGHTS)
    assert_same_model(fitted, model.fit(X, labels, WEIGHTS), X)
    ranker, queries = BoostedTreesRanker(n_estimators=2, random_state=0), np.arange(N_ROWS) % 500
    fitted = clone(ranker).fit(batches(X, X["count"]), groups=queries)
    assert_same_model(fitted, ranker.fit(X, X["count"], groups=queries), X)


def test_warm_start():
    first, second = (quick(warm_start=True).fit(X[:3000], y[:3000]) for _ in range(2))
    first.set_params(max_iter=5).fit(batches(X, y))
    assert_same_model(first, second.set_params(max_iter=5).fit(X, y), X)


def test_prediction():
    model = BoostedTreesClassifier(n_estimators=3, offset_column="x").fit(X, TARGETS["binary"])
    for method in (model.predict, model.predict_proba, model.decision_function, model.apply):
        assert_array_equal(method(batches(X, y)), method(X), strict=True)
        assert_array_equal(method(Batches(lambda: cut(X))), method(X), strict=True)
    with pytest.raises(TypeError, match="only with the histogram boosters"):
        RandomForestRegressor().fit(batches(X, y), y)


def test_parquet_file_and_folders(tmp_path):
    frame = X.drop(columns="many").assign(y=y, w=WEIGHTS).set_axis(np.arange(N_ROWS)[::-1] ** 2)
    features = frame.drop(columns=["y", "w"])
    frame.to_parquet(tmp_path / "file.parquet", row_group_size=1000)
    (tmp_path / "folder").mkdir()
    for number, part in enumerate(cut(frame)):
        part.to_parquet(tmp_path / "folder" / f"{number}.parquet")
    expected = quick().fit(features, y, WEIGHTS)
    for name in ("file.parquet", "folder"):
        source = Batches.from_parquet(tmp_path / name, target="y", sample_weight="w")
        assert_same_model(quick().fit(source), expected, features)
        assert_array_equal(expected.predict(source), expected.predict(features))

    frame.to_parquet(tmp_path / "keyed", partition_cols=["count"])
    source = Batches.from_parquet(tmp_path / "keyed", "y", columns=["x", "count"])
    whole = pd.read_parquet(tmp_path / "keyed")
    features = whole[["x", "count"]]
    assert_same_model(quick().fit(source), quick().fit(features, whole["y"]), features)

    frame.drop(columns="z").to_parquet(tmp_path / "folder" / "9.parquet")
    with pytest.raises(ValueError, match=r"other columns.*'z' is missing"):
        quick().fit(Batches.from_parquet(tmp_path / "folder", "y"))
    with pytest.raises(ValueError, match="has no column 'label'"):
        quick().fit(Batches.from_parquet(tmp_path / "folder", "label"))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ((X.rename(columns={"z": "Z"}), y), "batch 1.*'Z' is new; 'z' is missing"),
        ((X.iloc[:, ::-1], y), "their order differs"),
        ((X.assign(x="a"), y), "Column 'x' of X holds text, but held numbers"),
        ((X, y[1:]), "batch 1.*inconsistent numbers of samples"),
        ((X, y * np.nan), "batch 1.*y contains NaN"),
        ((X, y, -WEIGHTS), "batch 1.*Negative values"),
        ((X, y, WEIGHTS), "Only some of the rows come with a sample_weight"),
        (X, "Batch 1 has no y"),
    ],
)
def test_a_bad_batch_is_named(second, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(Batches(lambda: [(X, y), second]))


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ([], "ended early"),
        ([(X, y)] * 2, "batch 1 is new"),
        ([(X[::-1], y[::-1])], "batch 0 differs"),
        ([(X, y + 1e-9)], "batch 0 differs"),
        ([(X.assign(x=-X["x"]), y)], "batch 0 differs"),
        ([(X.replace("yes", "yep"), y)], "batch 0 differs"),
    ],
)
def test_a_source_that_changes(later, message):
    passes = iter([[(X, y)], later])
    with pytest.raises(ValueError, match=f"changed between two passes.*{message}"):
        quick().fit(Batches(lambda: next(passes)))


def test_misuse():
    with pytest.raises(TypeError, match="pass the function itself"):
        Batches(iter([(X, y)]))
    with pytest.raises(ValueError, match="Leave y out"):
        quick().fit(batches(X, y), y)
    with pytest.raises(ValueError, match="Leave sample_weight out"):
        quick().fit(batches(X, y, WEIGHTS), sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="hold no rows"):
        quick().fit(Batches(list))
    with pytest.raises(ValueError, match="zero for every row"):
        quick().fit(batches(X, y, 0 * WEIGHTS))
    with pytest.raises(TypeError, match="cannot be read by a scorer"):
        quick(early_stopping=True, scoring=lambda _, X, y: X["x"].mean()).fit(batches(X, y))


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, RuntimeError])
def test_scratch_files_hold_the_rows_and_go_with_the_fit(tmp_path, ending):
    sizes = []

    def loss(y, raw):
        sizes.append(mapped_bytes(tmp_path))
        if ending and raw.std() > 1e-6:
            raise ending
        return raw - y, np.ones_like(raw)

    model = BoostedTreesRegressor(loss=loss, n_estimators=30)
    if ending:
        with pytest.raises(ending) as kept:
            model.fit(batches(X, y, folder=tmp_path))
        assert "raise ending" in str(kept.value.__cause__)
    else:
        model.fit(batches(X, y, folder=tmp_path))
    assert sizes[-1] > 60 * N_ROWS
    assert mapped_bytes(tmp_path) == 0
    assert not list(tmp_path.iterdir())


def test_a_memory_map_keeps_its_state_in_files(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    matrix, sizes = X[["x", "z"]].to_numpy(), []
    np.save(tmp_path / "X.npy", matrix)

    def scoring(model, X, y):
        sizes.append(mapped_bytes(tmp_path))
        return model.score(X, y)

    model = quick(early_stopping=True, scoring=scoring)
    fitted = clone(model).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    assert sizes[-1] > 20 * N_ROWS
    assert_same_model(fitted, model.fit(matrix, y), matrix)
    assert sizes[-1] == 0


def test_a_signal_ends_the_making_of_a_file(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    def work():
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        sizes.append(np.empty(1 << 30, np.uint8).size)

    sizes, handler = [], signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            spool.Spool(tmp_path).run(work)
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert not sizes
    assert mapped_bytes(tmp_path) == 0


def test_a_full_disk_and_a_missing_folder(tmp_path):
    model, limits = quick().fit(X, y), resource.getrlimit(resource.RLIMIT_FSIZE)
    before, handler = model.predict(X), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="more bytes to the scratch folder") as caught:
            model.fit(batches(X, -y, folder=tmp_path))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.errno == errno.EFBIG
    assert mapped_bytes(tmp_path) == 0
    assert_array_equal(model.predict(X), before)
    with pytest.raises(FileNotFoundError, match="scratch folder"):
        model.fit(batches(X, y, folder=tmp_path / "absent"))
