"""Pictures of a fitted model, drawn with matplotlib. Each function returns its axes."""

from ensembles.plot.curves import learning_curve
from ensembles.plot.importances import importance, shap_summary
from ensembles.plot.trees import tree

__all__ = ["importance", "learning_curve", "shap_summary", "tree"]
