"""What files and pickles hold of each estimator, and the checks that its parts agree."""
