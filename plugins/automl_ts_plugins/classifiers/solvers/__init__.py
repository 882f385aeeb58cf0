"""The numerical work behind `ridge` and `svm`, on small data and on large."""
