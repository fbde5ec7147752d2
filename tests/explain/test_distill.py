import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

import ensembles as e
from estimators.catalog import each, mixed_table, numbers

X, SIGNAL = mixed_table(1500)
X_NEW = mixed_table(1000, seed=1)[0]


@each(
    [
        e.RandomForestClassifier(60, random_state=0),
        e.AdaBoostClassifier(e.DecisionTreeClassifier(max_depth=3), n_estimators=30),
    ]
)
@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.7]])
def test_a_student_classifies_as_its_teacher_does(model, cuts, tmp_path):
    model.fit(X, np.array(["low", "mid", "top"])[np.digitize(SIGNAL, cuts)])
    student = e.distill(model, X)
    assert student.classes_.tolist() == model.classes_.tolist()
    agreement = (student.predict(X_NEW) == model.predict(X_NEW)).mean()
    assert agreement > 0.85
    assert abs(student.fidelity_ - agreement) < 0.07
    assert np.abs(student.predict_proba(X_NEW) - model.predict_proba(X_NEW)).mean() < 0.08
    assert b"SoftLabels" not in pickle.dumps(student)
    student.save(tmp_path / "student")
    assert e.load(tmp_path / "student").fidelity_ == student.fidelity_


@each([e.RandomForestRegressor(60, random_state=0), e.AdaBoostRegressor(random_state=0)])
def test_a_student_predicts_its_teachers_numbers(model):
    student = e.distill(model.fit(X, SIGNAL), X)
    assert r2_score(model.predict(X_NEW), student.predict(X_NEW)) > 0.94
    assert 0.9 < student.fidelity_ < 1
    assert len(pickle.dumps(student)) < max(len(pickle.dumps(model)) / 5, 80_000)


def test_fidelity_is_measured_on_rows_that_the_student_did_not_see():
    X_noise, _ = numbers(1000)
    noise = np.random.default_rng(1).normal(size=1000)
    teacher = e.DecisionTreeRegressor().fit(X_noise, noise)
    student = e.distill(teacher, X_noise, n_estimators=60, max_leaf_nodes=100)
    assert student.n_iter_ == 60
    assert student.fidelity_ < 0.1 < 0.7 < student.score(X_noise, noise)


def test_a_forests_memory_of_its_own_rows_does_not_count_against_the_student():
    rows, y = numbers(3000)
    y = y ^ (np.random.default_rng(1).random(3000) < 0.2)
    teacher, new = e.RandomForestClassifier(random_state=0).fit(rows, y), numbers(1000, seed=2)[0]
    given = e.distill(teacher, rows, X_val=new)
    assert given.fidelity_ == (given.predict(new) == teacher.predict(new)).mean()
    assert abs(e.distill(teacher, rows).fidelity_ - given.fidelity_) < 0.05


def test_constraints_offsets_and_declared_categories_carry_over():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.random(800), rng.integers(5, size=800), rng.normal(size=800)])
    counts = rng.poisson(np.exp(np.sin(6 * rows[:, 0]) + rows[:, 1] % 2 + rows[:, 2]))
    settings = {"monotonic_cst": [-1, 0, 0], "offset_column": 2, "categorical_features": [1]}
    teacher = e.BoostedTreesRegressor("poisson", n_estimators=30, **settings).fit(rows, counts)
    student = e.distill(teacher, rows)
    assert student.is_categorical_.tolist() == [False, True, False]
    grid = np.column_stack([np.linspace(0, 1, 200), np.ones(200), np.zeros(200)])
    assert (np.diff(student.predict(grid)) <= 0).all()
    np.testing.assert_allclose(student.predict(grid + np.eye(3)[2]), np.e * student.predict(grid))
    assert student.fidelity_ > 0.95


def test_a_class_that_is_never_predicted_keeps_its_column():
    rows, y = numbers(300)
    y[:3] = 2
    teacher = e.BaggingClassifier(LogisticRegression(), random_state=0).fit(rows, y)
    assert 2 not in teacher.predict(rows)
    share = e.distill(teacher, rows).predict_proba(rows)[:, 2].mean()
    assert share == pytest.approx(teacher.predict_proba(rows)[:, 2].mean(), rel=0.3)


def test_several_numbers_one_class_and_threads(eight_cores):
    rows, y = numbers(300)
    teacher = e.RandomForestRegressor(10, random_state=0).fit(rows, rows[:, :2])
    one, three = (e.distill(teacher, rows, n_jobs=n_jobs) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one.predict(rows), three.predict(rows))
    assert one.score(rows, rows[:, :2]) > 0.9
    assert e.distill(e.RandomForestClassifier(2).fit(rows, 0 * y), rows).fidelity_ == 1


def test_bad_requests_are_refused():
    rows, y = numbers(100)
    with pytest.raises(NotFittedError):
        e.distill(e.RandomForestClassifier(), rows)
    teacher = e.RandomForestClassifier(2).fit(rows, y)
    with pytest.raises(ValueError, match="at least 20 rows"):
        e.distill(teacher, rows[:5])
    with pytest.raises(ValueError, match="n_estimators"):
        e.distill(teacher, rows, n_estimators=0)
    with pytest.raises(ValueError, match="one label a row"):
        e.distill(teacher.fit(rows, rows > 0), rows)


def test_a_students_quantiles_do_not_cross(tmp_path):
    X = np.random.default_rng(0).normal(size=(600, 3))
    teacher = e.BoostedTreesRegressor("quantile", quantile=[0.45, 0.5], n_estimators=20)
    e.distill(teacher.fit(X[:, :2], X.sum(axis=1)), X[:, :2]).save(tmp_path / "student")
    student = e.load(tmp_path / "student")
    assert (np.diff(student.predict_raw(X[:, 1:])) < 0).any()
    assert (np.diff(student.predict(X[:, 1:])) >= 0).all()
    assert not hasattr(student.fit(X, X[:, 0]), "fidelity_")
