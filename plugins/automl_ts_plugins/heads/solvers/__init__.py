"""The numerical work behind the heads that take features, on small data and on large."""
