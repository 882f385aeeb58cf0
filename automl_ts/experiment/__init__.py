"""Benchmarks, which run arms on data sets and seeds, and the statistics that compare them."""
