"""Features or series to probabilities."""
