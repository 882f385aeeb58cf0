"""The built-in rankers, which order features and keep the best ones."""
