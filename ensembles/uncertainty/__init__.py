"""What a regressor keeps in order to give quantiles and intervals."""
