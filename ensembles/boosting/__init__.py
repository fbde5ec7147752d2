"""Gradient boosting: the round loop, its losses, binning, growers and stopping."""
