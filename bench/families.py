"""The families of estimators that can be benchmarked, one file of contenders each."""

from bench import boosting
from bench.contender import Family

FAMILIES: dict[str, Family] = {"boosting": boosting.FAMILY}
