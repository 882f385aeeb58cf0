"""The built-in decomposers, which turn series into series."""
