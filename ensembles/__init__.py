"""Fast, reproducible tree ensembles for scikit-learn."""
