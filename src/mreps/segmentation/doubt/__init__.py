"""Where a boundary may be wrong: the signs, their weights, and the patches to check."""
