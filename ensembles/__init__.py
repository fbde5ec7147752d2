"""Fast, reproducible tree ensembles for scikit-learn."""

from ensembles.estimators.hist_gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

__all__ = ["HistGradientBoostingClassifier", "HistGradientBoostingRegressor"]
__version__ = "0.1.0.dev0"
