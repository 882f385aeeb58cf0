"""From a recipe to a fitted pipeline, or to its outputs for held-out cases."""
