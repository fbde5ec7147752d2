"""Look into a fitted model. Each function takes the model first."""

from ensembles.inspection.explanations import explanation
from ensembles.inspection.frame import trees_to_frame
from ensembles.inspection.permutation import oob_permutation_importance
from ensembles.inspection.text import export_text

__all__ = ["explanation", "export_text", "oob_permutation_importance", "trees_to_frame"]
