"""Which channels and bands a model relies on, measured by perturbing held-out cases."""
