"""How large a problem may be. Each limit is checked before the work that it bounds."""

MAX_ROWS = 2**30  # to fit in memory; CART's places, and as many spare ones, are 32-bit
MAX_FEATURES = 2**24  # each costs some hundred bytes, however sparse the table
MAX_CLASSES = 2**16  # every prediction has a number for each; more are usually identifiers
MAX_LEVELS = 2**24  # of one feature; each is a Python object in the schema


def check_table(n_rows: int, n_features: int) -> None:
    """For a table to fit."""
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"X has {n_rows:,} rows, but at most {MAX_ROWS:,} are supported. Fit on a sample."
        )
    if n_features > MAX_FEATURES:
        raise ValueError(
            f"X has {n_features:,} features, but at most {MAX_FEATURES:,} are supported. Drop the "
            "unused columns, or hash into fewer."
        )
