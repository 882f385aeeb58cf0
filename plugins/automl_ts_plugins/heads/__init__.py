"""The classifiers and regressors. A file holds both forms of one method."""
