"""The families of estimators that can be benchmarked, one file of contenders each."""

from bench import boosting, forests
from bench.contender import Family

FAMILIES: dict[str, Family] = {
    "boosting": boosting.FAMILY,
    "forests": forests.RANDOM_FORESTS,
    "extra-trees": forests.EXTRA_TREES,
}
