"""The numerical work behind the classifiers of features, on small data and on large."""
