"""From a problem to trials, and from trials to the members of a model."""
