"""Boosting beyond long, narrow arrays, with `HistGradientBoosting` and with `BoostedTrees`."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_matrix

from bench import boosting, generated
from bench.case import Case, Rows, Task
from bench.contender import OURS

TEST_ROWS = 20_000
WORDS_PER_ROW = 60
ROWS_PER_QUERY = 60

_generate = partial(generated.generate, n_test_rows=TEST_ROWS)


def _text(task: Task, n_rows: int, n_words: int) -> Case:
    """Weighted counts of words that follow Zipf's law. One word in five bears on the target."""
    random, n_all = np.random.default_rng(0), n_rows + TEST_ROWS
    frequency = random.permutation(1 / np.arange(10, n_words + 10))
    rows = np.repeat(np.arange(n_all), random.poisson(WORDS_PER_ROW, n_all))
    words = random.choice(n_words, len(rows), p=frequency / frequency.sum())
    values = random.lognormal(0, 0.5, len(rows)).astype(np.float32)
    X = csr_matrix((values, (rows, words)), (n_all, n_words))
    signal = X.sqrt() @ (random.standard_normal(n_words) * (random.random(n_words) < 0.2))
    y = 2 * (signal - signal.mean()) / signal.std() + random.logistic(size=n_all)
    both = Rows(X, (y > 0).astype(np.int64) if task == "binary" else y)
    return Case(task, both[:n_rows], both[n_rows:], [0] * n_words)


def _frame(n_rows: int, n_features: int) -> Case:
    return replace(_generate("binary", n_rows, n_features, mixed=True), is_frame=True)


def _queries(n_rows: int, n_features: int) -> Case:
    """Queries of very different sizes, and five grades of which the higher are the rarer."""
    case, random = _generate("ranking", n_rows, n_features), np.random.default_rng(0)
    grades = np.quantile(case.train.y, [0.5, 0.8, 0.95, 0.99])

    def graded(rows: Rows) -> Rows:
        sizes = np.ceil(random.gamma(2, ROWS_PER_QUERY / 2, len(rows.y))).astype(int)
        query = np.searchsorted(np.cumsum(sizes), np.arange(len(rows.y)), "right")
        return Rows(rows.X, np.digitize(rows.y, grades).astype(float), query=query)

    return replace(case, train=graded(case.train), test=graded(case.test))


CASES = {
    "small_1k_10": partial(_generate, "regression", 1_000, 10),
    "small_3k_40": partial(_generate, "binary", 3_000, 40, mixed=True),
    "small_10k_20": partial(_generate, "binary", 10_000, 20),
    "wide_50k_300": partial(_generate, "binary", 50_000, 300),
    "wide_10k_800": partial(_generate, "regression", 10_000, 800),
    "sparse_50k_20k": partial(_text, "binary", 50_000, 20_000),
    "sparse_20k_200k": partial(_text, "regression", 20_000, 200_000),
    "classes_20k_20": partial(_generate, "multiclass", 20_000, 20, n_classes=20),
    "frame_100k_20": partial(_frame, 100_000, 20),
    "quantile_200k_20": partial(_generate, "quantile", 200_000, 20),
    "ranking_100k_50": partial(_queries, 100_000, 50),
}
TABLES = (
    "concrete",
    "fashion_mnist",
    "sms_spam.sparse",
    "reuters_r8.sparse",
    "letter",
    "covertype_20k",
    "adult.frame",
    "diabetes_readmission.frame",
    "protein_structure.quantile",
    "lambdarank_example",
)

_CONTENDERS = {
    OURS: boosting.Ensembles,
    f"{OURS}-boosted-trees": boosting.BoostedTrees,
    **boosting.FAMILY.contenders,
}
FAMILY = replace(boosting.FAMILY, contenders=_CONTENDERS, cases=CASES, tables=TABLES)
