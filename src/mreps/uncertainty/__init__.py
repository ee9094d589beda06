"""How far to trust a result: doubt at each vertex, the patches to check, and the verdict."""
