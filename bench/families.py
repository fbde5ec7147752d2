"""The families of estimators that can be benchmarked, one file of contenders each."""

from bench import boosting, classic, forests, workloads
from bench.contender import Family

FAMILIES: dict[str, Family] = {
    "boosting": boosting.FAMILY,
    "workloads": workloads.FAMILY,
    "forests": forests.RANDOM_FORESTS,
    "extra-trees": forests.EXTRA_TREES,
    "bagging": classic.BAGGING,
    "adaboost": classic.ADABOOST,
    "gradient-boosting": classic.GRADIENT_BOOSTING,
}
