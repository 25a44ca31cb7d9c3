"""Benchmarks of `roads` and `score roads`."""
