"""Benchmarks of `index` and `search`."""
