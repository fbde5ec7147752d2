"""The one representation of fitted trees, and the model that predicts with them."""
