"""The scikit-learn classes: signatures, docstrings and checks over the engine."""
