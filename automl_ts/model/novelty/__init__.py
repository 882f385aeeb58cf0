"""Whether a new case is like the training data. docs/methods/novelty.md has the method."""
