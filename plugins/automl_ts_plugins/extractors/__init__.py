"""The built-in extractors, which turn series into features."""
