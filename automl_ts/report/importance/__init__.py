"""Which channels and bands a model reads the target from, measured on held-out cases."""
