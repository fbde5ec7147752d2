"""Fitted models in forms that other runtimes execute."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx

__all__ = ["to_onnx"]


def to_onnx(model: Any) -> "onnx.ModelProto":
    """Translate a fitted estimator to an ONNX graph that computes in float64.

    The graph takes one matrix `X`; or, if a column holds strings, an input shaped (n_samples, 1)
    for each column. It returns `prediction`, or a classifier's `label` and `probabilities`.

    Parameters
    ----------
    model : estimator
        Any of this package's, fitted.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    ValueError
        Naming the part that a graph cannot express, such as another library's estimator.
    """
    from ensembles.export.estimators import export  # which needs the optional onnx package

    return export(model)
