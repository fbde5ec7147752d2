"""Fit the histogram boosters, and predict with any estimator, on Dask arrays and data frames."""

from ensembles.dask.fitting import fit
from ensembles.dask.prediction import predict

__all__ = ["fit", "predict"]
