"""One recipe: its notation, its graph of stages, and its fitting and validation."""
