"""Whether a new case is like those that a model was trained on. docs/trust.md has the method."""
